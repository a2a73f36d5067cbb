"""Every agent below the entry gets a card, in the right place and with all that a card shows."""

import asyncio
import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from pydantic import BaseModel
from strands import Agent, tool
from strands.hooks import BeforeInvocationEvent, BeforeToolCallEvent
from strands.multiagent import Swarm
from strands.multiagent.base import MultiAgentBase, MultiAgentResult, NodeResult, Status

from kaboo_agui import Limits, current_run
from kaboo_agui.testing import ScriptedModel, call, think
from tests.stream.kit import (
    ChunkModel,
    add,
    agent,
    assert_drawable,
    card,
    cards,
    drive,
    graph,
    joined,
    outline,
    reply,
    results,
    run_once,
    said,
    texts,
)
from tests.support import assert_valid


def echo(messages):
    return f"Did {texts(messages)[-1][1]}"


async def test_an_as_tool_card_sits_at_the_real_call_and_shows_the_work(path):
    def team():
        analyst = agent("Data analyst", [think("Easy."), "Adding.", call("add", a=1, b=2)], "Three.", tools=[add])
        return agent(
            "lead", call("analyse", input="Sum it"), "It is 3.", tools=[analyst.as_tool(name="analyse")], **path
        )

    run = await run_once(team, tool_labels={"ad*": "Adding up"})

    assert_drawable(run)
    [shown] = cards(run)
    assert (shown["agentName"], shown["title"], shown["task"]) == ("analyse", "Data analyst", "Sum it")
    assert (shown["status"], shown["parentGroup"]) == ("completed", None)
    assert [entry["type"] for entry in shown["timeline"]] == ["text", "tool", "text"]
    assert said(shown) == ["Adding.", "Three."]
    [row] = shown["tools"]
    assert (row["toolLabel"], row["toolInput"], row["toolResult"]) == ("Adding up", {"a": 1, "b": 2}, "3")
    assert [event["toolCallName"] for event in run.of_type("TOOL_CALL_START")] == ["analyse", "add"]
    assert all("subagentRunId" in event for event in run.of_type("REASONING_MESSAGE_CONTENT"))
    assert run.text == "It is 3."


async def test_an_agent_passed_straight_as_a_tool_gets_a_card():
    run = await run_once(lambda: agent("lead", call("aide", input="x"), "Done.", tools=[agent("aide", "Hi.")]))

    assert outline(run) == [("aide", "completed")]


async def test_a_delegates_answer_is_shown_once_in_the_chat(path):
    def team():
        aide = agent("aide", "The whole answer.")
        return agent("lead", call("aide", input="x"), tools=[aide.as_tool(delegate=True)], **path)

    run = await run_once(team)

    assert_drawable(run)
    assert said(card(run, "aide")) == ["The whole answer."]
    assert run.text.strip() == "The whole answer."


def in_sync_tool(child):
    return lambda: str(child("the task"))


def in_async_tool(child):
    async def work():
        return str(await child.invoke_async("the task"))

    return work


def in_sync_call_from_async_tool(child):
    async def work():
        return str(child("the task"))

    return work


def in_own_loop(child):
    return lambda: str(asyncio.run(child.invoke_async("the task")))


def in_own_pool(child):
    def work():
        with ThreadPoolExecutor(1) as pool:
            return str(pool.submit(child, "the task").result())

    return work


def in_own_thread(child):
    def work():
        thread = threading.Thread(target=child, args=["the task"])
        thread.start()
        thread.join()
        return "joined"

    return work


def in_loops_executor(child):
    async def work():
        return str(await asyncio.get_running_loop().run_in_executor(None, child, "the task"))

    return work


def in_iterating_tool(child):
    async def work():
        return "".join([event.get("data", "") async for event in child.stream_async("the task")])

    return work


def in_relaying_tool(child):
    async def work():
        async for event in child.stream_async("the task"):
            yield event
        yield "relayed"

    return work


def as_work(function):
    return tool(name="work", description="Work.")(function)


