"""Trees of agents that pause somewhere. Each takes the call that pauses, and gives it to its `payer`s."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from pydantic import BaseModel
from strands import ToolContext, tool
from strands.multiagent import GraphBuilder, Swarm
from strands.tools.executors import SequentialToolExecutor

from kaboo_agui import create_app, current_run
from kaboo_agui.testing import call
from tests.threads.kit import QUESTION, agent, note, report, texts

SHAPES = {}
PAUSES = {"approval": call("pay", amount=5), "question": QUESTION, "interrupt": call("confirm")}


@dataclass
class Shape:
    build: Any
    answers: int
    """How many of its calls pause."""
    model_calls: dict[str, int]


def shape(answers=1, **model_calls):
    return lambda build: SHAPES.setdefault(build.__name__, Shape(build, answers, model_calls)).build


@tool(context=True)
def confirm(tool_context: ToolContext) -> str:
    """Ask in Strands' own way."""
    answer = tool_context.interrupt("confirm", reason="Sure?")
    note("confirmed", answer)
    return f"confirmed {answer}"


class Receipt(BaseModel):
    text: str


def payer(pause, name="payer", last=report, **options):
    """Finishes one tool before the pause, and one beside it."""
    steps = call("look", what="before"), [call("look", what="beside"), pause], last
    return agent(name, *steps, tools=[confirm], **options)


def over(child, name="lead", **as_tool):
    return agent(name, call(child.name, input="Go"), report, tools=[child.as_tool(**as_tool)])


def through(function, name="lead"):
    """An agent whose one tool is `function`."""
    return agent(name, call("work"), report, tools=[tool(name="work", description="Work.")(function)])


def relay(name):
    return agent(name, lambda messages: " ".join(texts(messages)))


def graph(*edges, id="graph", entries=None, session_manager=None, **nodes):
    builder = GraphBuilder()
    builder.set_graph_id(id)
    builder.set_session_manager(session_manager)
    builder.set_max_node_executions(10)
    for node_id, executor in nodes.items():
        builder.add_node(executor, node_id)
    for edge in edges:
        builder.add_edge(*edge)
    for node_id in entries or ():
        builder.set_entry_point(node_id)
    return builder.build()


def hand_to(name):
    return call("handoff_to_agent", agent_name=name, message="Yours")


def answer_of(team_result, node_id):
    return str(team_result.results[node_id].result)


@shape(payer=3)
def lone_agent(pause):
    return payer(pause)


@shape(payer=3)
def sequential_tools(pause):
    steps = call("look", what="before"), [pause, call("look", what="beside")], report
    return agent("payer", *steps, tools=[confirm], tool_executor=SequentialToolExecutor())


@shape(lead=2, payer=3)
def as_tool(pause):
    return over(payer(pause))


@shape(lead=1, payer=3)
def as_tool_that_answers_for_its_caller(pause):
    return over(payer(pause), delegate=True)


@shape(lead=2, payer=3)
def as_tool_that_keeps_its_context(pause):
    return over(payer(pause), preserve_context=True)


@shape(lead=2, middle=2, payer=3)
def as_tool_in_as_tool(pause):
    return over(over(payer(pause), "middle"))


@shape(2, lead=2, one=3, two=3, idle=1)
def parallel_as_tools(pause):
    children = payer(pause, "one"), payer(pause, "two"), agent("idle", "nothing")
    calls = [call(child.name, input="Go") for child in children]
    return agent("lead", calls, report, tools=[child.as_tool() for child in children])


@shape(2, lead=2, payer=6)
def one_as_tool_called_twice_at_once(pause):
    return agent("lead", [call("payer", input="A"), call("payer", input="B")], report, tools=[payer(pause).as_tool()])


@shape(lead=2, payer=3)
def sync_function(pause):
    return through(lambda: str(payer(pause)("Go")))


@shape(lead=2, payer=3)
def async_function(pause):
    async def work():
        return str(await payer(pause).invoke_async("Go"))

    return through(work)


