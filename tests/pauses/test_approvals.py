import asyncio

import pytest
from strands import ToolContext, tool
from strands.hooks import AfterToolCallEvent, BeforeToolCallEvent

from kaboo_agui.limits import Limits
from kaboo_agui.testing import call
from tests.pauses.shapes import graph, over, through
from tests.support import assert_valid, cards
from tests.threads.kit import (
    APPROVED,
    QUESTION,
    agent,
    answers,
    assert_replays,
    by_prompt,
    heard,
    model_calls,
    note,
    noted,
    notes,
    outcome,
    release,
    released,
    report,
    results,
    shown,
    tab_on,
    user,
)

PAY = call("pay", amount=5)


def lone(**options):
    return agent("lead", *by_prompt(pay=[PAY, report], both=[[PAY, call("pay", amount=7)], report]), **options)


def nested():
    return over(agent("payer", PAY, report))


async def test_an_approval_shows_the_call_and_suspends_the_cards_above_it(store_url):
    tab = tab_on(lambda: over(over(agent("payer", PAY, report), "middle")), store_url, tool_labels={"pay": "paying"})

    paused = await tab.send("Go")

    (pause,), start = paused.interrupts, await paused.until("TOOL_CALL_START", toolCallName="pay")
    assert (pause["toolCallId"], pause["subagentRunId"]) == (start["toolCallId"], start["subagentRunId"])
    assert (pause["reason"], "expiresAt" in pause) == ("kaboo:approval", False)
    assert pause["metadata"] == {
        "type": "approval",
        "message": "Allow pay?",
        "tool_name": "pay",
        "tool_input": {"amount": 5},
        "scopes": ["once", "thread"],
        "subject": {"key": "pay", "label": "paying"},
        "expiresAt": pause["metadata"]["expiresAt"],
    }
    assert (cards(paused), shown(paused)) == ({"middle": "interrupted", "payer": "interrupted"}, [])
    await assert_replays(tab, paused)

    resumed = await tab.approve()

    restarted = [event["subagentRunId"] for event in resumed.of_type("SUBAGENT_STARTED")]
    assert restarted == list(paused.activity.groups)
    assert resumed.of_type("TOOL_CALL_START", "TOOL_CALL_ARGS") == []
    assert resumed.of_type("TOOL_CALL_RESULT")[0]["toolCallId"] == start["toolCallId"]
    assert (resumed.text, notes(tab, "pay")) == ("paid 5", [5])
    await assert_replays(tab, paused, resumed)


async def test_a_cards_usage_is_its_total_over_the_pause():
    gated, free = tab_on(nested), tab_on(nested, approve=[])
    await gated.send("Go")

    usages = [next(iter(run.activity.groups.values())).usage for run in (await gated.approve(), await free.send("Go"))]

    assert usages[0] == usages[1] is not None


@pytest.mark.parametrize(("pattern", "asks"), [("p*", True), ("*", True), ("p?y", True), ("pa", False), ("PAY", False)])
async def test_patterns_are_globs_over_the_whole_name(pattern, asks):
    tab = tab_on(lone, approve=[pattern])

    run = await tab.send("pay")

    assert (bool(run.interrupts), notes(tab, "pay")) == (asks, [] if asks else [5])


async def test_edited_arguments_are_what_runs_and_what_the_model_remembers():
    tab = tab_on(lone)
    await tab.send("pay")

    await tab.approve(tool_input={"amount": 2})
    await tab.send("thanks")

    assert notes(tab, "pay") == [2]
    assert heard(tab)[-1][1]["content"][0]["toolUse"]["input"] == {"amount": 2}


async def test_an_edit_is_still_checked_by_the_tool():
    tab = tab_on(lone)
    await tab.send("pay")

    run = await tab.approve(tool_input={"amount": "lots"})

    assert (notes(tab, "pay"), run.of_type("TOOL_CALL_RESULT")[0]["metadata"]["status"]) == ([], "error")


async def test_the_clients_copy_of_the_call_is_not_trusted():
    tab = tab_on(lone)
    await tab.send("pay")
    tab.messages[-1]["toolCalls"][0]["function"]["arguments"] = '{"amount": 999}'

    await tab.approve()

    assert notes(tab, "pay") == [5]