WAYS = [
    in_sync_tool,
    in_async_tool,
    in_sync_call_from_async_tool,
    in_own_loop,
    in_own_pool,
    in_own_thread,
    in_loops_executor,
    in_iterating_tool,
    in_relaying_tool,
]


@pytest.mark.parametrize("way", WAYS)
async def test_an_agent_called_inside_a_tool_gets_a_card_at_a_call_of_its_own(way, path):
    def team():
        aide = agent("aide", call("add", a=1, b=2), "It is three.", tools=[add])
        writer = agent("writer", call("work"), "Written.", tools=[as_work(way(aide))])
        return agent("lead", call("writer", input="x"), "Done.", tools=[writer.as_tool()], **path)

    run = await run_once(team)

    assert_drawable(run)
    assert outline(run) == [("writer", "completed"), ("writer/aide", "completed")]
    assert (card(run, "aide")["task"], said(card(run, "aide"))) == ("the task", ["It is three."])
    assert [(row["toolName"], row["status"]) for row in card(run, "writer")["tools"]] == [
        ("work", "success"),
        ("aide", "success"),
    ]
    assert (said(card(run, "writer")), run.text) == (["Written."], "Done.")


async def test_one_pool_shared_by_two_runs_keeps_their_agents_apart():
    both = threading.Barrier(2, timeout=20)
    with ThreadPoolExecutor(2) as pool:

        def job():
            both.wait()
            return str(agent("aide", echo)(current_run().thread_id))

        work = as_work(lambda: pool.submit(job).result())
        drivers = [drive(lambda: agent("lead", call("work"), "Done.", tools=[work])) for _ in range(2)]
        runs = await asyncio.gather(*(driver.send("Go") for driver in drivers))

        with pytest.raises(RuntimeError, match="needs a run"):
            pool.submit(current_run).result()
    assert [said(card(run, "aide")) for run in runs] == [[f"Did {driver.thread_id}"] for driver in drivers]


async def test_unnamed_agents_that_talk_at_once_keep_their_own_messages(path):
    both = asyncio.Barrier(2)

    async def meet(_):
        await both.wait()

    async def fan_out():
        aides = [Agent(model=ScriptedModel([f"{n} starts", meet, f"{n} ends"]), callback_handler=None) for n in "ab"]
        await asyncio.gather(*(aide.invoke_async(task) for aide, task in zip(aides, "ab", strict=True)))
        return "both"

    run = await run_once(lambda: agent("lead", call("work"), "Done.", tools=[as_work(fan_out)], **path))

    assert_drawable(run)
    assert {card["task"]: "".join(said(card)) for card in cards(run)} == {n: f"{n} starts{n} ends" for n in "ab"}
    owners = {(event["messageId"], event.get("subagentRunId")) for event in run.of_type("TEXT_MESSAGE_CONTENT")}
    assert len(owners) == len({message for message, _ in owners}) == 3


@pytest.mark.parametrize("parallel", [True, False])
async def test_the_same_as_tool_agent_twice_gets_two_cards(parallel, path):
    calls = [call("aide", input="one"), call("aide", input="two")]
    steps = [calls] if parallel else calls
    run = await run_once(lambda: agent("lead", *steps, "Done.", tools=[agent("aide", echo).as_tool()], **path))

    assert_drawable(run)
    assert sorted((card["task"], said(card), card["status"]) for card in cards(run)) == [
        ("one", ["Did one"], "completed"),
        ("two", ["Did two"], "completed"),
    ]


async def test_a_sub_agent_named_like_the_entry_is_still_a_card():
    run = await run_once(lambda: agent("bot", call("bot", input="x"), "Outer.", tools=[agent("bot", "Inner.")]))

    assert (run.text, said(card(run, "bot"))) == ("Outer.", ["Inner."])


async def test_a_card_never_takes_the_name_of_a_plain_tool():
    work = as_work(in_sync_tool(agent("work", "Hi.")))
    run = await run_once(lambda: agent("lead", call("work"), "Done.", tools=[work]))

    assert_drawable(run)
    assert card(run, "work")["agentName"] != "work"


