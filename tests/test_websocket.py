import asyncio
import json
import threading

import pytest
from strands import Agent, tool
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from kaboo_agui import Limits, create_app, current_run
from kaboo_agui.testing import ScriptedModel, call


@tool
def count() -> int:
    """Count the calls of this conversation."""
    state = current_run().state
    state.set("/calls", state.get("/calls", 0) + 1)
    return state.get("/calls")


@pytest.fixture
def waiting():
    """A tool that never returns, with the events `started` and `stopped`."""

    @tool
    async def wait() -> str:
        """Wait."""
        wait.started.set()
        try:
            await asyncio.sleep(60)
        finally:
            wait.stopped.set()

    wait.started, wait.stopped = threading.Event(), threading.Event()
    return wait


@pytest.fixture
def address(serve):
    def address(model, tools=(count,), **options):
        def lead():
            return Agent(model=model, tools=list(tools), callback_handler=None)

        return serve(create_app(lead, store="memory://", **options)).replace("http", "ws") + "/agent/default/ws"

    return address


def until_end(socket):
    messages = [json.loads(socket.recv(10))]
    while messages[-1]["t"] not in ("complete", "error"):
        messages.append(json.loads(socket.recv(10)))
    return messages


def say(socket, prompt):
    socket.send(json.dumps({"prompt": prompt}))
    return until_end(socket)


def results(messages):
    return [message["result"] for message in messages if message["t"] == "tool_result"]


def as_asked(messages):
    prompt = messages[-1]["content"][0]["text"]
    return {"wait": call("wait"), "fail": ["Well", RuntimeError("secret")]}.get(prompt, "Fine")


def test_one_socket_is_one_conversation(address):
    model = ScriptedModel(call("count"), "Counted")
    url = address(model)
    with connect(url) as first, connect(url) as second:
        messages = say(first, "One")
        assert [message["t"] for message in messages] == [
            *("block_start", "tool_delta", "block_end", "tool_exec", "tool_result"),
            *("block_start", "text", "block_end", "complete"),
        ]
        assert results(say(second, "Other")) == ["1"]
        assert results(say(first, "Two")) == ["2"]
    texts = [
        block["text"] for message in model.requests[-1].messages for block in message["content"] if "text" in block
    ]
    assert texts == ["One", "Counted", "Two"]


def test_a_bad_message_gets_an_error_and_the_socket_stays_open(address):
    bad = ["", "{", "[]", "null", "{}", '{"prompt": 5}', '{"prompt": " "}', '{"stop": 1}', b"\xff"]
    with connect(address(ScriptedModel("Fine"), limits=Limits(body_bytes=1000))) as socket:
        for message in [*bad, "[" * 200, json.dumps({"prompt": "x" * 1000})]:
            socket.send(message)
            [error] = until_end(socket)
            assert error["code"] == ("INVALID_MESSAGE" if message in bad else "LIMIT_EXCEEDED")
        socket.send('{"stop": true}')
        assert say(socket, "Hi \ud800")[-1]["data"]["text"] == "Fine"


def test_a_failure_closes_the_block_and_the_conversation_goes_on(address):
    with connect(address(ScriptedModel(as_asked))) as socket:
        messages = say(socket, "fail")
        assert [message["t"] for message in messages] == ["block_start", "text", "block_end", "error"]
        assert messages[-1]["message"].startswith("The agent failed (error id")
        assert say(socket, "Again")[-1]["data"]["text"] == "Fine"


def test_a_busy_socket_takes_only_a_stop_and_then_the_next_prompt(address, waiting):
    with connect(address(ScriptedModel(as_asked), [waiting])) as socket:
        socket.send('{"prompt": "wait"}')
        assert waiting.started.wait(10)
        assert say(socket, "Early")[-1]["code"] == "ALREADY_RUNNING"
        socket.send('{"stop": true}')
        socket.send('{"prompt": "Next"}')
        assert until_end(socket)[-1]["data"]["status"] == "cancelled"
        assert until_end(socket)[-1]["data"]["text"] == "Fine"
    assert waiting.stopped.is_set()


def test_leaving_stops_the_run_and_a_full_server_says_so(address, waiting):
    url = address(ScriptedModel(as_asked), [waiting], limits=Limits(runs=1))
    with connect(url) as first, connect(url) as second:
        first.send('{"prompt": "wait"}')
        assert waiting.started.wait(10)
        assert "Limits.runs" in say(second, "Hi")[-1]["message"]
    assert waiting.stopped.wait(10)


def test_a_tool_that_needs_approval_is_refused(address):
    with connect(address(ScriptedModel(call("count"), "Then not"), approve=["count"])) as socket:
        [result] = results(say(socket, "Count"))
    assert "approval" in result


def test_a_reader_that_falls_behind_is_cut_off(address):
    with connect(address(ScriptedModel("Fine"), limits=Limits(reader_bytes=1))) as socket:
        assert say(socket, "Hi")[-1]["code"] == "READER_TOO_SLOW"
        with pytest.raises(ConnectionClosed, match="1013"):
            socket.recv(10)


def test_the_handshake_checks_caller_origin_and_agent(address):
    url = address(ScriptedModel(lambda _: current_run().caller), auth=lambda connection: connection.headers.get("user"))
    ana = {"additional_headers": {"user": "ana"}}
    for status, to, options in [
        (401, url, {}),
        (403, url, {**ana, "origin": "https://other.example"}),
        (404, url.replace("default", "nobody"), ana),
    ]:
        with pytest.raises(InvalidStatus, match=str(status)):
            connect(to, **options)
    with connect(url, **ana, origin="http://localhost:5173") as socket:
        assert say(socket, "Who?")[-1]["data"]["text"] == "ana"
