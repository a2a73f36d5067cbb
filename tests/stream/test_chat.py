"""One agent: its text, reasoning and tool calls on the wire."""

import asyncio
import gc
import json
import threading
import time
import weakref
from datetime import date

import pytest
from strands import tool
from strands.middleware import InvokeModelStage

from kaboo_agui import create_app
from kaboo_agui.testing import Driver, ScriptedModel, call, think
from tests.stream.kit import (
    BLOCK_END,
    START,
    ChunkModel,
    add,
    agent,
    call_start,
    delta,
    drive,
    joined,
    kinds,
    reply,
    results,
    run_once,
    stop,
    tool_results,
)
from tests.support import assert_valid

TEXT = ["TEXT_MESSAGE_START", "TEXT_MESSAGE_CONTENT", "TEXT_MESSAGE_END"]
CALL = ["TOOL_CALL_START", "TOOL_CALL_ARGS", "TOOL_CALL_END", "TOOL_CALL_RESULT"]
OPENING = ["RUN_STARTED", "CUSTOM", "STATE_SNAPSHOT"]


async def test_text_ends_before_a_call_and_later_text_is_a_new_message(path):
    run = await run_once(lambda: agent("lead", ["Let me add.", call("add", a=1, b=2)], "It is 3.", tools=[add], **path))

    assert kinds(run) == [*OPENING, *TEXT, *CALL, *TEXT, "RUN_FINISHED"]
    first, second = (event["messageId"] for event in run.of_type("TEXT_MESSAGE_START"))
    assert first != second
    assert run.of_type("TOOL_CALL_START")[0]["parentMessageId"] == first
    assert run.text == "Let me add.\n\nIt is 3."
    assert joined(run, "TOOL_CALL_ARGS") == '{"a": 1, "b": 2}'
    assert results(run) == [("add", "3", "success")]


async def test_a_call_never_names_a_message_still_to_come(path):
    run = await run_once(lambda: agent("lead", [call("add", a=1, b=2), "Wait."], "Done.", tools=[add], **path))

    later = {event["messageId"] for event in run.of_type("TEXT_MESSAGE_START")}
    assert len(later) == 2
    assert run.of_type("TOOL_CALL_START")[0]["parentMessageId"] not in later


async def test_reasoning_is_its_own_message_before_the_text(path):
    run = await run_once(lambda: agent("lead", [think("Small numbers first."), "Three."], **path))

    reasoning = ["REASONING_MESSAGE_START", "REASONING_MESSAGE_CONTENT", "REASONING_MESSAGE_END"]
    assert kinds(run) == [*OPENING, "REASONING_START", *reasoning, "REASONING_END", *TEXT, "RUN_FINISHED"]
    assert joined(run, "REASONING_MESSAGE_CONTENT") == "Small numbers first."
    assert run.text == "Three."


async def test_reasoning_is_never_merged_across_a_signature(path):
    thoughts = [think("one two three", signature="s1"), think("four five six", signature="s2")]
    model = ScriptedModel([*thoughts, call("add", a=1, b=2)], "Done.")
    await run_once(lambda: agent("lead", model=model, tools=[add], **path))

    assert [block["reasoningContent"]["reasoningText"] for block in model.requests[1].messages[1]["content"][:2]] == [
        {"text": "one two three", "signature": "s1"},
        {"text": "four five six", "signature": "s2"},
    ]


@pytest.mark.parametrize(("words", "text"), [(["", "a", "", "", "b", ""], "ab"), (["", ""], "")])
async def test_empty_chunks_send_no_content(path, words, text):
    run = await run_once(lambda: agent("lead", model=ChunkModel(reply(*words)), **path))

    assert all(event["delta"] for event in run.of_type("TEXT_MESSAGE_CONTENT"))
    assert (run.text, run.error) == (text, None)


async def test_a_calls_id_and_name_may_come_in_a_delta(path):
    fragments = [{"toolUseId": "c", "name": "add", "input": '{"a"'}, {"input": ": 1, "}, {"input": '"b": 2}'}]
    first = [START, *(delta(toolUse=fragment) for fragment in fragments), BLOCK_END, stop("tool_use")]
    run = await run_once(lambda: agent("lead", model=ChunkModel(first, reply("Done.")), tools=[add], **path))

    assert joined(run, "TOOL_CALL_ARGS") == '{"a": 1, "b": 2}'
    assert results(run) == [("add", "3", "success")]


async def test_a_call_with_no_arguments_gets_an_empty_object(path):
    @tool
    def now() -> str:
        """The time."""
        return "noon"

    run = await run_once(lambda: agent("lead", call("now").with_raw(""), "Noon.", tools=[now], **path))

    assert joined(run, "TOOL_CALL_ARGS") == "{}"
    assert results(run) == [("now", "noon", "success")]


