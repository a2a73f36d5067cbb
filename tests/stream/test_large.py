"""Large streams, over a real socket to the real client, which fails on an event of 10 Mi characters."""

import base64
import json

import httpx
from pydantic import BaseModel
from strands import tool

from kaboo_agui import create_app, current_run
from kaboo_agui.limits import MAX_EVENT_SIZE
from kaboo_agui.testing import ScriptedModel, call
from tests.stream.kit import BLOCK_END, START, ChunkModel, agent, call_start, delta, graph, reply, stop, tool_results
from tests.support import RealClient

LENGTH = 11 * 1024 * 1024


def talk(serve, factory, content="Go", **options):
    """What the client holds after one turn. The replay's events are measured too."""
    client = RealClient(serve(create_app(factory, store="memory://", **options)))
    held = client.send(content)
    replay = httpx.post(f"{client.url}/agent/default/connect", json={"threadId": client.thread_id}, timeout=None)
    held.replay = replay.text.split("\n\n")[:-1]
    assert max(map(len, held.replay)) <= MAX_EVENT_SIZE
    assert all(len(json.dumps(event, ensure_ascii=False)) <= MAX_EVENT_SIZE for event in held.events)
    return held


def last(held, type):
    return [event for event in held.events if event["type"] == type][-1]


def test_a_long_delta_is_split_even_if_each_character_needs_an_escape(serve):
    text = "\x01" * (LENGTH // 6)
    held = talk(serve, lambda: agent("lead", model=ChunkModel(reply(text))))

    assert bool(held.messages[-1]["content"] == text)


def test_long_arguments_are_split_and_reach_the_tool_whole(serve):
    @tool
    def measure(text: str) -> int:
        """Measure."""
        return len(text)

    arguments = json.dumps({"text": "x" * LENGTH})
    first = [START, call_start("measure"), delta(toolUse={"input": arguments}), BLOCK_END, stop("tool_use")]
    held = talk(serve, lambda: agent("lead", model=ChunkModel(first, reply("Ok.")), tools=[measure]))

    assert len(held.messages[1]["toolCalls"][0]["function"]["arguments"]) == len(arguments)
    assert held.messages[2]["content"] == str(LENGTH)


def test_a_large_result_is_whole_for_the_model_and_a_placeholder_for_the_client(serve):
    @tool
    def export() -> str:
        """Export."""
        return "x" * LENGTH

    model = ScriptedModel(call("export"), "Ok.")
    held = talk(serve, lambda: agent("lead", model=model, tools=[export]))

    assert last(held, "TOOL_CALL_RESULT")["content"] == f"[The result of export: {LENGTH:,} bytes, too large to show]"
    assert len(tool_results(model.requests[1].messages)[0]["content"][0]["text"]) == LENGTH


def test_a_large_attachment_is_whole_for_the_model_and_a_placeholder_in_the_replay(serve):
    size, model = 8_000_000, ScriptedModel("Ok.")
    source = {"type": "data", "mimeType": "image/png", "value": base64.b64encode(bytes(size)).decode()}
    image = {"type": "image", "source": source, "metadata": {"filename": "scan.png"}}
    held = talk(serve, lambda: agent("lead", model=model), [image])

    assert len(model.requests[0].messages[0]["content"][0]["image"]["source"]["bytes"]) == size
    assert any(f"[scan.png: {size:,} bytes" in frame for frame in held.replay)


def test_a_large_custom_value_state_change_and_exception_are_cut_or_refused(serve):
    @tool
    def work() -> str:
        """Work."""
        current_run().emit("rows", ["x" * LENGTH])
        current_run().state.set("/rows", "x" * LENGTH)
        return "stored"

    held = talk(serve, lambda: agent("lead", call("work"), RuntimeError("x" * LENGTH), tools=[work]), debug=True)

    assert last(held, "CUSTOM")["value"].startswith("[rows: ")
    assert "Limits.state_bytes" in last(held, "TOOL_CALL_RESULT")["content"]
    assert (held.state, held.events[-1]["type"]) == ({}, "RUN_ERROR")


def test_large_structured_output_is_a_placeholder(serve):
    class Report(BaseModel):
        text: str

    arguments = delta(toolUse={"input": json.dumps({"text": "x" * LENGTH})})
    model = ChunkModel([START, call_start("Report"), arguments, BLOCK_END, stop("tool_use")])
    end = agent("end", "Ok.")
    held = talk(
        serve, lambda: graph(agent("a", model=model, structured_output_model=Report), end, edges=[("a", "end")])
    )

    first = next(event for event in held.events if event["type"] == "SUBAGENT_FINISHED")
    assert "too large to show" in first["result"]


def test_a_hundred_thousand_tokens_arrive_in_order(serve):
    words = [f"{n} " for n in range(100_000)]
    held = talk(serve, lambda: agent("lead", model=ChunkModel(reply(*words))))

    assert bool(held.messages[-1]["content"] == "".join(words))
