"""The same stream with no server."""

import asyncio
import json
from contextlib import aclosing

import pytest
from strands import tool
from strands.multiagent import Swarm

from kaboo_agui import StreamEvent, current_run, stream_events
from kaboo_agui.testing import ScriptedModel, call, think
from tests.stream.kit import SECRET, add, agent, explode, results, run_once, texts


async def collect(executor, prompt="Go", **options):
    return [event async for event in stream_events(executor, prompt, **options)]


def data_of(events, type):
    return [event.data for event in events if event.type == type]


def team():
    aide = agent("aide", [think("Easy."), call("add", a=1, b=2)], "Three.", tools=[add])
    return agent("lead", call("aide", input="Sum"), "Done.", tools=[aide.as_tool()])


async def test_a_tree_is_one_ordered_stream():
    steps = [(event.agent_name, event.type) for event in await collect(team())]

    merged = [step for step, before in zip(steps, [None, *steps], strict=False) if step != before]
    calling, answering = ["tool_input", "message_end", "tool_start"], ["token", "message_end", "agent_complete"]
    inner = ["stream_group_start", "agent_start", "reasoning", *calling, "tool_end", *answering, "stream_group_end"]
    assert merged == [
        *(("lead", type) for type in ["session_start", "state_snapshot", "agent_start", *calling]),
        *(("aide", type) for type in inner),
        *(("lead", type) for type in ["tool_end", *answering, "session_end"]),
    ]


async def test_each_event_names_its_invocation_and_a_start_names_its_parent():
    events = await collect(team())

    groups = {(e.agent_name, e.data["stream_group"], e.data.get("inline_chat_owner", False)) for e in events}
    [start] = data_of(events, "stream_group_start")
    assert groups == {("lead", start["parent_group"], True), ("aide", start["stream_group"], False)}
    assert start["tool_call_id"] == data_of(events, "tool_start")[0]["tool_use_id"]


async def test_events_survive_json():
    events = await collect(team())

    again = [StreamEvent.from_dict(json.loads(json.dumps(event.asdict()))) for event in events]
    assert again == events
    assert [event.timestamp for event in again] == [event.timestamp for event in events]


async def test_a_swarm_tells_of_its_nodes_and_handoffs():
    handoff = call("handoff_to_agent", agent_name="b", message="Yours")
    events = await collect(Swarm([agent("a", handoff, "Passed."), agent("b", "Final.")]))

    assert [(data["node_id"], data["text"]) for data in data_of(events, "node_stop")] == [
        ("a", "Passed."),
        ("b", "Final."),
    ]
    assert [(data["from_node_ids"], data["to_node_ids"]) for data in data_of(events, "handoff")] == [(["a"], ["b"])]
    assert [data["text"] for data in data_of(events, "multiagent_complete")] == ["Final."]


async def test_the_agent_keeps_its_own_history():
    lead = agent("lead", "Ok.")
    await collect(lead, "One")
    await collect(lead, [{"text": "Two"}])

    assert [text for _, text in texts(lead.messages)] == ["One", "Ok.", "Two", "Ok."]


async def test_state_and_custom_events_work_and_the_run_does_not_leak_to_the_reader():
    @tool
    def work() -> str:
        """Work."""
        current_run().state.set("/a", 1)
        current_run().emit("ping", 2)
        return "ok"

    events = []
    async for event in stream_events(agent("lead", call("work"), "Done.", tools=[work]), "Go"):
        events.append(event)
        with pytest.raises(RuntimeError, match="needs a run"):
            current_run()

    assert [data["delta"] for data in data_of(events, "state_delta")] == [[{"op": "add", "path": "/a", "value": 1}]]
    assert [(data["name"], data["value"]) for data in data_of(events, "custom")] == [("ping", 2)]


@pytest.mark.parametrize("debug", [False, True])
async def test_a_failure_is_an_event_whose_text_needs_debug(debug):
    events = await collect(agent("lead", call("explode"), RuntimeError(SECRET), tools=[explode]), debug=debug)

    assert [event.type for event in events[-2:]] == ["error", "session_end"]
    assert events[-1].data["status"] == "error"
    assert [SECRET in str(data) for data in data_of(events, "tool_end") + data_of(events, "error")] == [debug] * 2


@pytest.mark.parametrize("where", ["model", "tool"])
async def test_closing_the_iterator_stops_the_run_and_leaves_the_agent_usable(where):
    entered, ended = asyncio.Event(), asyncio.Event()

    async def hang(messages=None):
        entered.set()
        try:
            await asyncio.Event().wait()
        finally:
            ended.set()

    stuck = hang if where == "model" else call("hang")
    model = ScriptedModel(lambda messages: "Back." if texts(messages)[-1][1] == "Again" else ["Working", stuck])
    lead = agent("lead", model=model, tools=[tool(description="Hang.")(hang)])
    async with aclosing(stream_events(lead, "Go")) as events:
        await anext(events)
        await entered.wait()

    assert ended.is_set()
    assert [data["text"] for data in data_of(await collect(lead, "Again"), "agent_complete")] == ["Back."]


async def test_a_stream_inside_a_served_tool_is_its_own():
    @tool
    async def work() -> str:
        """Work."""
        return data_of(await collect(agent("aide", "Private.")), "agent_complete")[0]["text"]

    run = await run_once(lambda: agent("lead", call("work"), "Done.", tools=[work]))

    assert (results(run), run.text) == ([("work", "Private.", "success")], "Done.")


async def test_a_factory_in_place_of_an_agent_is_refused():
    with pytest.raises(TypeError, match="expected an Agent, Swarm or Graph"):
        await collect(team)