async def test_unparsable_arguments_give_an_error_and_the_turn_goes_on(path):
    run = await run_once(lambda: agent("lead", call("add").with_raw('{"a": 1,'), "Sorry.", tools=[add], **path))

    assert [(name, status) for name, _, status in results(run)] == [("add", "error")]
    assert run.text == "Sorry."


async def test_a_call_to_an_unknown_tool_is_an_error_row(path):
    run = await run_once(lambda: agent("lead", call("nope"), "Sorry.", **path))

    [(name, content, status)] = results(run)
    assert (name, status) == ("nope", "error")
    assert "nope" in content


async def test_calls_that_share_an_id_get_their_own_ids_and_results(path):
    twins = [call("add", a=1, b=1).with_id("call_0"), call("add", a=2, b=2).with_id("call_0")]
    model = ScriptedModel(twins, call("add", a=3, b=3).with_id("call_0"), "Done.")
    driver = drive(lambda: agent("lead", model=model, tools=[add], **path))
    runs = [await driver.send("Go"), await driver.send("Again")]

    assert_valid(*runs)
    seen = {
        event["toolCallId"]: (
            json.loads(joined(run, "TOOL_CALL_ARGS", toolCallId=event["toolCallId"])),
            event["content"],
        )
        for run in runs
        for event in run.of_type("TOOL_CALL_RESULT")
    }
    assert sorted((arguments["a"], content) for arguments, content in seen.values()) == sorted(
        [(1, "2"), (2, "4"), (3, "6")] * 2
    )
    assert len({result["toolUseId"] for result in tool_results(model.requests[1].messages)}) == 2


def blocks(*content):
    return {"status": "success", "content": list(content)}


@pytest.mark.parametrize(
    ("value", "shown"),
    [
        ("", ""),
        (None, "null"),
        (7, "7"),
        ({"a": [1, None]}, '{"a": [1, null]}'),
        (date(2020, 1, 2), "2020-01-02"),
        ("a\u2028b\x00", "a\u2028b\x00"),
        ("lone \ud800", "lone \ufffd"),
        (blocks(), ""),
        (blocks({"json": {"x": float("nan")}}), '{"x":null}'),
        (blocks({"text": "one"}, {"text": "two"}), "one\ntwo"),
        (blocks({"image": {"format": "png", "source": {"bytes": b"\xff" * 5}}}), "[image png: 5 bytes]"),
        (blocks({"document": {"name": "q", "format": "pdf", "source": {"bytes": b"1"}}}), "[document q.pdf: 1 bytes]"),
    ],
    ids=ascii,
)
async def test_a_result_of_any_kind_reaches_the_client(value, shown):
    @tool
    def fetch():
        """Fetch."""
        return value

    run = await run_once(lambda: agent("lead", call("fetch"), "Done.", tools=[fetch]))

    assert results(run) == [("fetch", shown, "success")]
    assert run.error is None


async def test_a_generator_tool_gives_its_last_value(path):
    @tool
    async def count():
        """Count."""
        yield {"data": "not the agent's words"}
        yield "finished"

    run = await run_once(lambda: agent("lead", call("count"), "Done.", tools=[count], **path))

    assert results(run) == [("count", "finished", "success")]
    assert run.text == "Done."


async def test_a_surrogate_pair_split_over_chunks_does_not_break_the_run(path):
    run = await run_once(lambda: agent("lead", model=ChunkModel(reply("a", "\ud83d", "\ude00", "z")), **path))

    assert (run.text[0], run.text[-1], run.error) == ("a", "z", None)


async def test_a_fast_result_does_not_wait_for_a_slow_one(path):
    release = asyncio.Event()

    @tool
    async def slow() -> str:
        """Wait."""
        await release.wait()
        return "late"

    run = drive(lambda: agent("lead", [call("slow"), call("add", a=1, b=2)], "Ok.", tools=[slow, add], **path)).send(
        "Go"
    )
    await run.until("TOOL_CALL_RESULT", content="3")
    release.set()

    assert [content for _, content, _ in results(await run)] == ["3", "late"]


async def test_twelve_sync_tools_run_at_once():
    together = threading.Barrier(12, timeout=20)

    @tool
    def meet() -> str:
        """Wait for the others."""
        together.wait()
        return "met"

    run = await run_once(lambda: agent("lead", [call("meet")] * 12, "Done.", tools=[meet]))

    assert results(run) == [("meet", "met", "success")] * 12


async def test_the_first_delta_goes_out_alone_and_a_burst_is_merged():
    run = await run_once(lambda: agent("lead", model=ChunkModel(reply(*["word "] * 2000))))

    deltas = [event["delta"] for event in run.of_type("TEXT_MESSAGE_CONTENT")]
    assert deltas[0] == "word "
    assert "".join(deltas) == "word " * 2000
    assert len(deltas) < 1000