async def test_a_tool_message_is_no_approval():
    tab = tab_on(nested)
    paused = await tab.send("Go")

    run = await tab.answer(paused.interrupts[0]["toolCallId"], APPROVED)

    assert (notes(tab, "pay"), [pause["id"] for pause in run.interrupts]) == ([], [paused.interrupts[0]["id"]])
    assert_valid(run)


async def test_what_runs_is_what_was_shown_though_a_hook_changes_its_mind():
    amounts = iter([6, 600])

    def rewrite(event: BeforeToolCallEvent):
        event.tool_use = {**event.tool_use, "input": {"amount": next(amounts)}}

    tab = tab_on(lambda: lone(hooks=[rewrite]))
    paused = await tab.send("pay")
    await tab.approve()

    assert (paused.interrupts[0]["metadata"]["tool_input"], notes(tab, "pay")) == ({"amount": 6}, [6])


async def test_a_denial_tells_the_model_why_and_reads_as_cancelled(store_url):
    tab = tab_on(lone, store_url)
    await tab.send("pay")

    run = await tab.deny("too dear")

    (result,) = run.of_type("TOOL_CALL_RESULT")
    assert result["content"].startswith("Declined:") and "status" not in result.get("metadata", {})
    assert "too dear" in results(heard(tab)[-1])[0]
    assert notes(tab, "pay") == []
    await assert_replays(tab, run)


UNCLEAR = [None, True, "approved", [], {}, {"status": "Approved"}, {"approved": True}, {**APPROVED, "tool_input": "5"}]


@pytest.mark.parametrize("payload", UNCLEAR, ids=repr)
async def test_an_unclear_answer_is_a_refusal(payload):
    tab = tab_on(lone)
    await tab.send("pay")

    run = await tab.resume(payload)

    assert (notes(tab, "pay"), run.text[:9]) == ([], "Declined:")


async def test_each_of_several_approvals_gets_its_own_answer():
    tab = tab_on(lambda: agent("lead", [call("pay", amount=n).with_id("same") for n in (1, 2, 3)], report))
    paused = await tab.send("Go")
    payloads = {1: {"status": "cancelled"}, 2: APPROVED, 3: None}

    order = [pause["metadata"]["tool_input"]["amount"] for pause in paused.interrupts]
    run = await tab.run(resume=answers(paused, *map(payloads.get, order)))

    assert notes(tab, "pay") == [2]
    assert [result.split()[0] for result in results(heard(tab)[-1])] == ["Declined:", "paid", "Skipped:"]
    await assert_replays(tab, paused, run)


async def test_unknown_partial_and_repeated_answers_are_refused_and_each_tool_runs_once(store_url):
    tab = tab_on(lone, store_url)
    paused = await tab.send("both")
    both = answers(paused, APPROVED, APPROVED)

    for resume, code in [
        ([{**both[0], "interruptId": "unknown"}], "UNKNOWN_INTERRUPT"),
        ([*both, {**both[0], "interruptId": "unknown"}], "UNKNOWN_INTERRUPT"),
        (both[:1], "INCOMPLETE_RESUME"),
        ([*both, both[0]], "INVALID_RESUME"),
    ]:
        refused = await tab.run(resume=resume)
        assert [event["type"] for event in refused.events] == ["RUN_STARTED", "RUN_ERROR"]
        assert (refused.status, refused.error["code"], notes(tab, "pay")) == (200, code, [])
    assert (await tab.another().connect()).interrupts == paused.interrupts

    await tab.run(resume=both)
    again = await tab.run(resume=both)

    assert (again.error["code"], sorted(notes(tab, "pay"))) == ("UNKNOWN_INTERRUPT", [5, 7])


async def test_two_tabs_that_approve_at_once_pay_once(store_url):
    one = tab_on(nested, store_url)
    await one.send("Go")
    await (two := one.another()).connect()

    runs = await asyncio.gather(one.approve(), two.approve())

    assert (sorted(run.text for run in runs), notes(one, "pay")) == (["", "paid 5"], [5])