async def test_an_agent_called_by_a_hook_gets_a_card(path):
    async def screen(event: BeforeInvocationEvent):
        await agent("screener", "Looks fine.").invoke_async("Check it")

    def team():
        lead = agent("lead", "Hello.", **path)
        lead.add_hook(screen)
        return lead

    run = await run_once(team)

    assert_drawable(run)
    assert (said(card(run, "screener")), run.text) == (["Looks fine."], "Hello.")


async def test_an_agent_called_by_the_factory_gets_a_card():
    run = await run_once(lambda: agent("lead", str(agent("router", "sales")("Which desk?")).strip()))

    assert_drawable(run)
    assert (said(card(run, "router")), run.text) == (["sales"], "sales")


async def test_a_direct_call_of_an_as_tool_agent_gets_a_card():
    @tool(context=True)
    def work(tool_context) -> str:
        """Call a tool with no model."""
        return tool_context.agent.tool.aide(input="x", record_direct_tool_call=False)["content"][0]["text"]

    run = await run_once(lambda: agent("lead", call("work"), "Done.", tools=[work, agent("aide", "Hi.").as_tool()]))

    assert_drawable(run)
    assert said(card(run, "aide")) == ["Hi."]


@pytest.mark.parametrize("arguments", ['{"input": {"a": 1}}', '{"input": 7}', '{"x": 1, "input": "hi"}', "{}", "{"])
async def test_a_delegates_input_is_always_text_on_the_wire(arguments, path):
    step = call("aide").with_raw(arguments)
    run = await run_once(lambda: agent("lead", step, "Done.", tools=[agent("aide", "Hi.").as_tool()], **path))

    assert isinstance(json.loads(joined(run, "TOOL_CALL_ARGS"))["input"], str)
    assert len(cards(run)) == 1


async def test_a_delegation_that_a_hook_cancels_still_gets_a_card():
    def forbid(event: BeforeToolCallEvent):
        event.cancel_tool = "Not today"

    def team():
        lead = agent("lead", call("aide", input="x"), "Done.", tools=[agent("aide", "Hi.").as_tool()])
        lead.add_hook(forbid)
        return lead

    run = await run_once(team)

    assert (card(run, "aide")["status"], card(run, "aide")["error"]) == ("error", "Not today")


async def test_ids_are_not_reused_by_a_later_turn_or_another_thread():
    def team():
        return agent("lead", call("aide", input="x").with_id("call_0"), "Done.", tools=[agent("aide", "Hi.")])

    driver = drive(team)
    runs = [await driver.send("One"), await driver.send("Two"), await drive(team).send("Three", runId="same")]
    runs.append(await drive(team).send("Four", runId="same"))

    for kind, key in [("SUBAGENT_STARTED", "subagentRunId"), ("TOOL_CALL_START", "toolCallId")]:
        assert len({event[key] for run in runs for event in run.of_type(kind)}) == 4
    assert len({event["messageId"] for run in runs for event in run.of_type("TEXT_MESSAGE_START")}) == 8


async def test_endless_delegation_ends_at_the_depth_limit():
    async def deeper():
        return str(await agent("aide", call("work"), "Back.", tools=[as_work(deeper)]).invoke_async("x"))

    def team():
        return agent("lead", call("work"), "Done.", tools=[as_work(deeper)])

    run = await run_once(team, limits=Limits(delegation_depth=3))

    assert len(cards(run)) == 3
    assert "Limits.delegation_depth" in cards(run)[-1]["tools"][0]["error"]
    assert run.text == "Done."


def hand_to(name):
    return call("handoff_to_agent", agent_name=name, message=f"Over to {name}")


async def test_a_swarms_nodes_are_cards_and_the_last_answers_in_the_chat(path):
    def team():
        return Swarm([agent("scout", hand_to("writer"), "Passed on.", **path), agent("writer", "The story.", **path)])

    run = await run_once(team, "Write it")

    assert_drawable(run)
    assert [(card["title"], card["task"], card["status"]) for card in cards(run)] == [
        ("scout", "Write it", "completed"),
        ("writer", "Over to writer", "completed"),
    ]
    assert run.text == "The story."