@shape(lead=2, payer=3)
def streaming_function(pause):
    async def work():
        async for event in payer(pause).stream_async("Go"):
            yield str(event["result"]) if "result" in event else "working"

    return through(work)


@shape(lead=2, payer=3)
def function_that_catches_everything(pause):
    def work():
        with suppress(BaseException):
            return str(payer(pause)("Go"))
        return "made up"

    return through(work)


@shape(lead=2, first=1, payer=3)
def function_with_a_finished_agent(pause):
    return through(lambda: str(payer(pause)(str(agent("first", "plan")("Go")))))


@shape(lead=2, broken=2, payer=3)
def function_with_a_failed_agent(pause):
    def work():
        try:
            return str(agent("broken", call("look", what="once"), ConnectionError("down"))("Go"))
        except Exception:
            return str(payer(pause)("Go"))

    return through(work)


@shape(lead=2, middle=2, inner=2, payer=3)
def functions_and_as_tools_in_turn(pause):
    def work():
        return str(over(through(lambda: str(payer(pause)("Go")), "inner"), "middle")("Go"))

    return through(work)


@shape(3, lead=2, payer=9)
def loop_over_one_agent(pause):
    def work():
        looped = payer(pause)
        return " ".join(str(looped("Again")) for _ in range(3))

    return through(work)


def _gathered(pause, **options):
    async def work():
        children = payer(pause, "one"), agent("slow", "one two three", pace=0.02), payer(pause, "two")
        return " ".join(map(str, await asyncio.gather(*(child.invoke_async("Go") for child in children), **options)))

    return through(work)


@shape(2, lead=2, one=3, two=3, slow=1)
def gather(pause):
    return _gathered(pause)


@shape(2, lead=2, one=3, two=3, slow=1)
def gather_that_returns_exceptions(pause):
    return _gathered(pause, return_exceptions=True)


@shape(2, lead=2, payer=6, slow=1)
def task_group(pause):
    async def work():
        async with asyncio.TaskGroup() as group:
            children = payer(pause), agent("slow", "one two three", pace=0.02), payer(pause)
            tasks = [group.create_task(child.invoke_async("Go")) for child in children]
        return " ".join(str(task.result()) for task in tasks)

    return through(work)


@shape(3, lead=2, payer=9)
def thread_pool(pause):
    def work():
        with ThreadPoolExecutor(2) as pool:
            return " ".join(pool.map(lambda task: str(payer(pause)(task)), "ABC"))

    return through(work)


def _receipt(messages):
    return call("Receipt", text=report(messages))


@shape(lead=2, first=1, payer=3)
def structured_output_in_a_function(pause):
    def work():
        plan = agent("first", call("Receipt", text="plan"))("Go", structured_output_model=Receipt).structured_output
        return payer(pause, last=_receipt)(plan.text, structured_output_model=Receipt).structured_output.text

    return through(work)


@shape(first=1, payer=3)
def structured_output_in_a_graph(pause):
    def last(messages):
        assert '"text":"plan"' in "".join(texts(messages[:1]))
        return _receipt(messages)

    first = agent("first", call("Receipt", text="plan"), structured_output_model=Receipt)
    return graph(("first", "payer"), first=first, payer=payer(pause, last=last, structured_output_model=Receipt))


@shape(first=2, payer=3)
def swarm(pause):
    return Swarm([agent("first", hand_to("payer"), "Handed on."), payer(pause)])


@shape(2, payer=5, other=2)
def swarm_that_comes_back(pause):
    def second(messages):
        return report(messages) if "other:" in texts(messages)[0] or "Yours" in texts(messages)[0] else hand_to("other")

    looped = agent("payer", pause.with_id("call_0"), second, "Handed on.", tools=[confirm])
    return Swarm([looped, agent("other", hand_to("payer"), "Handed back.")])


@shape(payer=2, last=1)
def swarm_that_hands_off_beside_the_pause(pause):
    def last(messages):
        assert "Yours" in texts(messages)[0]
        return reports[-1]

    def remember(messages):
        reports.append(report(messages))
        return "Handed on."

    reports = []
    return Swarm([agent("payer", [hand_to("last"), pause], remember, tools=[confirm]), agent("last", last)])


