"""Whatever fails or is stopped, the stream ends properly, and an exception's text stays in the log."""

import asyncio
import json
import logging
import re
import sys
import threading
import time

import pytest
from strands import ModelRetryStrategy, tool
from strands.hooks import AfterToolCallEvent, BeforeModelCallEvent, BeforeToolCallEvent, MessageAddedEvent
from strands.multiagent import GraphBuilder, Swarm
from strands.types.exceptions import ModelThrottledException

from kaboo_agui import create_app
from kaboo_agui.testing import Driver, ScriptedModel, call, think
from tests.stream.kit import (
    BLOCK_END,
    SECRET,
    START,
    ChunkModel,
    add,
    agent,
    assert_drawable,
    call_start,
    card,
    cards,
    delta,
    drive,
    explode,
    graph,
    outline,
    reply,
    results,
    run_once,
    said,
    stop,
    texts,
    tool_results,
    wire,
)
from tests.support import assert_valid


def broken(name="aide"):
    return agent(name, ["So far", RuntimeError(SECRET)])


def lead_with(function):
    return agent("lead", call("work"), "Sorry.", tools=[tool(name="work", description="Work.")(function)])


def broken_factory():
    raise RuntimeError(SECRET)


def broken_hook(event_type):
    def fail(event):
        raise RuntimeError(SECRET)

    def factory():
        lead = agent("lead", call("add", a=1, b=2), "Sorry.", tools=[add])
        lead.add_hook(fail, event_type)
        return lead

    return factory


async def gathered():
    async with asyncio.TaskGroup() as group:
        group.create_task(broken().invoke_async("x"))


FAILURES = {
    "model": broken,
    "factory": broken_factory,
    "tool": lambda: agent("lead", call("explode"), "Sorry.", tools=[explode]),
    "as_tool": lambda: agent("lead", call("aide", input="x"), "Sorry.", tools=[broken().as_tool()]),
    "delegate": lambda: agent("lead", call("aide", input="x"), "Sorry.", tools=[broken().as_tool(delegate=True)]),
    "agent in a tool": lambda: lead_with(lambda: str(broken()("x"))),
    "agent in a task group": lambda: lead_with(gathered),
    "swarm in a tool": lambda: lead_with(lambda: str(Swarm([broken()])("x"))),
    "graph in a tool": lambda: lead_with(lambda: str(graph(broken())("x"))),
    "swarm node": lambda: Swarm([broken()]),
    "graph node": lambda: graph(broken()),
    "swarm in a graph": lambda: graph(Swarm([broken()])),
    "model hook": broken_hook(BeforeModelCallEvent),
    "message hook": broken_hook(MessageAddedEvent),
    "hook before a tool": broken_hook(BeforeToolCallEvent),
    "hook after a tool": broken_hook(AfterToolCallEvent),
}


@pytest.mark.parametrize("where", FAILURES)
async def test_an_exceptions_text_is_logged_under_the_id_that_the_client_gets(where, caplog):
    driver = drive(FAILURES[where])
    run = await driver.send("Go")
    replay = await driver.connect()

    assert_valid(run)
    assert_valid(replay)
    assert SECRET not in wire(run) + wire(replay)
    ids = set(re.findall(r"error id (\w+)", wire(run)))
    logged = [record.getMessage() for record in caplog.records if record.name == "kaboo_agui"]
    assert ids
    assert all(any(id in line and SECRET in line for line in logged) for id in ids)


@pytest.mark.parametrize("where", ["model", "factory", "tool", "as_tool", "graph node"])
async def test_debug_shows_the_exception(where):
    assert SECRET in wire(await run_once(FAILURES[where], debug=True))


@pytest.mark.parametrize("where", ["model", "factory", "swarm node", "graph node", "swarm in a graph"])
async def test_a_failed_run_ends_in_run_error_alone(where):
    run = await run_once(FAILURES[where])

    assert run.of_type("RUN_ERROR", "RUN_FINISHED") == [run.events[-1]]
    assert run.events[-1]["type"] == "RUN_ERROR"
    assert all(card["status"] == "error" for card in cards(run))