async def test_each_visit_to_a_swarm_node_is_a_card():
    def team():
        visits = iter([hand_to("b"), "Final."])
        return Swarm([agent("a", lambda _: next(visits), "Passed."), agent("b", hand_to("a"), "Passed.")])

    run = await run_once(team)

    assert_drawable(run)
    assert [card["title"] for card in cards(run)] == ["a", "b", "a"]
    assert run.text == "Final."


async def test_a_graphs_end_nodes_answer_in_declared_order_whichever_finishes_first(path):
    release = asyncio.Event()

    async def wait(_):
        await release.wait()

    def team():
        nodes = agent("plan", "Plan.", **path), agent("slow", [wait, "First."], **path), agent("fast", "Second.")
        return graph(*nodes, edges=[("plan", "slow"), ("plan", "fast")])

    run = drive(team).send("Go")
    await run.until(
        "SUBAGENT_FINISHED", subagentRunId=(await run.until("SUBAGENT_STARTED", name="fast"))["subagentRunId"]
    )
    release.set()

    assert_valid(await run)
    assert_drawable(run)
    assert outline(run) == [("fast", "completed"), ("plan", "completed"), ("slow", "completed")]
    assert run.text == "First.\n\nSecond."


async def test_an_end_node_that_a_condition_skips_has_no_card_and_no_say():
    edges = [("plan", "yes", lambda _: True), ("plan", "no", lambda _: False)]
    run = await run_once(lambda: graph(agent("plan", "Plan."), agent("no", "No."), agent("yes", "Yes."), edges=edges))

    assert ([card["title"] for card in cards(run)], run.text) == (["plan", "yes"], "Yes.")


async def test_parallel_nodes_that_use_one_call_id_keep_their_own_results():
    def node(name, n):
        return agent(name, call("add", a=n, b=n).with_id("call_0"), "Done.", tools=[add])

    run = await run_once(lambda: graph(node("one", 1), node("two", 2)))

    assert_drawable(run)
    assert [card(run, name)["tools"][0]["toolResult"] for name in ("one", "two")] == ["2", "4"]


@pytest.mark.parametrize("build", [lambda node: Swarm([node]), graph], ids=["swarm", "graph"])
async def test_a_teams_next_task_begins_with_the_earlier_turns(build):
    model = ScriptedModel("Teal it is.")
    driver = drive(lambda: build(agent("painter", model=model)))
    await driver.send("Pick a colour")
    run = await driver.send("Darker")

    task = "".join(text for _, text in texts(model.requests[1].messages))
    assert task.index("Pick a colour") < task.index("Teal it is.") < task.index("Darker")
    assert cards(run)[-1]["task"] == "Darker"


@pytest.mark.parametrize("way", [in_sync_tool, in_async_tool, in_iterating_tool])
async def test_teams_nest_in_tools_and_in_each_other(way, path):
    def team():
        writer = agent("writer", call("checker", input="x"), "Written.", tools=[agent("checker", "Checked.")])
        desk = Swarm([agent("scout", hand_to("writer"), "Passed."), writer], id="desk")
        pipeline = graph(desk, agent("editor", "Edited."), edges=[("desk", "editor")])
        return agent("lead", call("work"), "Done.", tools=[as_work(way(pipeline))], **path)

    run = await run_once(team)

    assert_drawable(run)
    paths = ["", "/desk", "/desk/scout", "/desk/writer", "/desk/writer/checker", "/editor"]
    assert outline(run) == [(f"graph{path}", "completed") for path in paths]
    assert [said(card(run, name)) for name in ("graph", "desk", "writer")] == [[], [], ["Written."]]
    assert run.text == "Done."


async def test_a_graph_that_ends_in_a_swarm_answers_with_its_last_node():
    run = await run_once(lambda: graph(Swarm([agent("a", hand_to("b"), "Passed."), agent("b", "Final.")], id="desk")))

    assert run.text == "Final."