async def test_what_piles_up_while_the_loop_is_busy_is_merged(path):
    def keep_busy():
        asyncio.get_running_loop().call_soon(time.sleep, 0.02)

    words = [step for _ in range(12) for step in (keep_busy, delta(text="word "))]
    run = await run_once(lambda: agent("lead", model=ChunkModel([START, *words, BLOCK_END, stop()]), **path))

    assert run.text == "word " * 12
    assert len(run.of_type("TEXT_MESSAGE_CONTENT")) < 12


async def test_a_factory_that_blocks_holds_up_no_other_run():
    entered, other_is_done = threading.Event(), threading.Event()

    def slow():
        entered.set()
        return agent("lead", "In time." if other_is_done.wait(10) else "The other run was held up.")

    app = create_app({"slow": slow, "quick": lambda: agent("lead", "Done.")}, store="memory://")
    waiting = asyncio.ensure_future(Driver(app, agent="slow").send("Go"))
    await asyncio.to_thread(entered.wait)
    await Driver(app, agent="quick").send("Go")
    other_is_done.set()

    assert (await waiting).text == "In time."


async def test_a_burst_of_factories_that_wait_a_little_do_not_all_take_turns():
    running, counts = [], []

    def lead():
        running.append(None)
        counts.append(len(running))
        time.sleep(0.003)
        running.pop()
        return agent("lead", "Done.")

    app = create_app(lead, store="memory://")
    await asyncio.gather(*(Driver(app).send("Go") for _ in range(30)))

    assert len(counts) == 30
    assert max(counts) > 1


async def test_a_finished_run_frees_its_agent_without_a_collection():
    freed = threading.Event()

    def lead():
        weakref.finalize(made := agent("lead", "Done."), freed.set)
        return made

    gc.disable()
    try:
        await drive(lead).send("Go")
        assert await asyncio.to_thread(freed.wait, 10)
    finally:
        gc.enable()


async def test_a_model_that_edits_its_messages_edits_a_copy():
    kept = []

    class Editing(ScriptedModel):
        def stream(self, messages, *args, **kwargs):
            messages[0]["content"][0]["text"] = "edited"
            return super().stream(messages, *args, **kwargs)

    def lead():
        made = agent("lead", model=Editing("Done."))
        made.add_middleware(InvokeModelStage.Input, lambda context: kept.append(context.messages) or context)
        return made

    assert (await run_once(lead)).text == "Done."
    assert kept[0][0]["content"] == [{"text": "Go"}]


async def test_held_text_and_arguments_go_out_when_the_model_falls_silent(path):
    text_seen, arguments_seen = asyncio.Event(), asyncio.Event()
    words = [*(delta(text=word) for word in "abc"), text_seen.wait, BLOCK_END]
    fragments = [call_start("add"), *(delta(toolUse={"input": part}) for part in ('{"a":', "1,", '"b":'))]
    rest = [arguments_seen.wait, delta(toolUse={"input": "2}"}), BLOCK_END, stop("tool_use")]
    model = ChunkModel([START, *words, *fragments, *rest], reply("Done."))

    run = drive(lambda: agent("lead", model=model, tools=[add], **path)).send("Go")
    async for _ in run:
        if run.text == "abc":
            text_seen.set()
        if joined(run, "TOOL_CALL_ARGS") == '{"a":1,"b":':
            arguments_seen.set()

    assert results(run) == [("add", "3", "success")]


async def test_text_is_on_the_socket_before_a_tool_blocks_the_loop(serve, path):
    seen = threading.Event()

    @tool
    async def block() -> str:
        """Block the server's loop."""
        return "seen" if seen.wait(10) else "the text was held back"

    first = [START, *(delta(text=word) for word in "abc"), BLOCK_END, call_start("block"), BLOCK_END, stop("tool_use")]
    model = ChunkModel(first, reply("!"))
    run = Driver(serve(create_app(lambda: agent("lead", model=model, tools=[block], **path)))).send("Go")
    async for _ in run:
        if run.text == "abc":
            seen.set()

    assert results(run) == [("block", "seen", "success")]


async def test_a_model_that_blocks_the_loop_still_gets_its_first_word_out(serve, path):
    seen, waits = threading.Event(), []
    model = ChunkModel([START, delta(text="a"), lambda: waits.append(seen.wait(10)), BLOCK_END, stop()])

    run = Driver(serve(create_app(lambda: agent("lead", model=model, **path)))).send("Go")
    await run.until("TEXT_MESSAGE_CONTENT")
    seen.set()
    await run

    assert waits == [True]
