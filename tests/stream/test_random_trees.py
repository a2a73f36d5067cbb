"""Random trees, with a failure or a stop at any point. Each model keeps a diary, which the cards must match."""

import asyncio
import random
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import count, pairwise

import pytest
from strands import tool
from strands.multiagent import Swarm

from kaboo_agui import current_run
from kaboo_agui.testing import ScriptedModel, call, think
from tests.stream.kit import SECRET, agent, assert_drawable, cards, drive, explode, graph, listener, said, wire
from tests.support import assert_valid

WAYS = ["as_tool", "sync", "async", "pool", "iterate"]


@dataclass
class Node:
    name: str
    kind: str
    way: str
    parallel: bool
    plain: bool
    children: list = field(default_factory=list)

    def walk(self, parent=None):
        yield self, parent
        for child in self.children:
            yield from child.walk(self)


def grow(rng, names, depth, kinds=("agent", "agent", "agent", "swarm", "graph")):
    kind = rng.choice(kinds) if depth else "agent"
    way = rng.choice(WAYS if kind == "agent" else WAYS[1:])
    node = Node(f"n{next(names)}", kind, way, rng.random() < 0.5, rng.random() < 0.15)
    for _ in range(rng.randint(kind != "agent" or depth == 3, 3) if depth else 0):
        node.children.append(grow(rng, names, depth - 1, *[["agent"]] * (kind == "swarm")))
    return node


@tool
def note(name: str) -> str:
    """Note a name on the canvas."""
    current_run().state.append("/names", name)
    return "noted"


def as_tool(node, child):
    def sync():
        child("task")

    async def awaiting():
        await child.invoke_async("task")

    def pool():
        with ThreadPoolExecutor(1) as threads:
            threads.submit(sync).result()

    async def iterate():
        async for _ in child.stream_async("task"):
            pass

    functions = {"sync": sync, "async": awaiting, "pool": pool, "iterate": iterate}
    return (
        child.as_tool()
        if node.way == "as_tool"
        else tool(name=tool_name(node), description="Ask.")(functions[node.way])
    )


def tool_name(node):
    return node.name if node.way == "as_tool" else f"ask_{node.name}"


class Team:
    def __init__(self, seed, trouble):
        rng = random.Random(seed)
        self.root = grow(rng, count(), 3)
        self.parents = {node.name: parent for node, parent in self.root.walk()}
        self.agents = [node for node, _ in self.root.walk() if node.kind == "agent"]
        self.victim, self.point, self.trouble = rng.choice(self.agents).name, rng.randrange(4), trouble
        self.finished, self.models = set(), {}

    def build(self, node=None, next_name=None):
        node = node or self.root
        names = [child.name for child in node.children]
        if node.kind == "swarm":
            return Swarm(
                [self.build(*pair) for pair in zip(node.children, [*names[1:], None], strict=True)], id=node.name
            )
        children = [self.build(child) for child in node.children]
        if node.kind == "graph":
            built = graph(*children, edges=[] if node.parallel else pairwise(names))
            built.id = node.name
            return built
        model = self.models[node.name] = ScriptedModel(*self.script(node, next_name))
        tools = [note, explode, *map(as_tool, node.children, children)]
        return agent(node.name, model=model, tools=tools, callback_handler=listener if node.plain else None)

    def script(self, node, next_name):
        calls = [call(tool_name(c), **{"input": "task"} if c.way == "as_tool" else {}) for c in node.children]
        calls = [
            step.with_id(f"call_{n}") for n, step in enumerate([call("note", name=node.name), call("explode"), *calls])
        ]
        handoff = [call("handoff_to_agent", agent_name=next_name, message="Yours")] if next_name else []
        at = [self.trouble if (node.name, n) == (self.victim, self.point) else None for n in range(4)]
        opening = [at[0], think("Let me see."), f"{node.name} starts.", at[1]]
        ending = [f"{node.name} is done.", at[3], lambda _: self.finished.add(node.name)]
        if node.parallel:
            return [[*opening, *calls, at[2]], *handoff, ending]
        return [[*opening, calls[0], at[2]], *calls[1:], *handoff, ending]

    async def check(self, driver, run):
        """What holds however the run ended. Returns the cards by title."""
        assert_valid(run)
        assert_drawable(run)
        assert SECRET not in wire(run)
        groups = run.activity.asdict()["groups"]
        by_title = {card["title"]: card for card in groups.values()}
        assert len(by_title) == len(groups)
        for title, card in by_title.items():
            parent = groups[card["parentGroup"]]["title"] if card["parentGroup"] else self.root.name
            assert parent == self.parents[title].name
            assert card["status"] in ("completed", "error", "stopped")
            assert all("toolResult" in row for row in card["tools"])
            assert f"{title} starts.{title} is done.".startswith("".join(said(card)))
            assert card["status"] != "completed" or title in self.finished or title not in self.models
        replay = await driver.connect()
        assert (cards(replay), replay.state) == (cards(run), run.state)
        return by_title


@pytest.mark.parametrize("seed", range(10))
async def test_a_random_tree_has_a_finished_card_for_each_member(seed):
    team = Team(seed, None)
    driver = drive(team.build)
    run = await driver.send("Go")

    shown = await team.check(driver, run)
    assert run.error is None
    assert {title: card["status"] for title, card in shown.items()} == dict.fromkeys(
        list(team.parents)[1:], "completed"
    )
    assert all(said(shown[name]) == [f"{name} starts.", f"{name} is done."] for name in team.models if name in shown)
    assert sorted(run.state["names"]) == sorted(team.models)
    assert run.text.endswith("is done.")
    spent = sum(request.usage["totalTokens"] for model in team.models.values() for request in model.requests)
    assert sum(entry["totalTokens"] for entry in run.events[-1]["usage"]) == spent


@pytest.mark.parametrize("seed", range(100, 120))
async def test_a_failure_anywhere_climbs_to_the_nearest_agent_and_no_further(seed):
    team = Team(seed, RuntimeError(SECRET))
    driver = drive(team.build)
    run = await driver.send("Go")

    shown = await team.check(driver, run)
    failed = [team.victim]
    while (parent := team.parents[failed[-1]]) and parent.kind != "agent":
        failed.append(parent.name)
    assert {title for title, card in shown.items() if card["status"] == "error"} == set(failed) - {team.root.name}
    assert run.events[-1]["type"] == ("RUN_ERROR" if team.root.name in failed else "RUN_FINISHED")


@pytest.mark.parametrize("seed", range(3045, 3060))
async def test_a_stop_anywhere_closes_every_card_and_ends_the_model_call(seed):
    loop, stuck, cancelled = asyncio.get_running_loop(), asyncio.Event(), threading.Event()

    async def hang(_):
        loop.call_soon_threadsafe(stuck.set)
        try:
            await asyncio.sleep(20)  # Bounded, as a thread that is left waiting would keep the process alive.
        except asyncio.CancelledError:
            cancelled.set()
            raise

    team = Team(seed, hang)
    driver = drive(team.build)
    driver.send("Go")
    await stuck.wait()
    run = await driver.stop()

    shown = await team.check(driver, run)
    assert run.events[-1]["outcome"] == {"type": "cancelled"}
    assert "error" not in {card["status"] for card in shown.values()}
    assert team.victim == team.root.name or shown[team.victim]["status"] == "stopped"
    assert await asyncio.to_thread(cancelled.wait, 10)