async def test_a_graph_that_loops_has_a_card_for_each_visit_and_answers_with_the_last():
    def team():
        again = iter([True])
        edges = [("brief", "writer"), ("writer", "critic"), ("critic", "writer", lambda _: next(again, False))]
        return graph(agent("brief", "Brief."), agent("writer", "Draft."), agent("critic", "Verdict."), edges=edges)

    run = await run_once(team)

    assert_drawable(run)
    assert [card["title"] for card in cards(run)] == ["brief", "writer", "critic", "writer", "critic"]
    assert run.text == "Verdict."


async def test_a_graph_that_ends_in_a_node_of_the_users_own_class_answers_with_its_result():
    class Custom(MultiAgentBase):
        id = "custom"

        async def invoke_async(self, task, invocation_state=None, **kwargs):
            result = await agent("inner", "From inside.").invoke_async("x")
            return MultiAgentResult(status=Status.COMPLETED, results={"custom": NodeResult(result)})

    run = await run_once(lambda: graph(Custom()))

    assert_drawable(run)
    assert (said(card(run, "inner")), run.text) == (["From inside."], "From inside.")


class Forecast(BaseModel):
    celsius: int


async def test_structured_output_is_a_cards_result_and_no_call(path):
    def team():
        weather = agent("weather", call("Forecast", celsius=4), structured_output_model=Forecast)
        return agent("lead", call("weather", input="Oslo"), "Cold.", tools=[weather.as_tool()], **path)

    run = await run_once(team)

    shown = card(run, "weather")
    assert (shown["structuredOutput"], shown["outputSchemaName"], shown["tools"]) == ({"celsius": 4}, "Forecast", [])


async def test_structured_output_asked_for_in_the_call_survives_a_wrong_first_try(path):
    def work():
        weather = agent("weather", call("Forecast", celsius="cold"), call("Forecast", celsius=4))
        return weather("Oslo", structured_output_model=Forecast).structured_output.celsius

    run = await run_once(lambda: agent("lead", call("work"), "Cold.", tools=[as_work(work)], **path))

    assert (card(run, "weather")["structuredOutput"], card(run, "weather")["tools"]) == ({"celsius": 4}, [])
    assert results(run)[-1] == ("work", "4", "success")


async def test_the_entrys_structured_output_is_the_runs_result(path):
    run = await run_once(lambda: agent("lead", call("Forecast", celsius=4), structured_output_model=Forecast, **path))

    assert run.events[-1]["result"] == {"celsius": 4}
    assert run.of_type("TOOL_CALL_START") == []


async def test_a_card_counts_its_own_tokens_and_the_run_counts_the_tree(path):
    inner, aide = ScriptedModel("One two three."), ScriptedModel(call("work"), "Four.")
    lead = ScriptedModel(call("aide", input="x"), "Five six.")

    def team():
        work = as_work(in_sync_tool(agent("inner", model=inner)))
        return agent("lead", model=lead, tools=[agent("aide", model=aide, tools=[work])], **path)

    def spent(*models):
        usages = [request.usage for model in models for request in model.requests]
        return {key: sum(usage[key] for usage in usages) for key in ("inputTokens", "outputTokens", "totalTokens")}

    run = await run_once(team)

    assert (card(run, "inner")["usage"], card(run, "aide")["usage"]) == (spent(inner), spent(aide))
    assert list(run.activity.asdict()["usageByRun"].values()) == [spent(inner, aide, lead)]
    assert [entry["model"] for entry in run.events[-1]["usage"]] == ["scripted"]


@pytest.mark.parametrize("input_tokens", [300, 900], ids=["cache beside the input", "cache inside the input"])
async def test_cached_tokens_are_counted_once(input_tokens):
    usage = {"inputTokens": input_tokens, "outputTokens": 50, "totalTokens": 950, "cacheReadInputTokens": 600}
    chunks = [*reply("Hi."), {"metadata": {"usage": usage, "metrics": {"latencyMs": 1}}}]
    run = await run_once(lambda: graph(agent("node", model=ChunkModel(chunks))))

    assert card(run, "node")["usage"] == {**usage, "inputTokens": 300}
    [total] = run.events[-1]["usage"]
    assert (total["inputTokens"], total["cachedInputTokens"], total["totalTokens"]) == (900, 600, 950)
