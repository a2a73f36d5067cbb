"""Interrupts that the user's tools and hooks raise through Strands."""

import pytest
from strands import ToolContext, tool
from strands.hooks import BeforeModelCallEvent, BeforeNodeCallEvent, BeforeToolCallEvent, BeforeToolsEvent
from strands.multiagent import Swarm

from kaboo_agui.testing import call
from tests.pauses.shapes import confirm, graph, over, through
from tests.threads.kit import (
    APPROVED,
    agent,
    answers,
    assert_replays,
    by_prompt,
    model_calls,
    note,
    notes,
    outcome,
    report,
    shown,
    tab_on,
)


def asking(*names, reason="Sure?"):
    @tool(context=True)
    def ask(tool_context: ToolContext) -> str:
        """Ask."""
        note("entered")
        note("answers", [tool_context.interrupt(name, reason=reason) for name in names or ["ask"]])
        return "answered"

    return lambda: over(agent("asker", call("ask"), report, tools=[ask]))


async def test_a_reason_with_a_type_becomes_the_metadata():
    reason = {"type": "form", "questions": [{"question": "Which?", "options": ["a", "b"]}]}

    run = await tab_on(asking(reason=reason)).send("Go")

    assert run.interrupts[0]["metadata"] == reason


@pytest.mark.parametrize(("reason", "said"), [("Sure?", "Sure?"), ({"paths": ["a.txt"]}, "a.txt"), (None, "ask")])
async def test_any_other_reason_is_shown_as_an_approval(reason, said):
    metadata = (await tab_on(asking(reason=reason)).send("Go")).interrupts[0]["metadata"]

    assert metadata["type"] == "approval"
    assert said in metadata["message"]


@pytest.mark.parametrize("payload", [APPROVED, {"a": [1, None]}, [], "", "no", 0, 2**70, 1.5, False, True], ids=repr)
async def test_any_json_reaches_the_tool_unchanged(payload):
    tab = tab_on(asking("first", "second"))
    await tab.send("Go")
    await tab.resume(payload)  # This one is stored with the second pause.

    run = await tab.resume(payload)

    assert (run.text, repr(notes(tab, "answers"))) == ("answered", repr([[payload, payload]]))


@pytest.mark.parametrize(("payload", "result"), [({"status": "cancelled"}, "Declined:"), (None, "Skipped:")])
async def test_deny_and_dismiss_do_not_enter_the_tool_again(payload, result):
    tab = tab_on(asking())
    paused = await tab.send("Go")

    run = await tab.run(resume=answers(paused, payload))

    assert shown(run)[0].startswith(result)
    assert len(notes(tab, "entered")) == 1
    await assert_replays(tab, paused, run)


async def test_an_answer_of_null_is_a_refusal():
    tab = tab_on(asking())
    await tab.send("Go")

    run = await tab.resume(None)

    assert (run.text[:9], len(notes(tab, "entered"))) == ("Declined:", 1)


async def test_an_interrupt_may_have_any_name():
    tab = tab_on(asking("kaboo-confirm:1"))
    await tab.send("Go")

    await tab.resume("yes")

    assert notes(tab, "answers") == [["yes"]]


async def test_a_gated_tool_that_interrupts_is_not_entered_twice():
    tab = tab_on(asking(), approve=["ask"])
    await tab.send("Go")

    run = await tab.approve()

    assert (run.text[:9], len(notes(tab, "entered"))) == ("Declined:", 1)


async def test_a_function_can_ask_and_then_wait_on_a_paused_agent():
    @tool(context=True)
    def work(tool_context: ToolContext) -> str:
        """Work."""
        city = tool_context.interrupt("city", reason="Where?")
        paid = str(agent("payer", call("pay", amount=5), report)(city)).strip()
        return f"{city}, {paid}, {tool_context.interrupt('receipt', reason='Receipt?')}"

    tab = tab_on(lambda: agent("lead", call("work"), report, tools=[work]))

    runs = [await tab.send("Go"), await tab.resume("Oslo"), await tab.approve(), await tab.resume("yes")]

    assert (runs[-1].text, notes(tab, "pay"), model_calls(tab)) == ("Oslo, paid 5, yes", [5], {"lead": 2, "payer": 2})
    await assert_replays(tab, *runs)


