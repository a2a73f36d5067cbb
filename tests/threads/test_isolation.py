"""No thread sees another's messages, state or context, even through agents that they share."""

import asyncio

import pytest
from strands import tool
from strands.multiagent import Swarm

from kaboo_agui import current_run
from kaboo_agui.auth import bearer_tokens
from kaboo_agui.testing import call
from tests.pauses.shapes import graph, over, through
from tests.threads.kit import (
    Tab,
    agent,
    app_of,
    by_prompt,
    echo,
    heard,
    note,
    noted,
    notes,
    outcome,
    release,
    released,
    report,
    tab_on,
    texts,
)


@tool
def sign(agent) -> str:
    """Put the thread's name in the agent's private state, and say whose are there."""
    agent.state.set("names", [*(agent.state.get("names") or []), current_run().thread_id])
    return " ".join(agent.state.get("names"))


def signer(*middle):
    return agent("shared", call("sign"), *middle, lambda _: f"done for {current_run().thread_id}", tools=[sign])


def whole(executor):
    return lambda: executor


def swarms_of(shared):
    def hand_over(messages):
        return call("handoff_to_agent", agent_name="shared", message="Go", context={"for": current_run().thread_id})

    first = agent("first", hand_over, "Handed on.")
    return lambda: Swarm([first, shared])


SHARED = {
    "entry": whole,
    "tree": lambda shared: whole(over(shared)),
    "as_tool": lambda shared: lambda: over(shared),
    "preserve_context": lambda shared: lambda: over(shared, preserve_context=True),
    "in_a_function": lambda shared: lambda: through(lambda: str(shared("Go"))),
    "swarm": lambda shared: whole(swarms_of(shared)()),
    "swarm_node": swarms_of,
    "graph": lambda shared: whole(graph(shared=shared)),
    "graph_node": lambda shared: lambda: graph(shared=shared),
}
every_way = pytest.mark.parametrize("way", SHARED)
NAMES = "ana-thread", "bob-thread", "cyd-thread"


def assert_apart(tabs):
    for tab in tabs:
        told = str(notes(tab, "model"))
        assert [name for name in NAMES if name in told] == [tab.thread_id]


@every_way
async def test_threads_that_share_a_module_level_agent_stay_apart(way, caplog):
    app = app_of(SHARED[way](signer()))
    tabs = [Tab(app, thread_id=name) for name in NAMES]

    runs = [await tab.send(f"I am {tab.thread_id}") for tab in tabs]
    runs += await asyncio.gather(*(tab.send(f"Still {tab.thread_id}") for tab in tabs))

    assert [run.text.strip() for run in runs] == [f"done for {name}" for name in NAMES * 2]
    assert_apart(tabs)
    (warning,) = [message for message in caplog.messages if "'shared'" in message]
    assert "in the factory" in warning


@every_way
async def test_a_shared_agent_can_be_paused_in_several_threads(way):
    app = app_of(SHARED[way](signer(call("pay", amount=5))))
    ana, bob, cyd = tabs = [Tab(app, thread_id=name) for name in NAMES]

    paused = [await tab.send(f"I am {tab.thread_id}") for tab in (ana, bob)]
    runs = [await ana.approve()]
    paused.append(await cyd.send("I am cyd-thread"))
    runs += await asyncio.gather(bob.deny(), cyd.approve())

    assert [outcome(run) for run in paused] == ["interrupt"] * 3
    assert [run.text.strip() for run in runs] == [f"done for {name}" for name in NAMES]
    assert [notes(tab, "pay") for tab in tabs] == [[5], [], [5]]
    assert_apart(tabs)


@every_way
async def test_a_stop_in_one_thread_does_not_reach_another_that_waits_for_the_agent(way):
    app = app_of(SHARED[way](signer(call("hold"))))
    ana, bob, cyd = tabs = [Tab(app, thread_id=name) for name in NAMES]
    ana.send("I am ana-thread")
    await noted(ana, "hold")
    release(bob)
    waiting, given_up = bob.send("I am bob-thread"), cyd.send("I am cyd-thread")
    await asyncio.gather(waiting.until("RUN_STARTED"), given_up.until("RUN_STARTED"))

    await cyd.stop()
    assert notes(ana, "cancelled") == []
    await ana.stop()

    assert (await waiting).text.strip() == "done for bob-thread"
    assert_apart(tabs[:2])