async def test_text_already_sent_stays_and_the_thread_goes_on(path):
    model = ChunkModel([START, delta(text="So "), delta(text="far"), RuntimeError("down")], reply("Better."))
    driver = drive(lambda: agent("lead", model=model, **path))
    failed, second = await driver.send("One"), await driver.send("Two")

    assert_valid(failed, second)
    assert (failed.text, failed.error["code"], second.text) == ("So far", "AGENT_FAILED", "Better.")
    assert texts(model.requests[1]) == [("user", "One"), ("assistant", "So far"), ("user", "Two")]


async def test_a_failed_delegate_is_an_error_card_and_its_caller_goes_on(path):
    run = await run_once(lambda: agent("lead", call("aide", input="x"), "Sorry.", tools=[broken()], **path))

    shown = card(run, "aide")
    assert (shown["status"], said(shown)) == ("error", ["So far"])
    assert results(run) == [("aide", shown["error"], "error")]
    assert (run.text, run.error) == ("Sorry.", None)


async def test_the_model_still_reads_a_tools_exception():
    model = ScriptedModel(call("explode"), "Sorry.")
    await run_once(lambda: agent("lead", model=model, tools=[explode]))

    assert SECRET in tool_results(model.requests[1].messages)[0]["content"][0]["text"]


async def error_of(error):
    try:
        await agent("aide", error).invoke_async("x")
    except Exception as caught:
        return str(caught)


async def test_a_tool_that_quotes_several_failed_agents_shows_none_of_their_texts():
    async def work():
        return f"{await error_of(RuntimeError(SECRET))} and {await error_of(RuntimeError(SECRET + ' and more'))}"

    run = await run_once(lambda: lead_with(work))

    assert SECRET not in wire(run)
    assert "and more" not in wire(run)
    assert results(run)[-1][1].count("error id") == 2


@pytest.mark.parametrize("spell", [repr, json.dumps, lambda text: {"failed": text}, lambda text: {"as": repr(text)}])
@pytest.mark.parametrize("text", ["bad key\n", 'it\'s "clé" ', "it's \\ "])
async def test_an_exception_stays_hidden_where_a_tool_has_escaped_it(spell, text):
    async def work():
        return spell(await error_of(RuntimeError(text + SECRET)))

    run = await run_once(lambda: lead_with(work))

    assert "error id" in results(run)[-1][1]
    assert SECRET not in wire(run)


async def test_a_slow_factory_may_raise_stop_iteration():
    def factory():
        time.sleep(0.05)
        return next(iter(()))

    assert (await run_once(factory)).error["code"] == "FACTORY_FAILED"


async def test_an_agents_exception_stays_hidden_after_its_caller_has_paused():
    async def work():
        failed = await error_of(RuntimeError(SECRET))
        await agent("clerk", call("add", a=1, b=2), "Added.", tools=[add]).invoke_async("x")
        return failed

    driver = drive(lambda: lead_with(work), approve=["add"])
    runs = [await driver.send("Go"), await driver.approve()]

    assert_valid(*runs)
    assert "error id" in runs[1].of_type("TOOL_CALL_RESULT")[-1]["content"]
    assert SECRET not in wire(runs[0]) + wire(runs[1])


async def test_a_caught_exception_with_a_tiny_text_leaves_the_result_alone():
    async def work():
        await error_of(KeyError(0))
        return "Found 100 rows"

    assert results(await run_once(lambda: lead_with(work)))[-1] == ("work", "Found 100 rows", "success")