@shape(first=1, payer=3, last=1)
def graph_in_a_line(pause):
    nodes = {"first": agent("first", "plan"), "payer": payer(pause), "last": relay("last")}
    return graph(("first", "payer"), ("payer", "last"), **nodes)


@shape(2, one=3, two=3, idle=1, last=1)
def parallel_graph_nodes_with_one_call_id(pause):
    nodes = {name: payer(pause.with_id("call_0"), name) for name in ("one", "two")} | {"idle": agent("idle", "nothing")}
    return graph(*((name, "last") for name in nodes), **nodes, last=relay("last"))


@shape(payer=3, quick=1, after=1, last=1)
def graph_with_a_branch_that_is_ahead(pause):
    def both_done(state):
        return {"payer", "after"} <= {node.node_id for node in state.completed_nodes}

    nodes = {"payer": payer(pause), "quick": agent("quick", "plan"), "after": relay("after"), "last": relay("last")}
    return graph(("quick", "after"), ("after", "last", both_done), ("payer", "last", both_done), **nodes)


@shape(2, payer=6, judge=2)
def graph_that_loops(pause):
    def again(state):
        return sum(node.node_id == "judge" for node in state.execution_order) < 2

    nodes = {"payer": payer(pause), "judge": relay("judge")}
    return graph(("payer", "judge"), ("judge", "payer", again), entries=["payer"], **nodes)


@shape(first=1, payer=3, last=1)
def graph_in_a_graph(pause):
    inner = graph(("first", "payer"), id="inner", first=agent("first", "plan"), payer=payer(pause))
    return graph(("inner", "last"), inner=inner, last=relay("last"))


@shape(first=2, payer=3, last=1)
def swarm_in_a_graph(pause):
    return graph(("inner", "last"), inner=swarm(pause), last=relay("last"))


@shape(lead=2, payer=3)
def as_tool_in_a_graph_node(pause):
    return graph(lead=as_tool(pause))


@shape(lead=2, payer=3)
def function_in_a_swarm_node(pause):
    return Swarm([sync_function(pause)])


@shape(2, one=3, two=3, last=1)
def two_graphs_in_a_graph(pause):
    nodes = {name: graph(id=name, node=payer(pause.with_id("call_0"), name)) for name in ("one", "two")}
    return graph(("one", "last"), ("two", "last"), **nodes, last=relay("last"))


@shape(2, lead=2, payer=6)
def one_function_called_twice_under_one_id(pause):
    inner = tool(name="work", description="Work.")(lambda: str(payer(pause.with_id("call_0"))("Go")))
    return agent("lead", [call("work").with_id("call_0")] * 2, report, tools=[inner])


@shape(lead=2, first=2, payer=3)
def swarm_in_a_function(pause):
    return through(lambda: answer_of(swarm(pause)("Go"), "payer"))


@shape(lead=2, first=1, payer=3, last=1)
def graph_in_a_function(pause):
    async def work():
        return answer_of(await graph_in_a_line(pause).invoke_async("Go"), "last")

    return through(work)


@shape(lead=2, planner=1, swarmer=1, payer=3)
def finished_teams_in_a_function(pause):
    def work():
        plan = answer_of(graph(planner=agent("planner", "plan"))("Go"), "planner")
        return str(payer(pause)(answer_of(Swarm([agent("swarmer", "detail")])(plan), "swarmer")))

    return through(work)


@shape(2, payer=2)
def two_calls_with_one_id(pause):
    return agent("payer", [pause.with_id("call_0")] * 2, report, tools=[confirm])


@shape(2, payer=3)
def one_call_id_in_two_replies(pause):
    return agent("payer", pause.with_id("call_0"), pause.with_id("call_0"), report, tools=[confirm])


def _factory(name):
    return SHAPES[name].build(PAUSES[current_run().forwarded_props.get("pause", "approval")])


def app_on(store):
    return create_app({name: partial(_factory, name) for name in SHAPES}, store=store, approve=["pay"], debug=True)


app = app_on(None)