@pytest.mark.parametrize("way", ["swarm", "graph"])
async def test_a_shared_teams_answer_is_not_lost_when_the_next_run_takes_the_team_at_once(way):
    team = SHARED[way](signer(lambda _: call("hold" if current_run().thread_id == "bob" else "look")))()

    async def lingering(task):
        async for event in type(team).stream_async(team, task):
            yield event
        note("finished")
        await released()

    team.stream_async = lingering
    app = app_of(whole(team))
    ana, bob = Tab(app, thread_id="ana"), Tab(app, thread_id="bob")
    first = ana.send("Go")
    await noted(ana, "finished")
    bob.send("Go")
    await noted(bob, "hold")

    release(ana)
    await first
    await bob.stop()

    assert first.text == "done for ana"


async def test_a_shared_entry_agent_still_has_each_threads_history():
    one = tab_on(whole(agent("lead", echo)))
    other = one.another(thread_id="other")

    for tab, prompt in [(one, "a"), (other, "b"), (one, "c")]:
        await tab.send(prompt)

    assert texts(heard(one)[-1]) == ["a", "re: a", "c"]


async def test_overlapping_runs_each_have_their_own_context_and_none_is_kept():
    made = []

    def factory():
        made.append(agent("lead", call("hold"), "Done.", system_prompt="Be kind."))
        return made[-1]

    app = app_of(factory)
    tabs = [Tab(app, thread_id=name) for name in NAMES]
    runs = [tab.send("Go", context=[{"description": "page", "value": tab.thread_id}]) for tab in tabs]
    for tab in tabs:
        await noted(tab, "hold")
    for tab in tabs:
        release(tab)
    await asyncio.gather(*runs)

    assert_apart(tabs)
    await tabs[0].send("Again")
    assert "ana-thread" not in str(heard(tabs[0])[-1])
    assert {request.system_prompt for each in made for request in each.model.requests} == {"Be kind."}


async def test_one_thread_id_names_a_thread_for_each_agent():
    one = Tab(app_of({"default": lambda: agent("lead", echo), "second": lambda: agent("second", echo)}))
    await one.send("one")

    await one.another(agent="second").send("two")

    assert texts(heard(one, "second")[0]) == ["two"]


async def test_another_caller_cannot_list_read_answer_stop_or_clear_a_thread(store_url):
    steps = by_prompt(pay=[call("pay", amount=5), call("hold"), report])
    app = app_of(lambda: agent("lead", *steps), store_url, auth=bearer_tokens({"a": "ana", "b": "bob"}))
    ana = Tab(app, headers={"authorization": "Bearer a"})
    bob, path = ana.another(headers={"authorization": "Bearer b"}), f"threads/{ana.thread_id}"
    pause = (await ana.send("pay", state={"mine": 1})).interrupts[0]

    resume = [{"interruptId": pause["id"], "status": "resolved", "payload": {"status": "approved"}}]
    assert (await bob.run(resume=resume)).error["code"] == "UNKNOWN_INTERRUPT"
    run = ana.approve()
    await noted(ana, "hold")
    assert (await bob.http.get("threads")).json()["threads"] == []
    assert (await bob.connect()).events == []
    assert (await bob.http.post(f"agent/default/stop/{ana.thread_id}")).json() == {"stopped": False}
    assert (await bob.http.patch(path, json={"name": "Bob's"})).status_code == 404
    assert ((await bob.send("hello")).state, texts(heard(bob)[-1])) == ({}, ["hello"])
    await bob.http.delete(path)
    release(ana)

    assert (await run).text == "released"
    assert [thread["name"] for thread in (await ana.http.get("threads")).json()["threads"]] == ["pay"]
