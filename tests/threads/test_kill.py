"""`kill -9` of a real server. It has one thread at each point, so that one kill serves them all."""

import asyncio
from types import SimpleNamespace

import pytest

from tests.support import ServerProcess, assert_valid
from tests.threads.crashing import SCRIPTS
from tests.threads.kit import APPROVED, Tab, answers, app_of, assert_replays, heard, notes, results, texts, view


def at_both_depths(*points):
    return [prefix + point for point in points for prefix in ("", "deep_")]


PAUSED = at_both_depths("approval", "question")
APPROVING = at_both_depths("in_the_approved_tool", "after_the_approved_tool")
LIVE = ["in_the_factory", *(point for point in at_both_depths(*SCRIPTS) if point not in PAUSED)]


async def reach(url, witness, point, prompt=None, **wanted):
    tab = Tab(url, thread_id=point)
    await tab.send("hello", forwardedProps={"session": wanted.get("session")})
    run = paused = tab.send(prompt or point, forwardedProps=wanted)
    if point in PAUSED:
        return SimpleNamespace(tab=tab, run=await run, paused=paused)
    if point in APPROVING:
        await run
        run = tab.approve()
    elif point.endswith("after_an_answer"):
        run = tab.answer((await run).pending_calls[0], "Oslo")
    await run.until("CUSTOM", name="waiting")
    # What another app can read of the run is in the store.
    follower = tab.another(witness).connect()
    await follower.until("CUSTOM", name="waiting")
    await follower.drop()
    return SimpleNamespace(tab=tab, run=run, paused=paused)


async def crash(server, store):
    witness = app_of(lambda: None, store)
    threads = await asyncio.gather(
        *(reach(server.url, witness, point, wait=point == "in_the_factory") for point in LIVE + PAUSED),
        reach(server.url, witness, "with_a_session", "in_a_tool", session=True),
    )
    just_begun = Tab(server.url, thread_id="just_begun")
    threads.append(SimpleNamespace(tab=just_begun, run=just_begun.send("before_the_first_word")))
    await threads[-1].run.until("RUN_STARTED")
    server.kill()
    await asyncio.gather(*(thread.run for thread in threads), return_exceptions=True)
    await witness.state.service.shutdown()
    return {thread.tab.thread_id: thread for thread in threads}


@pytest.fixture(scope="module")
def crashed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kill")
    store = f"sqlite:///{folder}/threads.db"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LEDGER", str(folder / "ledger"))
        with ServerProcess("serve", "tests.threads.crashing:app", "--store", store) as server:
            threads = asyncio.run(crash(server, store))
            server.start()
            yield threads


@pytest.mark.parametrize("point", LIVE)
async def test_connect_shows_what_was_stored_closes_the_run_and_the_thread_goes_on(crashed, point):
    tab, before = crashed[point].tab, crashed[point].run
    seen, model_calls = view(tab, before), notes(tab, "model")

    replay = await tab.connect()

    assert (replay.error["code"], replay.events[-1]["outcome"]) == ("RUN_LOST", {"type": "cancelled"})
    assert [message for message in view(tab, replay)["messages"] if message in seen["messages"]] == seen["messages"]
    assert (replay.state, replay.interrupts, notes(tab, "model")) == (before.state, [], model_calls)
    assert {card.status for card in replay.activity.groups.values()} <= {"stopped"}
    calls = [made for message in tab.messages for made in message.get("toolCalls", ())]
    unanswered = [made["function"]["name"] for made in calls if made["id"] not in view(tab, replay)["results"]]
    assert set(unanswered) <= {"child"}, "a row without a result spins for ever"

    run = await tab.send("again")

    assert run.text == "re: again"
    assert texts(heard(tab)[-1])[:3] == ["hello", "re: hello", point]
    assert len(notes(tab, "pay")) == (point in APPROVING)
    await assert_replays(tab, replay, run)


@pytest.mark.parametrize("point", APPROVING)
async def test_an_approval_that_was_sent_before_the_kill_is_used_up(crashed, point):
    tab = crashed[point].tab

    run = await tab.another().run(messages=[], resume=answers(crashed[point].paused, APPROVED))

    assert (run.error["code"], notes(tab, "pay")) == ("UNKNOWN_INTERRUPT", [5])


@pytest.mark.parametrize(
    ("point", "result"),
    [("in_a_tool", "noted"), ("after_the_approved_tool", "paid 5"), ("after_an_answer", "Oslo")],
)
async def test_the_next_turn_knows_the_results_that_the_person_saw(crashed, point, result):
    tab = crashed[point].tab.another()

    await tab.send("again")

    assert results(heard(tab)[-1])[0] == result


@pytest.mark.parametrize("point", PAUSED)
async def test_a_pause_outlasts_the_kill_with_no_second_prompt(crashed, point):
    tab, paused = crashed[point].tab, crashed[point].paused

    replay = await tab.connect()
    assert (replay.interrupts, replay.pending_calls, replay.error) == (paused.interrupts, paused.pending_calls, None)
    run = await (tab.approve() if replay.interrupts else tab.answer(replay.pending_calls[0], "Oslo"))

    assert (run.text, notes(tab, "pay")) == (("paid 5", [5]) if replay.interrupts else ("Oslo", []))
    assert_valid(replay, run)


async def test_a_message_whose_run_had_only_just_started_is_kept(crashed):
    tab = crashed["just_begun"].tab.another()

    await tab.send("again")

    assert texts(heard(tab)[-1])[::2] == ["before_the_first_word", "again"]


async def test_a_session_managers_agent_goes_on_after_the_kill(crashed):
    tab = crashed["with_a_session"].tab

    run = await tab.send("again", forwardedProps={"session": True})

    assert (run.text, results(heard(tab)[-1])[0]) == ("re: again", "noted")