async def test_an_error_that_a_tool_returns_on_purpose_is_shown():
    @tool
    def book() -> dict:
        """Book."""
        return {"status": "error", "content": [{"text": "No seats left"}]}

    run = await run_once(lambda: graph(agent("clerk", call("book"), "Sorry.", tools=[book])))

    [row] = card(run, "clerk")["tools"]
    assert (row["status"], row["error"]) == ("error", "No seats left")


class Rejected(Exception):
    status_code = 400


@pytest.mark.parametrize(
    ("error", "code", "cause"),
    [
        (ModelThrottledException(SECRET), "RATE_LIMITED", "rate limited"),
        (Rejected(SECRET), "MODEL_REJECTED", "rejected"),
    ],
)
async def test_a_providers_refusal_gets_a_plain_cause(error, code, cause, caplog):
    run = await run_once(lambda: agent("lead", error, retry_strategy=None))

    assert run.error["code"] == code
    assert cause in run.error["message"]
    assert SECRET not in wire(run)
    assert SECRET in caplog.text


async def test_a_factory_that_returns_no_agent_fails_the_run_and_the_log_says_why(caplog):
    run = await run_once(lambda: None)

    assert run.error["code"] == "FACTORY_FAILED"
    assert "must return an Agent, Swarm or Graph" in caplog.text


async def test_a_failure_in_mid_call_ends_every_open_block(path):
    step = [think("Hm."), "Adding.", call("add", a=1, b=1), call("add", a=2, b=2), RuntimeError("down")]
    run = await run_once(lambda: graph(agent("node", step, tools=[add], **path)))

    assert len(run.of_type("TOOL_CALL_END")) == len(run.of_type("TOOL_CALL_START")) == 3
    assert [row["toolResult"] for row in card(run, "node")["tools"]] == ['{"status":"cancelled"}'] * 2


async def test_the_token_limit_closes_the_call_and_keeps_the_history(path):
    cut = [START, delta(text="Adding."), BLOCK_END, call_start("add"), delta(toolUse={"input": '{"a"'}), BLOCK_END]
    model = ChunkModel([*cut, stop("max_tokens")], reply("Shorter."))
    driver = drive(lambda: agent("lead", model=model, tools=[add], **path))
    failed, second = await driver.send("One"), await driver.send("Two")

    assert_valid(failed, second)
    assert failed.error["code"] == "MAX_TOKENS"
    assert len(failed.of_type("TOOL_CALL_END")) == 1
    assert [message["role"] for message in model.requests[1]] == ["user", "assistant", "user"]
    assert ("assistant", "Adding.") in texts(model.requests[1])


async def test_a_throttled_attempt_and_its_retry_are_two_messages(path):
    begun = [START, delta(text="First try"), BLOCK_END, call_start("add"), delta(toolUse={"input": '{"a"'})]
    model = ChunkModel([*begun, ModelThrottledException("slow down")], reply("Second try"))
    retry = ModelRetryStrategy(initial_delay=0, max_delay=0)
    run = await run_once(lambda: agent("lead", model=model, tools=[add], retry_strategy=retry, **path))

    assert (run.text, run.error) == ("First try\n\nSecond try", None)
    assert results(run) == [("add", '{"status":"cancelled"}', None)]


async def forever(_):
    await asyncio.Event().wait()


async def test_a_failed_graph_node_leaves_no_sibling_working():
    run = await run_once(lambda: graph(agent("slow", ["Working", forever]), agent("bad", ["a b c", RuntimeError("x")])))

    assert outline(run) == [("bad", "error"), ("slow", "stopped")]


async def test_a_node_that_times_out_is_closed_and_fails_the_run():
    def team():
        builder = GraphBuilder()
        builder.add_node(agent("slow", ["Working", forever]), "slow")
        return builder.set_node_timeout(0.2).set_max_node_executions(1).build()

    run = await run_once(team)

    assert run.events[-1]["type"] == "RUN_ERROR"
    assert outline(run) == [("slow", "stopped")]