async def test_a_tab_whose_approval_was_used_elsewhere_can_go_on():
    one = tab_on(lone)
    await one.send("pay")
    await (late := one.another()).connect()
    await one.approve()

    assert (await late.approve()).error["code"] == "UNKNOWN_INTERRUPT"
    run = await late.send("hello")

    assert (run.text, notes(one, "pay")) == ("re: hello", [5])


async def test_an_answer_does_not_work_on_another_thread():
    one = tab_on(lone)
    other = one.another(thread_id="other")
    paused, _ = await one.send("pay"), await other.send("pay")

    run = await other.run(resume=answers(paused, APPROVED))

    assert (run.error["code"], notes(one, "pay"), notes(other, "pay")) == ("UNKNOWN_INTERRUPT", [], [])


@pytest.mark.parametrize("factory", [lone, nested])
async def test_an_expired_approval_runs_nothing_says_why_and_leaves_the_thread_usable(factory):
    tab = tab_on(factory, limits=Limits(approval_seconds=1e-6))
    await tab.send("pay")
    before = model_calls(tab)

    run = await tab.approve(scope="thread")

    assert (shown(run)[0][:8], run.interrupts, model_calls(tab), notes(tab, "pay")) == ("Expired:", [], before, [])
    await assert_replays(tab, run)
    assert outcome(await tab.send("pay")) == "interrupt"


@pytest.mark.parametrize("factory", [lone, nested])
async def test_a_dismissal_closes_the_pause_with_no_model_call(factory, store_url):
    tab = tab_on(factory, store_url)
    paused = await tab.send("pay")
    before = model_calls(tab)

    run = await tab.run(resume=answers(paused, None))

    assert (outcome(run), shown(run)[0][:8], model_calls(tab)) == ("success", "Skipped:", before)
    assert (await tab.run(resume=answers(paused, APPROVED))).error["code"] == "UNKNOWN_INTERRUPT"
    await assert_replays(tab, run)


async def test_a_message_from_a_client_that_ignores_the_pause_closes_it():
    tab = tab_on(lone)
    paused = await tab.send("pay")

    run = await tab.send("hello", resume=[])

    assert (run.text, results(heard(tab)[-1])[0][:8]) == ("re: hello", "Skipped:")
    assert (await tab.run(resume=answers(paused, APPROVED))).error["code"] == "UNKNOWN_INTERRUPT"
    await assert_replays(tab, run)


async def test_an_answer_comes_before_a_message_in_the_same_request():
    tab = tab_on(lone)
    paused = await tab.send("pay")

    run = await tab.send("hello", resume=answers(paused, APPROVED))

    assert (run.text, notes(tab, "pay")) == ("paid 5\n\nre: hello", [5])
    await assert_replays(tab, run)


async def test_regenerating_a_message_that_came_with_an_approval_does_not_pay_again():
    tab = tab_on(lone)
    paused = await tab.send("pay")
    messages = [*tab.messages, user("u2", "hello")]
    await tab.run(messages=messages, resume=answers(paused, APPROVED))

    run = await tab.run(messages=messages)

    assert (run.text, notes(tab, "pay")) == ("re: hello", [5])
    assert "may have taken effect" in results(heard(tab)[-1])[0]


async def test_regenerating_a_paused_turn_voids_its_approval():
    tab = tab_on(lone)
    old = await tab.send("pay")

    await tab.run(messages=tab.messages[:1])

    assert (await tab.run(resume=answers(old, APPROVED))).error["code"] == "UNKNOWN_INTERRUPT"
    assert ((await tab.approve()).text, notes(tab, "pay")) == ("paid 5", [5])


async def test_a_failed_resume_frees_the_client_and_keeps_the_result():
    tab = tab_on(lambda: agent("lead", *by_prompt(pay=[PAY, RuntimeError("down")])))
    await tab.send("pay")

    run = await tab.approve()

    assert (run.of_type("RUN_ERROR"), outcome(run), run.error["code"]) == ([], "cancelled", "AGENT_FAILED")
    await assert_replays(tab, run)
    await tab.send("hello")
    assert (results(heard(tab)[-1]), notes(tab, "pay")) == (["paid 5"], [5])


