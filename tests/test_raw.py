import asyncio
import json
import runpy
from dataclasses import asdict
from types import SimpleNamespace

import httpx
from strands import Agent, tool

from kaboo_agui import create_app
from kaboo_agui.activity import fold
from kaboo_agui.converters import AGUIStreamConverter, RawStreamConverter
from kaboo_agui.events import StreamEvent
from kaboo_agui.server import _streams
from kaboo_agui.testing import Driver, ScriptedModel, call
from tests.support import ROOT, assert_valid

BODY = {"threadId": "t", "runId": "r", "messages": [{"id": "m", "role": "user", "content": "Go"}]}


@tool
async def look_up(seconds: float = 0) -> str:
    """Look something up."""
    await asyncio.sleep(seconds)
    return "line\u2028break"


def agent(name, *steps, tools=(look_up,)):
    return Agent(name=name, model=ScriptedModel(*steps), tools=list(tools), callback_handler=None)


def team():
    clerk = agent("clerk", call("look_up"), "Found")
    analyst = agent("analyst", call("clerk", input="Find"), "Checked", tools=[clerk.as_tool()])
    return agent("lead", call("analyst", input="Check"), "Done", tools=[analyst.as_tool()])


def tree(activity, parent=None):
    cards = activity.children(parent) if parent else activity.top_level()
    return [
        (
            card.title,
            card.task,
            card.status,
            card.text,
            [(t.name, t.result) for t in card.tools],
            tree(activity, card.id),
        )
        for card in cards
    ]


def test_the_converter_passes_events_through():
    converter, event = RawStreamConverter(), StreamEvent("token", "lead", data={"text": "Hi"})
    assert converter.convert(event) == [event.asdict()]
    assert (converter.done_marker(), converter.content_type()) == ("", "application/x-ndjson")


async def test_lines_read_back_give_the_same_cards_and_nothing_is_stored(serve):
    driver = Driver(serve(create_app(team, store="memory://")), thread_id="t")
    response = await driver.http.post("agent/default/events", json=BODY)
    assert response.headers["content-type"].startswith("application/x-ndjson")
    events = [StreamEvent.from_dict(json.loads(line)) for line in response.text.splitlines()]
    assert (events[0].type, events[-1].type) == ("session_start", "session_end")
    converter = AGUIStreamConverter(thread_id="t", run_id="r", entry_agent_name="lead")
    converted = [chunk for event in events for chunk in converter.convert(event)]
    assert_valid(converted)
    assert (await driver.connect()).text == ""
    served = await driver.send("Go")
    assert len(served.activity.groups) == 2
    assert tree(fold(converted)) == tree(served.activity)


async def test_every_line_is_json_when_heartbeats_come_between(serve, monkeypatch):
    monkeypatch.setattr(_streams, "HEARTBEAT_SECONDS", 0.02)
    url = serve(create_app(lambda: agent("lead", call("look_up", seconds=0.3), "Done"), store="memory://"))
    async with httpx.AsyncClient(verify=False) as http:
        lines = (await http.post(f"{url}/agent/default/events", json=BODY)).text.splitlines()
    assert any(line.startswith(" ") for line in lines)
    assert [json.loads(line) for line in lines][-1]["data"]["status"] == "completed"


async def test_bad_requests_are_refused_before_the_stream():
    http = Driver(create_app(team, store="memory://")).http
    assert (await http.post("agent/nobody/events", json=BODY)).status_code == 404
    response = await http.post("agent/default/events", json={"threadId": "t"})
    assert response.status_code == 422
    assert "runId" in response.text


async def test_the_example_turns_a_kaboo_workflows_queue_into_cards():
    """That package needs Python 3.12, so the queue holds what version 0.33.0 gave for a scripted team."""
    queue = asyncio.Queue()
    for line in (ROOT / "tests" / "data" / "kaboo-workflows" / "delegate.ndjson").read_text().splitlines():
        queue.put_nowait(SimpleNamespace(**asdict(StreamEvent.from_dict(json.loads(line)))))  # Not our class.
    queue.put_nowait(None)
    example = runpy.run_path(str(ROOT / "examples" / "kaboo_workflows_events.py"))
    events = [event async for event in example["agui_events"](queue, "lead")]
    assert_valid(events)
    assert tree(fold(events)) == [("Analyst", "sum", "completed", "Three.", [("add", "<3>")], [])]
    said = [e["delta"] for e in events if e["type"] == "TEXT_MESSAGE_CONTENT" and "subagentRunId" not in e]
    assert said == ["Asking.", "Done."]
