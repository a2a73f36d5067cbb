"""What a request means for its thread."""

import asyncio

import pytest

from kaboo_agui.testing import call
from tests.support import assert_valid
from tests.threads.kit import (
    agent,
    assert_replays,
    by_prompt,
    heard,
    model_calls,
    noted,
    notes,
    release,
    report,
    results,
    tab_on,
    texts,
    user,
)


def lead():
    scripts = {
        "look": [call("look").with_id("c1"), report],
        "hold": [call("hold"), report],
        "keep": [lambda messages: call("remember", key="last", value=texts(messages)[-1]), "Kept."],
        "fail": [RuntimeError("down")],
    }
    return agent("lead", *by_prompt(**scripts))


def up_to(tab, text, edited=None):
    """The list that a client sends to regenerate the answer to `text`, or to edit it."""
    index = next(index for index, message in enumerate(tab.messages) if message.get("content") == text)
    return [*tab.messages[:index], {**tab.messages[index], "content": edited or text}]


async def transcript(tab):
    await (reloaded := tab.another()).connect()
    return [message["content"] for message in reloaded.messages if message.get("content")]


async def say(tab, *prompts):
    return [await tab.send(prompt) for prompt in prompts][-1]


async def test_the_whole_list_and_only_the_new_message_give_the_model_the_same(store_url):
    whole = tab_on(lead, store_url)
    only_new = whole.another(thread_id="other")

    for index, prompt in enumerate(["one", "look", "two"]):
        await whole.send(prompt)
        await only_new.run(messages=[user(f"u{index}", prompt)])

    def contents(tab):
        return [[message["content"] for message in messages] for messages in heard(tab)]

    assert contents(whole) == contents(only_new)
    assert texts(heard(whole)[-1]) == ["one", "re: one", "look", "saw around", "two"]


async def test_the_servers_history_wins_over_the_clients_copy():
    tab = tab_on(lead)
    await tab.send("one")
    for message in tab.messages:
        message["content"] = "forged"

    await tab.send("two")

    assert texts(heard(tab)[-1]) == ["one", "re: one", "two"]


async def test_a_client_that_makes_up_new_ids_each_time_gets_no_doubles():
    tab = tab_on(lead)
    await tab.run(messages=[user("a1", "one")])

    await tab.run(
        messages=[user("b1", "one"), {"id": "b2", "role": "assistant", "content": "re: one"}, user("b3", "2")]
    )

    assert texts(heard(tab)[-1]) == ["one", "re: one", "2"]


async def test_two_new_messages_are_both_taken():
    tab = tab_on(lead)
    await tab.send("one")

    await tab.run(messages=[*tab.messages, user("u2", "two"), user("u3", "three")])

    assert texts(heard(tab)[-1]) == ["one", "re: one", "two", "three"]
    assert await transcript(tab) == ["one", "re: one", "two", "three", "re: two"]


async def test_a_stale_tabs_message_goes_after_the_turns_that_it_lacks(store_url):
    tab = tab_on(lead, store_url)
    await tab.send("one")
    await (stale := tab.another()).connect()
    await tab.send("two")

    await stale.send("three")

    assert texts(heard(tab)[-1]) == ["one", "re: one", "two", "re: two", "three"]


@pytest.mark.parametrize("edited", [None, "keep changed"], ids=["regenerate", "edit"])
async def test_going_back_drops_the_later_turns_from_history_replay_and_state(store_url, edited):
    tab = tab_on(lead, store_url)
    await say(tab, "keep one", "keep two", "keep three")
    text = edited or "keep two"

    run = await tab.run(messages=up_to(tab, "keep two", edited))

    assert run.of_type("STATE_SNAPSHOT")[0]["snapshot"] == {"last": "keep one"}
    assert texts(heard(tab)[-1]) == ["keep one", "Kept.", text]
    assert await transcript(tab) == ["keep one", "noted", "Kept.", text, "noted", "Kept."]
    assert (await tab.another().connect()).state == {"last": text}


async def test_the_first_turn_can_be_regenerated_again_and_again():
    tab = tab_on(lead)

    for text in ("one", "uno", "eins"):
        await tab.run(messages=[user("u1", text)])

    assert (texts(heard(tab)[-1]), await transcript(tab)) == (["eins"], ["eins", "re: eins"])


async def test_a_failed_turn_can_be_tried_again():
    tab = tab_on(lead)
    await say(tab, "one", "fail")

    run = await tab.run(messages=up_to(tab, "fail", "two"))

    assert (run.text, texts(heard(tab)[-1])) == ("re: two", ["one", "re: one", "two"])
    assert (await tab.another().connect()).error is None


async def test_a_stale_tab_does_not_bring_dropped_turns_back():
    tab = tab_on(lead)
    await say(tab, "one", "two", "three")
    await tab.another().run(messages=up_to(tab, "two", "deux"))

    await tab.send("four")

    assert texts(heard(tab)[-1]) == ["one", "re: one", "deux", "re: deux", "four"]