def hooked(event_type, name="lead"):
    hooked_agent = agent(name, *by_prompt(Go=[call("look"), report]))
    hooked_agent.add_hook(lambda event: note("answer", event.interrupt("check", reason="Sure?")), event_type)
    return hooked_agent


@pytest.mark.parametrize("event_type", [BeforeToolCallEvent, BeforeToolsEvent, BeforeModelCallEvent])
@pytest.mark.parametrize("inside", [lambda child: over(child), lambda child: through(lambda: str(child("Go")))])
async def test_a_hooks_interrupt_gets_its_answer(event_type, inside):
    tab = tab_on(lambda: inside(hooked(event_type, "child")))
    runs = [await tab.send("Go")]
    assert notes(tab, "look") == []

    while runs[-1].interrupts:
        runs.append(await tab.resume("yes"))

    assert (runs[-1].text, set(notes(tab, "answer"))) == ("saw around", {"yes"})
    assert model_calls(tab) == {"lead": 2, "child": 2}
    await assert_replays(tab, *runs)


@pytest.mark.parametrize("event_type", [BeforeToolCallEvent, BeforeToolsEvent])
async def test_denying_a_hooks_interrupt_holds_the_call_back_whatever_the_hook_does(event_type):
    tab = tab_on(lambda: hooked(event_type))
    await tab.send("Go")

    run = await tab.deny()

    assert (run.text[:9], notes(tab, "look")) == ("Declined:", [])
    await assert_replays(tab, run)


@pytest.mark.parametrize("event_type", [BeforeToolCallEvent, BeforeToolsEvent, BeforeModelCallEvent])
async def test_a_new_message_closes_a_hooks_interrupt(event_type):
    tab = tab_on(lambda: hooked(event_type))
    await tab.send("Go")

    run = await tab.send("hello")
    run = await tab.resume("yes") if run.interrupts else run

    assert (run.text, notes(tab, "look")) == ("re: hello", [])
    await assert_replays(tab, run)


async def test_a_hook_and_the_gate_each_ask_once():
    def check(event: BeforeToolCallEvent):
        event.interrupt("check", reason="Sure?")

    tab = tab_on(lambda: agent("lead", call("pay", amount=5), report, hooks=[check]))

    runs = [await tab.send("Go"), await tab.resume("yes"), await tab.approve()]

    assert [pause["message"] for run in runs for pause in run.interrupts] == ["Sure?", "Allow pay?"]
    assert runs[-1].text == "paid 5"


def guarded(team):
    def check(event: BeforeNodeCallEvent):
        if event.node_id == "second" and not event.interrupt("node", reason="Go on?"):
            event.cancel_node = "not allowed"

    team.hooks.add_callback(BeforeNodeCallEvent, check)
    return team


def guarded_graph():
    return guarded(graph(("first", "second"), first=agent("first", "plan"), second=agent("second", "done")))


def guarded_swarm():
    first = agent("first", call("handoff_to_agent", agent_name="second", message="Yours"), "Handed on.")
    return guarded(Swarm([first, agent("second", "done")]))


@pytest.mark.parametrize("factory", [guarded_graph, guarded_swarm, lambda: graph(id="outer", inner=guarded_graph())])
@pytest.mark.parametrize("allowed", [True, False])
async def test_a_hook_can_pause_before_a_node(factory, allowed):
    tab = tab_on(factory)
    paused = await tab.send("Go")
    before = model_calls(tab)

    run = await (tab.approve() if allowed else tab.deny())

    assert outcome(paused) == "interrupt"
    assert model_calls(tab) == before | ({"second": 1} if allowed else {})
    await assert_replays(tab, paused, run)


async def test_an_interrupt_and_an_approval_can_share_a_pause():
    tab = tab_on(lambda: agent("lead", [call("confirm"), call("pay", amount=5)], report, tools=[confirm]))
    paused = await tab.send("Go")

    payloads = [APPROVED if "tool_input" in pause["metadata"] else "yes" for pause in paused.interrupts]
    run = await tab.run(resume=answers(paused, *payloads))

    assert run.text == "confirmed yes + paid 5"
