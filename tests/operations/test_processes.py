"""Many processes as one server. An app in the test's own process is one of them."""

import asyncio
import signal

import pytest

from tests.operations.helpers import eventually, held, payments, release, tab
from tests.support import assert_valid


@pytest.fixture
def apps(make_app, shared_store_url):
    return make_app(shared_store_url), make_app(shared_store_url)


def seen(run):
    return run.text, run.state, run.activity.asdict(), run.events[-1]


async def test_turns_alternate_between_processes(apps):
    for number in range(4):
        await tab(apps[number % 2]).send(f"turn {number}")

    assert (await tab(apps[0]).send("recall")).text == "turn 0\nturn 1\nturn 2\nturn 3\nrecall"


async def test_another_process_follows_a_live_run(apps):
    run = await held(tab(apps[0]))
    follower = tab(apps[1]).connect()
    await follower.until("TOOL_CALL_END")

    release()

    assert seen(await follower) == seen(await run)
    assert follower.state == {"steps": ["held", "released"]}
    assert_valid(follower)


async def test_followers_that_join_at_any_moment_get_each_word_once(apps):
    run, followers = tab(apps[0]).send("say 80 0.02"), []
    await run.until("RUN_STARTED")
    for _ in range(8):
        followers.append(tab(apps[1]).connect())
        await asyncio.sleep(0.2)

    await asyncio.gather(run, *followers)

    assert [seen(follower) for follower in followers] == [seen(run)] * 8


async def test_another_process_refuses_a_busy_thread_then_stops_it_and_goes_on(apps):
    run, other = await held(tab(apps[0])), tab(apps[1])

    refused = await other.send("too early")
    wrong = await other.http.post("agent/default/stop/thread", json={"runId": "another"})
    right = await other.http.post("agent/default/stop/thread")
    after = await tab(apps[1]).send("recall")

    assert refused.error["code"] == "THREAD_ALREADY_RUNNING"
    assert (wrong.json(), right.json()) == ({"stopped": False}, {"stopped": True})
    assert (await run).events[-1]["outcome"] == {"type": "cancelled"}
    assert after.text == "hold go\nrecall"


async def test_of_runs_sent_to_both_at_once_one_is_taken(apps):
    for thread in ("new", "new", "another"):
        runs = [tab(apps[number % 2], thread).send("wait") for number in range(6)]
        await eventually(lambda runs=runs: all(len(run.events) > 1 for run in runs))

        assert sorted(run.error["code"] for run in runs if run.error) == ["THREAD_ALREADY_RUNNING"] * 5
        await tab(apps[0], thread).stop()
        await asyncio.gather(*runs)


async def test_an_approval_sent_to_both_at_once_runs_its_tool_once(apps):
    async def race(name):
        await tab(apps[0], name).send(f"pay {name}")
        tabs = [tab(apps[number % 2], name) for number in range(4)]
        await asyncio.gather(*(each.connect() for each in tabs))
        return sorted(run.text for run in await asyncio.gather(*(each.approve() for each in tabs)))

    names = [f"bill{number}" for number in range(6)]

    assert await asyncio.gather(*map(race, names)) == [["", "", "", "Done."]] * 6
    assert sorted(payments()) == names


async def test_a_thread_deleted_elsewhere_stays_deleted(apps):
    run, other = await held(tab(apps[0])), tab(apps[1])
    follower = other.connect()
    await follower.until("TOOL_CALL_END")

    await other.http.delete("threads/thread")

    assert [(await each).error["code"] for each in (run, follower)] == ["RUN_LOST", "THREAD_CHANGED"]
    assert (await other.connect()).events == []


async def test_a_follower_is_not_given_the_end_of_a_new_thread_of_the_same_id(apps, monkeypatch):
    run = await held(tab(apps[0]))
    follower = tab(apps[1]).connect()
    await follower.until("TOOL_CALL_END")
    store, may_poll = apps[1].state.service.runs.store, asyncio.Event()
    read = store.read

    async def read_late(*arguments):
        await may_poll.wait()
        return await read(*arguments)

    monkeypatch.setattr(store, "read", read_late)
    await asyncio.sleep(0.3)
    await tab(apps[0]).http.delete("threads/thread")
    await run
    await tab(apps[0]).send("pay rent")
    may_poll.set()

    assert (await follower).events[-1].get("code") == "THREAD_CHANGED"


async def test_progress_saved_while_a_run_ends_does_not_reach_the_next_run(apps, monkeypatch):
    store = apps[0].state.service.runs.store
    finish = store.finish

    async def finish_late(*arguments, **options):
        await asyncio.sleep(1.5)  # PostgreSQL's transactions run side by side, so a later one can overtake.
        return await finish(*arguments, **options)

    with monkeypatch.context() as patch:
        patch.setattr(store, "finish", finish_late)
        await tab(apps[0]).send("say 3")
    await tab(apps[0]).send("wait").until("STATE_SNAPSHOT")

    follower = tab(apps[1]).connect()
    await follower.until("STATE_SNAPSHOT")
    await tab(apps[0]).stop()

    assert (await follower).text == "w0 w1 w2 "


async def test_a_run_longer_than_its_lease_keeps_its_thread(make_app, shared_store_url):
    first, second = (make_app(shared_store_url, limits={"lease_seconds": 2}) for _ in range(2))
    run = await held(tab(first))

    await asyncio.sleep(2.5)
    refused = await tab(second).send("mine now")
    release()

    assert (refused.error["code"], (await run).error) == ("THREAD_ALREADY_RUNNING", None)


async def test_a_killed_process_frees_its_threads_without_waiting_out_the_lease(make_app, process, shared_store_url):
    server, app = (
        process(shared_store_url, lease_seconds=600),
        make_app(shared_store_url, limits={"lease_seconds": 600}),
    )
    await tab(server.url, "paused").send("pay rent")
    run, follower = await held(tab(server.url)), tab(app).connect()
    await follower.until("TOOL_CALL_END")
    await run.drop()

    server.kill()

    assert_valid(await follower)
    assert (follower.text, follower.error["code"], follower.state) == ("Holding on.", "RUN_LOST", {"steps": ["held"]})
    assert (await tab(app).send("recall")).text == "hold go\nrecall"
    paused = tab(app, "paused")
    await paused.connect()
    assert ((await paused.approve()).text, payments()) == ("Done.", ["rent"])


async def test_a_frozen_process_loses_its_thread_and_writes_nothing_more(make_app, process, shared_store_url):
    server, app = process(shared_store_url, lease_seconds=2), make_app(shared_store_url, limits={"lease_seconds": 2})
    await tab(app, "warm").send("hi")
    run = await held(tab(server.url))

    async def freeze_between_writes():
        """One that freezes inside a write holds all of SQLite's file, which only killing it mends."""
        await app.state.service.runs.store.write(("", "", ""), lambda _: server.process.send_signal(signal.SIGSTOP))

    await freeze_between_writes()
    before = await tab(app).connect()
    after = await tab(app).send("recall")
    replay = await tab(app).connect()
    release()
    server.process.send_signal(signal.SIGCONT)

    assert (before.error["code"], after.text) == ("RUN_LOST", "hold go\nrecall")
    assert ((await run).events[-1]["type"], run.error["code"]) == ("RUN_ERROR", "RUN_LOST")
    assert seen(await tab(server.url).connect()) == seen(replay)