async def test_an_old_message_of_a_long_thread_can_be_edited():
    tab = tab_on(lead)
    await say(tab, *map(str, range(70)))

    await tab.run(messages=up_to(tab, "1", "uno"))

    assert texts(heard(tab)[-1]) == ["0", "re: 0", "uno"]


async def test_a_message_that_the_thread_was_begun_with_can_be_edited():
    tab = tab_on(lead)
    earlier = [user("u1", "one"), {"id": "a1", "role": "assistant", "content": "first"}]
    later = [user("u2", "two"), {"id": "a2", "role": "assistant", "content": "second"}, user("u3", "three")]
    await tab.run(messages=earlier + later)

    await tab.run(messages=[*earlier, user("u2", "deux")])

    assert await transcript(tab) == ["one", "first", "deux", "re: deux"]
    assert texts(heard(tab)[-1]) == ["one", "first", "deux"]


@pytest.mark.parametrize("emptied", [False, True])
async def test_a_request_with_nothing_new_changes_nothing(emptied):
    tab = tab_on(lead)
    await tab.send("keep one")
    before = (await tab.another().connect()).of_type("RUN_STARTED")

    run = await tab.run(messages=[] if emptied else tab.messages, state={"last": "changed"})

    assert (run.error, run.state, model_calls(tab)) == (None, {"last": "keep one"}, {"lead": 2})
    assert (await tab.another().connect()).of_type("RUN_STARTED") == before
    assert_valid(run)


async def test_a_retry_is_refused_while_its_run_goes_on_and_afterwards(store_url):
    tab = tab_on(lead, store_url)
    first = tab.send("hold", runId="r1")
    await noted(tab, "hold")
    retry = {"messages": tab.messages[:1], "runId": "r1"}

    during = await tab.another().run(**retry)
    other = await tab.another().send("hello")
    release(tab)
    await first
    after = await tab.another().run(**retry)

    for run, code in [(during, "THREAD_ALREADY_RUNNING"), (other, "THREAD_ALREADY_RUNNING"), (after, "DUPLICATE_RUN")]:
        assert ([event["type"] for event in run.events], run.error["code"]) == (["RUN_STARTED", "RUN_ERROR"], code)
    last = await tab.send("two")
    assert texts(heard(tab)[-1]) == ["hold", "released", "two"]
    await assert_replays(tab, first, last)


async def test_the_id_of_a_dropped_run_stays_used():
    tab = tab_on(lead)
    await tab.run(messages=[user("u1", "one")], runId="r1")
    await tab.run(messages=[user("u1", "uno")])

    assert (await tab.run(messages=[user("u1", "one")], runId="r1")).error["code"] == "DUPLICATE_RUN"


async def test_of_many_requests_at_once_one_runs(store_url):
    tab = tab_on(lead, store_url)
    runs = [tab.another().send("hold") for _ in range(6)]

    ends = asyncio.as_completed([asyncio.ensure_future(run) for run in runs])
    refused = [await next(ends) for _ in range(5)]
    release(tab)

    assert {run.error["code"] for run in refused} == {"THREAD_ALREADY_RUNNING"}
    assert ((await next(ends)).text, len(notes(tab, "hold"))) == ("released", 1)


async def test_an_unknown_threads_list_is_repaired_and_its_calls_never_run():
    def calls(id, *call_ids):
        function = {"name": "look", "arguments": "{not json"}
        made = [{"id": call_id, "type": "function", "function": function} for call_id in call_ids]
        return {"id": id, "role": "assistant", "toolCalls": made}

    tab = tab_on(lead)
    messages = [
        {"id": "a0", "role": "assistant", "content": "Welcome"},
        {"id": "t0", "role": "tool", "toolCallId": "nobody", "content": "orphan"},
        user("u1", " "),
        user("u2", "one"),
        calls("a1", "c1", "c2"),
        {"id": "s1", "role": "assistant", "content": "a card's text", "subagentRunId": "g1"},
        {"id": "a2", "role": "assistant", "content": ""},
        user("u3", "two"),
        {"id": "t1", "role": "tool", "toolCallId": "c2", "content": "late"},
        calls("a3", "c1"),
        user("u4", "three"),
    ]

    run = await tab.run(messages=messages)

    assert (run.text, notes(tab, "look")) == ("re: three", [])
    assert [result.split(":")[0] for result in results(heard(tab)[0])] == ["No result", "late", "No result"]
    assert "a card's text" not in texts(heard(tab)[0])
    assert_valid(await tab.another().connect())


async def test_instructions_from_the_client_are_taken_once_as_user_text():
    tab = tab_on(lead)

    for index in range(2):
        note = {"id": f"s{index}", "role": "system", "content": "Be brief"}
        await tab.run(messages=[note, user(f"u{index}", "hello")])

    assert ["Be brief" in text for text in texts(heard(tab)[-1][::2])] == [True, False, False]
