import asyncio
import json

import pytest

from kaboo_agui.testing import call
from tests.pauses.shapes import over
from tests.support import ASK_USER, assert_valid, cards
from tests.threads.kit import (
    QUESTION,
    agent,
    assert_replays,
    by_prompt,
    heard,
    model_calls,
    notes,
    outcome,
    report,
    results,
    shown,
    tab_on,
    texts,
    user,
)

PAINT = {"name": "paint", "description": "Paint.", "parameters": {"properties": {"colour": {"type": "string"}}}}
SCRIPTS = {
    "ask": [QUESTION, report],
    "three": [[call("ask_user", questions=[{"question": word}]) for word in "ABC"], report],
    "beside": [[QUESTION, call("look")], report],
    "gated": [[QUESTION, call("pay", amount=5)], report],
    "wrong": [call("ask_user", questions="Which?"), report],
}


def lone():
    return agent("lead", *by_prompt(**SCRIPTS))


def nested():
    lead = by_prompt(**{word: [call("asker", input=word), report] for word in SCRIPTS})
    return agent("lead", *lead, tools=[agent("asker", *by_prompt(**SCRIPTS)).as_tool()])


at_any_depth = pytest.mark.parametrize("factory", [lone, nested])


def answer(pending, content, **fields):
    return {"id": f"to-{pending['id']}", "role": "tool", "toolCallId": pending["id"], "content": content, **fields}


async def test_a_delegates_question_ends_the_run_and_its_answer_is_echoed_in_the_card(store_url):
    tab = tab_on(nested, store_url)

    paused = await tab.send("ask")

    (pending,) = paused.pending_calls
    assert json.loads(pending["function"]["arguments"]) == {"questions": [{"question": "Which city?"}]}
    assert (outcome(paused), shown(paused), cards(paused)) == ("success", [], {"asker": "interrupted"})
    assert model_calls(tab) == {"lead": 1, "asker": 1}
    await assert_replays(tab, paused)

    run = await tab.answer(pending, {"Which city?": "Oslo"})

    echo = run.of_type("TOOL_CALL_RESULT")[0]
    assert (echo["toolCallId"], echo["subagentRunId"]) == (pending["id"], *paused.activity.groups)
    assert echo["content"] == run.text == '{"Which city?": "Oslo"}'
    await assert_replays(tab, paused, run)


@at_any_depth
async def test_three_calls_in_a_turn_all_reach_the_client_with_no_made_up_result(factory):
    tab = tab_on(factory)
    paused = await tab.send("three")
    assert (len(paused.pending_calls), shown(paused)) == (3, [])

    replies = [answer(each, each["function"]["arguments"][-5:-3].strip('"')) for each in reversed(paused.pending_calls)]
    run = await tab.run(messages=[*tab.messages, *replies])

    assert run.text == "A + B + C"
    assert results(heard(tab, "asker" if factory is nested else "lead")[-1]) == ["A", "B", "C"]


@at_any_depth
async def test_no_model_is_called_until_every_call_is_answered(factory):
    tab = tab_on(factory)
    paused = await tab.send("three")
    before = model_calls(tab)

    run = await tab.answer(paused.pending_calls[1], "B")

    assert (run.pending_calls, model_calls(tab)) == (paused.pending_calls[::2], before)
    assert run.of_type("TOOL_CALL_START") == []
    await assert_replays(tab, paused, run)


@at_any_depth
async def test_a_backend_result_beside_a_frontend_call_is_sent_and_kept(factory):
    tab = tab_on(factory)
    paused = tab.send("beside")

    await paused.until("RUN_FINISHED")
    run = await tab.answer(paused.pending_calls[0], "Oslo")

    assert (shown(paused), run.text, notes(tab, "look")) == (["saw around"], "Oslo + saw around", ["around"])


@at_any_depth
async def test_a_question_waits_while_an_approval_is_open(factory):
    tab = tab_on(factory)

    first = await tab.send("gated")
    second = await tab.approve()
    third = await tab.answer(second.pending_calls[0], "Oslo")

    assert "ask_user" not in [event["toolCallName"] for event in first.of_type("TOOL_CALL_START")]
    assert (second.interrupts, third.text, notes(tab, "pay")) == ([], "Oslo + paid 5", [5])
    await assert_replays(tab, first, second, third)


@pytest.mark.parametrize(
    ("content", "fields", "told"),
    [
        ("Error: no such city", {}, "Error: no such city"),
        ("", {}, "[no content]"),
        ("", {"error": "it broke"}, "it broke"),
        ([{"type": "text", "text": "Oslo"}], {}, "Oslo"),
    ],
)
async def test_the_model_gets_the_clients_own_words_and_never_an_empty_result(content, fields, told):
    tab = tab_on(lone)
    paused = await tab.send("ask")

    run = await tab.run(messages=[answer(paused.pending_calls[0], content, **fields)], tools=[])

    assert run.text == told
    assert_valid(run)


