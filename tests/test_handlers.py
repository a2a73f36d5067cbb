import asyncio
import json

import pytest
from pydantic import BaseModel
from strands import Agent, tool
from strands.multiagent import Swarm

from kaboo_agui.handlers import (
    StreamHandlers,
    ask,
    create_print_handlers,
    create_sse_handlers,
    create_websocket_handlers,
)
from kaboo_agui.testing import ScriptedModel, call, think


@tool
def repeat(text: str, times: int) -> str:
    """Repeat a text."""
    return text * times


def agent(*steps, name="lead", tools=(repeat,), **options):
    return Agent(name=name, model=ScriptedModel(*steps), tools=list(tools), callback_handler=None, **options)


def worker(text="ab", times=2):
    return agent([think("Hm"), "Working", call("repeat", text=text, times=times).with_id("c1")], "Done")


async def messages(executor, **options):
    sent = []
    await ask(executor, "Go", handlers=create_websocket_handlers(sent.append), **options)
    return sent


def merged(sent):
    """Argument fragments joined, as their bounds depend on timing."""
    result = []
    for message in sent:
        if message["t"] == "tool_delta" and result[-1]["t"] == "tool_delta":
            result[-1]["a"] += message["a"]
        else:
            result.append(message)
    return result


async def test_websocket_messages_keep_their_order_however_slow_the_send():
    sent, delays = [], iter([0.05, 0, 0.02])

    async def send(message):
        await asyncio.sleep(next(delays, 0))
        sent.append(message)

    result = await ask(worker(), "Go", handlers=create_websocket_handlers(send))
    *steps, complete = merged(sent)
    id = steps[9]["id"]
    assert steps == [
        {"t": "block_start", "kind": "thinking", "idx": 0},
        {"t": "thinking", "c": "Hm"},
        {"t": "block_end", "kind": "thinking", "idx": 0},
        {"t": "block_start", "kind": "text", "idx": 1},
        {"t": "text", "c": "Working"},
        {"t": "block_end", "kind": "text", "idx": 1},
        {"t": "block_start", "kind": "tool-call", "idx": 2},
        {"t": "tool_delta", "n": "repeat", "a": '{"text": "ab", "times": 2}'},
        {"t": "block_end", "kind": "tool-call", "idx": 2},
        {"t": "tool_exec", "id": id, "name": "repeat", "args": {"text": "ab", "times": 2}},
        {"t": "tool_result", "id": id, "name": "repeat", "result": "abab"},
        {"t": "block_start", "kind": "text", "idx": 3},
        {"t": "text", "c": "Done"},
        {"t": "block_end", "kind": "text", "idx": 3},
    ]
    assert (complete["t"], complete["data"]["status"], complete["data"]["text"]) == ("complete", "completed", "Done")
    assert complete["data"]["usage"]["total_tokens"] > 0
    assert str(result).strip() == "Done"


async def test_deltas_that_wait_behind_a_slow_send_are_joined():
    sent, said = [], asyncio.Event()
    words = "one two three four five six"
    model = ScriptedModel([words, lambda messages: said.set()], pace=0.02)

    async def send(message):
        await said.wait()
        sent.append(message)

    await ask(Agent(model=model, callback_handler=None), "Go", handlers=create_websocket_handlers(send))
    texts = [message["c"] for message in sent if message["t"] == "text"]
    assert "".join(texts) == words
    assert len(texts) <= 3


async def test_sse_events():
    sent = []

    async def send(event, data):
        sent.append((event, data))

    await ask(worker(), "Go", handlers=create_sse_handlers(send))
    assert {event: set(data) for event, data in sent} == {
        "block_start": {"kind", "idx"},
        "block_end": {"kind", "idx"},
        "thinking": {"content"},
        "text": {"content"},
        "tool_delta": {"name", "args"},
        "tool_exec": {"id", "name", "args"},
        "tool_result": {"id", "name", "result"},
        "complete": {"data"},
    }
    arguments = "".join(data["args"] for event, data in sent if event == "tool_delta")
    assert json.loads(arguments) == dict(sent)["tool_exec"]["args"] == {"text": "ab", "times": 2}


async def test_callbacks_are_optional_and_the_agent_keeps_its_history():
    texts, lead = [], agent("Hello")
    await ask(lead, "One")
    await ask(lead, "Two", handlers=StreamHandlers(on_text_delta=texts.append))
    assert texts == ["Hello"]
    assert [message["content"][0]["text"] for message in lead.messages] == ["One", "Hello", "Two", "Hello"]


async def test_only_the_entry_s_turn_is_told():
    twin = agent([think("Inner"), call("repeat", text="x", times=1)], "Inner")
    sent = await messages(agent(call("helper", input="Help"), "Outer", tools=[twin.as_tool(name="helper")]))
    assert [message["c"] for message in sent if "c" in message] == ["Outer"]
    assert [message["name"] for message in sent if "name" in message] == ["helper", "helper"]
    assert [message["t"] for message in sent].count("complete") == 1


async def test_a_swarm_s_answer_is_its_text():
    first = agent(call("handoff_to_agent", agent_name="second", message="Yours"), "Passed", name="first")
    sent = await messages(Swarm([first, agent("Answer", name="second")]))
    assert [message["c"].strip() for message in sent if "c" in message] == ["Answer"]


async def test_structured_output_comes_with_the_end():
    class City(BaseModel):
        name: str

    sent = await messages(agent(call("City", name="Oslo"), structured_output_model=City))
    assert sent[-1]["data"]["structured_output"] == {"name": "Oslo"}


async def test_a_failing_send_stops_the_run():
    stopped = asyncio.Event()
    started = asyncio.Event()

    @tool
    async def wait() -> str:
        """Wait."""
        started.set()
        try:
            await asyncio.sleep(60)
        finally:
            stopped.set()

    async def send(message):
        await started.wait()
        raise ConnectionResetError

    lead = agent(call("wait"), "Never", tools=[wait])
    with pytest.raises(ConnectionResetError):
        await ask(lead, "Go", handlers=create_websocket_handlers(send))
    await asyncio.wait_for(stopped.wait(), 5)
    assert len(lead.model.requests) == 1


async def test_a_failing_agent_closes_its_block_and_raises():
    sent = []
    with pytest.raises(Exception, match="no quota"):
        await ask(agent(["Well", RuntimeError("no quota")]), "Go", handlers=create_websocket_handlers(sent.append))
    assert [message["t"] for message in sent] == ["block_start", "text", "block_end"]


async def test_a_tool_that_needs_approval_is_refused():
    sent = await messages(worker(), approve=["rep*"])
    [result] = [message["result"] for message in sent if message["t"] == "tool_result"]
    assert "approval" in result
    assert sent[-1]["data"]["text"] == "Done"


async def test_printing_is_brief_and_holds_no_control_characters(capsys):
    await ask(worker("\x1b" + "x" * 149, 1), "Go", handlers=create_print_handlers())
    assert capsys.readouterr().out.splitlines() == [
        "[text]",
        "Working",
        "[tool-call]",
        "[run] repeat",
        f"[result] repeat: {'x' * 99}...",
        "[text]",
        "Done",
        "[done]",
    ]


async def test_printing_can_show_thinking_and_arguments(capsys):
    await ask(worker(), "Go", handlers=create_print_handlers(show_thinking=True, show_tool_args=True))
    out = capsys.readouterr().out
    assert out.startswith("[thinking]\nHm\n")
    assert '[tool-call]\n{"text": "ab", "times": 2}\n[run] repeat {"text":"ab","times":2}\n' in out
