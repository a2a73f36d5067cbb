"""Short ways to build a team, run it and read its stream."""

import inspect
import json

from strands import Agent, tool
from strands.multiagent import GraphBuilder

from kaboo_agui import create_app
from kaboo_agui.testing import Driver, ScriptedModel
from tests.support import assert_valid

SECRET = "password=hunter2"
START = {"messageStart": {"role": "assistant"}}
BLOCK_END = {"contentBlockStop": {}}


def agent(name, *steps, model=None, **options):
    return Agent(name=name, model=model or ScriptedModel(*steps), **{"callback_handler": None, **options})


def graph(*nodes, edges=()):
    builder = GraphBuilder()
    for node in nodes:
        builder.add_node(node, node.name if isinstance(node, Agent) else node.id)
    for edge in edges:
        builder.add_edge(*edge)
    builder.set_max_node_executions(20)
    return builder.build()


def drive(factory, **options):
    return Driver(create_app(factory, store="memory://", **options))


async def run_once(factory, prompt="Go", *, body=None, **options):
    """One turn on a new thread, checked with the real client."""
    run = await drive(factory, **options).send(prompt, **body or {})
    assert_valid(run)
    return run


@tool
def add(a: int, b: int) -> str:
    """Add two numbers."""
    return str(a + b)


@tool
def explode() -> str:
    """Fail."""
    raise RuntimeError(SECRET)


def listener(**event):
    """A callback handler of the user's own, which puts its agent on the plain path."""


def cards(run):
    return list(run.activity.asdict()["groups"].values())


def card(run, title):
    [found] = [card for card in cards(run) if card["title"] == title]
    return found


def said(card):
    return [entry["text"] for entry in card["timeline"] if entry["type"] == "text"]


def outline(run):
    """Each card's status by its path of titles, such as ("writer/checker", "completed"), sorted."""
    groups = run.activity.asdict()["groups"]

    def path(group):
        return (f"{path(groups[group['parentGroup']])}/" if group["parentGroup"] else "") + group["title"]

    return sorted((path(group), group["status"]) for group in groups.values())


def assert_drawable(events):
    """kaboo-react draws a card only at a call of its name and its parent's, and one card for each call."""
    calls, taken = {}, set()
    for event in getattr(events, "events", events):
        if event["type"] == "TOOL_CALL_START":
            assert event["toolCallId"] not in calls, f"{event} repeats an id"
            calls[event["toolCallId"]] = event
        elif event["type"] == "SUBAGENT_STARTED":
            anchor = calls[event["parentToolCallId"]]
            assert anchor["toolCallName"] == event["name"], f"{event} sits at {anchor}"
            assert anchor.get("subagentRunId") == event.get("parentSubagentRunId"), f"{event} sits at {anchor}"
            assert anchor["toolCallId"] not in taken, f"{event} is the second card at its call"
            taken.add(anchor["toolCallId"])


def kinds(run):
    """The event types in order, with merged or split deltas counted once."""
    types = [event["type"] for event in run.events]
    return [t for t, before in zip(types, ["", *types], strict=False) if t != before or t[-4:] not in ("TENT", "ARGS")]


def joined(run, type, **fields):
    return "".join(event["delta"] for event in run.of_type(type) if fields.items() <= event.items())


def results(run):
    """Each result as (tool name, content, status), in order."""
    names = {event["toolCallId"]: event["toolCallName"] for event in run.of_type("TOOL_CALL_START")}
    return [
        (names[event["toolCallId"]], event["content"], event.get("metadata", {}).get("status"))
        for event in run.of_type("TOOL_CALL_RESULT")
    ]


def wire(run):
    return json.dumps(run.events)


def texts(messages):
    return [(m["role"], block["text"]) for m in messages for block in m["content"] if "text" in block]


def tool_results(messages):
    return [block["toolResult"] for m in messages for block in m["content"] if "toolResult" in block]


class ChunkModel(ScriptedModel):
    """Sends a provider's raw chunks, one list for each call. A function in a list is called, an exception raised."""

    async def stream(self, messages, *args, **kwargs):
        self.requests.append(list(messages))
        for chunk in self.steps[len(self.requests) - 1]:
            if isinstance(chunk, Exception):
                raise chunk
            if not callable(chunk):
                yield chunk
            elif inspect.isawaitable(waited := chunk()):
                await waited


def delta(**fields):
    return {"contentBlockDelta": {"delta": fields}}


def call_start(name, id="call_0"):
    return {"contentBlockStart": {"start": {"toolUse": {"name": name, "toolUseId": id}}}}


def stop(reason="end_turn"):
    return {"messageStop": {"stopReason": reason}}


def reply(*words):
    return [START, *(delta(text=word) for word in words), BLOCK_END, stop()]