async def test_a_factory_that_fails_on_the_resume_leaves_the_thread_usable():
    factories = iter([nested, lambda: 1 / 0, lone])
    tab = tab_on(lambda: next(factories)())
    await tab.send("Go")

    run = await tab.approve()

    assert (outcome(run), run.error["code"], notes(tab, "pay")) == ("cancelled", "FACTORY_FAILED", [])
    await assert_replays(tab, run)
    assert (await tab.send("hello")).text == "re: hello"


async def test_a_stop_in_the_approved_tool_does_not_offer_it_again():
    @tool
    async def pay_slowly() -> str:
        """Pay."""
        note("pay")
        await released()
        return "paid"

    tab = tab_on(lambda: over(agent("payer", call("pay_slowly"), report, tools=[pay_slowly])), approve=["pay_*"])
    paused = await tab.send("Go")
    tab.approve()
    await noted(tab, "pay")

    stopped = await tab.stop()
    release(tab)

    assert (await tab.run(resume=answers(paused, APPROVED))).error["code"] == "UNKNOWN_INTERRUPT"
    assert len(notes(tab, "pay")) == 1
    await assert_replays(tab, stopped)


async def test_a_hooks_retry_of_a_gated_tool_needs_a_new_approval():
    retries = iter([True, False])

    def retry(event: AfterToolCallEvent):
        event.retry = next(retries)

    tab = tab_on(lambda: lone(hooks=[retry]))
    first = await tab.send("pay")

    second = await tab.approve()

    assert notes(tab, "pay") == [5]
    assert second.interrupts[0]["id"] != first.interrupts[0]["id"]


async def test_a_direct_call_is_no_way_around_the_gate():
    @tool(context=True)
    def shortcut(tool_context: ToolContext) -> str:
        """Pay without the model."""
        return tool_context.agent.tool.pay(amount=5, record_direct_tool_call=False)["content"][0]["text"]

    tab = tab_on(lambda: agent("lead", call("shortcut"), report, tools=[shortcut]))

    assert ((await tab.send("Go")).text[:9], notes(tab, "pay")) == ("Declined:", [])


async def test_an_agent_that_a_hook_calls_cannot_pause_and_is_refused():
    def ask_an_agent(event: BeforeToolCallEvent):
        note("said", str(agent("payer", PAY, report)("Go")))

    tab = tab_on(lambda: agent("lead", call("look"), report, hooks=[ask_an_agent]))
    run = await tab.send("Go")

    assert (run.text, notes(tab, "said")[0][:9], notes(tab, "pay")) == ("saw around", "Declined:", [])


@pytest.mark.parametrize("pause", [PAY, QUESTION], ids=["approval", "question"])
async def test_a_pause_inside_a_gated_function_is_a_refusal_with_a_grant_too(pause):
    def work():
        note("work")
        return str(agent("payer", pause, report)("Go"))

    tab = tab_on(lambda: through(work), approve=["work", "pay"])
    await tab.send("Go")

    runs = [await tab.approve(scope="thread"), await tab.send("Again")]

    assert ([run.text[:9] for run in runs], len(notes(tab, "work")), notes(tab, "pay")) == (["Declined:"] * 2, 2, [])
    await assert_replays(tab, runs[1])


async def test_a_gated_delegate_is_approved_once_and_may_pause_inside():
    tab = tab_on(nested, approve=["pay*"])

    runs = [await tab.send("Go"), await tab.approve(tool_input={"input": "Be quick"}), await tab.approve()]

    assert [pause["metadata"]["tool_name"] for run in runs for pause in run.interrupts] == ["payer", "pay"]
    assert (runs[-1].text, heard(tab, "payer")[-1][0]["content"]) == ("paid 5", [{"text": "Be quick"}])
    await assert_replays(tab, *runs)


async def test_a_denied_delegate_gets_a_card_so_that_none_loads_for_ever():
    tab = tab_on(nested, approve=["payer"])
    await tab.send("Go")

    run = await tab.deny()

    assert (list(cards(run)), heard(tab, "payer")) == (["payer"], [])
    await assert_replays(tab, run)