async def test_an_agent_that_its_tool_gives_up_on_is_stopped_and_the_run_goes_on():
    async def impatient():
        async for event in agent("aide", ["Working", forever]).stream_async("x"):
            if "data" in event:
                break
        return "enough"

    run = await run_once(lambda: lead_with(impatient))

    assert (outline(run), run.text) == ([("aide", "stopped")], "Sorry.")


async def test_a_delegate_that_the_users_code_cancels_reads_stopped():
    @tool(context=True)
    def halt(tool_context) -> str:
        """Give up."""
        tool_context.agent.cancel()
        return "halting"

    def team():
        return agent("lead", call("aide", input="x"), "Sorry.", tools=[agent("aide", call("halt"), tools=[halt])])

    run = await run_once(team)

    assert (outline(run), run.text) == ([("aide", "stopped")], "Sorry.")


async def test_a_swarm_that_runs_out_of_handoffs_fails_the_run():
    def node(name, to):
        return agent(name, call("handoff_to_agent", agent_name=to, message="Yours"), "Passed.")

    run = await run_once(lambda: Swarm([node("a", "b"), node("b", "a")], max_handoffs=2))

    assert run.error["code"] == "TEAM_FAILED"


async def test_a_tool_that_is_cancelled_from_within_ends_the_stream():
    async def cancelled():
        raise asyncio.CancelledError

    run = await run_once(lambda: lead_with(cancelled))

    assert len(run.of_type("TOOL_CALL_END")) == 1


@pytest.mark.parametrize("factory", [lambda: lead_with(lambda: sys.exit(2)), sys.exit], ids=["tool", "factory"])
@pytest.mark.filterwarnings("ignore::pytest.PytestUnhandledThreadExceptionWarning")
async def test_sys_exit_in_the_users_code_does_not_take_the_server_down(serve, factory):
    # argparse and click end this way on bad arguments.
    driver = Driver(serve(create_app(factory, store="memory://")))

    assert_valid(await driver.send("Go"))
    assert (await driver.http.get("ping")).status_code == 200


async def test_a_stop_ends_parallel_calls_and_cards_and_logs_nothing(path, caplog):
    @tool
    async def hang() -> str:
        """Never return."""
        await forever(None)

    def team():
        aide = agent("aide", ["Working", forever])
        return agent("lead", [call("hang"), call("hang"), call("aide", input="x")], tools=[hang, aide], **path)

    driver = drive(team)
    await driver.send("Go").until("TEXT_MESSAGE_CONTENT")
    run = await driver.stop()

    assert_valid(run)
    assert_drawable(run)
    assert run.events[-1]["outcome"] == {"type": "cancelled"}
    assert outline(run) == [("aide", "stopped")]
    assert results(run) == [("hang", '{"status":"cancelled"}', None)] * 2
    assert [record for record in caplog.records if record.levelno >= logging.ERROR] == []


async def test_a_stopped_swarm_does_not_hand_off():
    second = ScriptedModel("Too late.")
    handoff = call("handoff_to_agent", agent_name="b", message="Yours")
    driver = drive(lambda: Swarm([agent("a", handoff, ["Passing", forever]), agent("b", model=second)]))
    await driver.send("Go").until("TEXT_MESSAGE_CONTENT")
    run = await driver.stop()

    assert (outline(run), second.requests) == ([("a", "stopped")], [])


async def test_a_sync_tool_that_outlives_a_stop_can_start_no_agent():
    entered, release, left = threading.Event(), threading.Event(), threading.Event()
    model = ScriptedModel("Too late.")

    def late():
        entered.set()
        release.wait(20)
        try:
            agent("aide", model=model)("x")
        finally:
            left.set()

    driver = drive(lambda: lead_with(late))
    driver.send("Go")
    await asyncio.to_thread(entered.wait, 20)
    assert_valid(await driver.stop())
    release.set()

    assert await asyncio.to_thread(left.wait, 20)
    assert model.requests == []