@at_any_depth
async def test_bad_arguments_go_back_to_the_model_and_never_to_the_client(factory):
    run = await tab_on(factory).send("wrong")

    assert "ask_user" not in [event["toolCallName"] for event in run.of_type("TOOL_CALL_START")]
    assert run.text.startswith("Invalid arguments for ask_user") and "questions" in run.text


@at_any_depth
async def test_a_question_can_be_left_unanswered(factory, store_url):
    tab = tab_on(factory, store_url)
    paused = await tab.send("ask")

    run = await tab.send("hello")

    assert (run.text, run.pending_calls, shown(run)[0][:8]) == ("re: hello", [], "Skipped:")
    await assert_replays(tab, paused, run)
    before = model_calls(tab)
    late = await tab.answer(paused.pending_calls[0], "Oslo")
    assert (late.error, shown(late), model_calls(tab)) == (None, [], before)


@at_any_depth
async def test_an_answer_may_come_with_the_next_message(factory):
    tab = tab_on(factory)
    paused = await tab.send("ask")

    run = await tab.run(messages=[*tab.messages, answer(paused.pending_calls[0], "Oslo"), user("u2", "hello")])

    assert run.text.endswith("re: hello")
    assert [result.strip() for result in results(heard(tab)[-1])] == ["Oslo"]
    assert_valid(paused, run)


async def test_editing_the_message_that_came_with_an_answer_keeps_the_answer():
    tab = tab_on(lone)
    paused = await tab.send("ask")
    earlier = [*tab.messages, answer(paused.pending_calls[0], "Oslo")]
    await tab.run(messages=[*earlier, user("u2", "hello")])

    run = await tab.run(messages=[*earlier, user("u2", "goodbye")])

    assert (run.text, results(heard(tab)[-1])) == ("re: goodbye", ["Oslo"])


@at_any_depth
async def test_kaboo_reacts_way_of_moving_on_works(factory):
    tab = tab_on(factory)
    paused = await tab.send("ask")

    await tab.http.post(f"agent/default/stop/{tab.thread_id}")
    skipped = await tab.answer(paused.pending_calls[0], "Skipped: end your turn.")
    run = await tab.send("hello")

    assert (skipped.text, run.text) == ("Skipped: end your turn.", "re: hello")
    await assert_replays(tab, paused, skipped, run)


async def test_a_second_tabs_late_answer_changes_nothing():
    one = tab_on(lone)
    paused = await one.send("ask")
    await (late := one.another()).connect()
    run = await one.answer(paused.pending_calls[0], "Oslo")

    reply = await late.answer(paused.pending_calls[0], "Lima")

    assert (reply.error, reply.text, model_calls(one)) == (None, "", {"lead": 2})
    await assert_replays(one, run)


async def test_frontend_tools_are_offered_to_every_agent_and_only_in_their_run():
    shared = over(agent("child", "done"))
    one = tab_on(lambda: shared)
    other = one.another(thread_id="other", tools=[PAINT])

    await asyncio.gather(one.send("Go"), other.send("Go"))
    await one.send("Go", tools=[])

    child = shared.tool_registry.registry["child"].agent
    for model, calls_a_run in [(shared.model, 2), (child.model, 1)]:
        offered = [sorted({"ask_user", "paint"} & set(request.tool_names)) for request in model.requests]
        assert sorted(offered) == sorted([["ask_user"], ["paint"], []] * calls_a_run)


async def test_the_servers_tool_wins_a_name_clash_with_a_log_line(caplog):
    tab = tab_on(lambda: agent("lead", call("look"), report))

    run = await tab.send("Go", tools=[{**PAINT, "name": "look"}])

    assert (run.text, run.pending_calls) == ("saw around", [])
    assert sum("'look'" in message for message in caplog.messages) == 1


async def test_a_client_cannot_take_over_a_gated_tool_by_its_name():
    tab = tab_on(lambda: agent("lead", call("pay", amount=5), report))

    run = await tab.send("Go", tools=[{**PAINT, "name": "pay"}])

    assert (outcome(run), notes(tab, "pay")) == ("interrupt", [])


async def test_an_unknown_thread_can_begin_with_the_answer_to_a_call():
    made = {"id": "c1", "type": "function", "function": {"name": "ask_user", "arguments": "{}"}}
    tab = tab_on(lone)

    messages = [user("u1", "ask"), {"id": "a1", "role": "assistant", "toolCalls": [made]}, answer(made, "Oslo")]
    run = await tab.run(messages=messages, tools=[ASK_USER])

    assert (run.text, texts(heard(tab)[0])) == ("Oslo", ["ask"])