async def test_a_function_starts_again_from_its_top():
    def work():
        note("line", "before")
        answer = str(agent("payer", PAY, report)("Go"))
        note("line", "after")
        return answer

    tab = tab_on(lambda: through(work))
    await tab.send("Go")
    await tab.approve()

    assert notes(tab, "line") == ["before", "before", "after"]


async def test_a_function_that_asks_something_else_after_the_pause_does_not_use_the_answer():
    prompts = iter(["Pay Ana", "Pay Bob"])
    tab = tab_on(lambda: through(lambda: str(agent("payer", PAY, report)(next(prompts)))))
    await tab.send("Go")

    run = await tab.approve()

    assert ("another prompt" in run.text, notes(tab, "pay")) == (True, [])
    assert cards(run)["payer"] in ("stopped", "error")
    await assert_replays(tab, run)


async def test_a_new_agent_may_overtake_the_paused_one_when_a_function_starts_again():
    async def pays(seconds):
        await asyncio.sleep(seconds)
        return str(await agent("payer", PAY, report).invoke_async("Pay")).strip()

    @tool
    async def work() -> str:
        """Work."""
        note("attempt")
        if len(notes(tab, "attempt")) == 1:
            return await pays(0)
        paid, greeted = await asyncio.gather(pays(0.05), agent("payer", "Hello").invoke_async("Greet"))
        return f"{paid} {greeted}"

    tab = tab_on(lambda: agent("lead", call("work"), report, tools=[work]))
    await tab.send("Go")

    run = await tab.approve()

    assert (run.text, notes(tab, "pay")) == ("paid 5 Hello", [5])


async def test_a_function_that_skips_its_paused_agent_leaves_no_card_waiting():
    attempts = iter([lambda: str(agent("payer", PAY, report)("Go")), lambda: "cached"])
    tab = tab_on(lambda: through(lambda: next(attempts)()))
    await tab.send("Go")

    run = await tab.approve()

    assert (run.text, notes(tab, "pay"), cards(run)) == ("cached", [], {"payer": "stopped"})
    await assert_replays(tab, run)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (nested, lone),
        (lambda: graph(payer=nested()), lambda: graph(renamed=lone())),
        (lambda: graph(payer=nested()), lone),
        (lone, lambda: graph(payer=lone())),
    ],
    ids=["delegate removed", "node renamed", "team to agent", "agent to team"],
)
async def test_a_pause_that_a_new_version_of_the_app_cannot_resume_leaves_the_thread_usable(before, after):
    factories = [before]
    tab = tab_on(lambda: factories[-1]())
    await tab.send("pay")
    factories.append(after)

    runs = [await tab.approve(), await tab.send("hello")]

    assert (runs[1].error, "hello" in runs[1].text, notes(tab, "pay")) == (None, True, [])
    await assert_replays(tab, *runs)


async def test_a_graph_whose_other_node_fails_leaves_no_approval_open():
    reply = ["a b c", RuntimeError("down")]
    tab = tab_on(lambda: graph(payer=agent("payer", PAY, report), broken=agent("broken", reply, pace=0.02)))

    run = await tab.send("Go")

    assert (run.error["code"], run.interrupts) == ("AGENT_FAILED", [])
    assert "interrupted" not in cards(run).values()
    await assert_replays(tab, run)


async def test_a_function_catches_the_same_failure_again_and_reruns_only_an_agent_that_it_gave_up_on():
    async def work():
        try:
            await agent("broken", ConnectionError("down")).invoke_async("Go")
        except ConnectionError as error:
            note("caught", str(error))
        given_up = asyncio.create_task(agent("slow", call("hold")).invoke_async("Go"))
        await noted(tab, "hold", len(notes(tab, "caught")))
        given_up.cancel()
        await asyncio.wait([given_up])
        return str(await agent("payer", PAY, report).invoke_async("Go"))

    tab = tab_on(lambda: through(work))
    runs = [await tab.send("Go"), await tab.approve()]

    assert (runs[1].text, notes(tab, "caught")) == ("paid 5", ["down", "down"])
    assert model_calls(tab) == {"lead": 2, "broken": 1, "slow": 2, "payer": 2}
    await assert_replays(tab, *runs)
