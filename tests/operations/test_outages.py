"""The database restarts, freezes or is locked."""

import asyncio
import sqlite3
import threading
from contextlib import closing

import psutil
import pytest

from kaboo_agui.store import Key, _postgres, _sqlite
from tests.operations.helpers import CHAT, eventually, held, ping, release, tab
from tests.support import assert_valid


async def test_callers_are_told_of_an_outage_and_the_server_recovers(make_app, postgres, postgres_url):
    app = make_app(postgres_url, list_threads=True)
    driver = tab(app)
    await driver.send("before")
    postgres.stop()

    refused = await tab(app).send("during")
    responses = [
        await driver.http.post("agent/default/connect", json={"threadId": "thread"}),
        await driver.http.post("agent/default/stop/thread"),
        await driver.http.get("threads"),
        await driver.http.delete("threads/thread"),
    ]

    assert_valid(refused)
    assert (refused.error["code"], await ping(app)) == ("STORE_UNAVAILABLE", (503, "Unhealthy"))
    for response in responses:
        assert (response.status_code, response.json()["error"]["code"]) == (503, "store_unavailable")
        assert "retry-after" in response.headers and "127.0.0.1" not in response.text
    assert (await driver.http.post("v1/chat/completions", json=CHAT)).status_code == 200
    await asyncio.to_thread(postgres.start)
    assert (await driver.send("recall")).text == "before\nrecall"
    assert await ping(app) == (200, "Healthy")


async def test_a_server_that_starts_in_an_outage_takes_up_the_store_later(served_app, postgres, postgres_url):
    postgres.stop()
    url = served_app(postgres_url)
    assert await ping(url) == (503, "Unhealthy")

    postgres.start()

    assert (await tab(url).send("hi")).text == "Hello."


async def test_live_runs_outlast_a_restart(make_app, postgres, postgres_url):
    app, other = (make_app(postgres_url, limits={"lease_seconds": 60}) for _ in range(2))
    ends_during, ends_after = await held(tab(app, "during"), "during"), await held(tab(app, "after"), "after")

    postgres.stop()
    release("during")
    await ends_during.until("TOOL_CALL_RESULT")
    await asyncio.sleep(0.3)
    assert not ends_during.of_type("RUN_FINISHED")
    await asyncio.to_thread(postgres.start)
    refusals = [await tab(other, "after").send("mine now") for _ in range(2) if not await asyncio.sleep(1.2)]
    release("after")

    assert [run.error["code"] for run in refusals] == ["THREAD_ALREADY_RUNNING"] * 2
    for thread, run in {"during": ends_during, "after": ends_after}.items():
        assert (await run).error is None
        assert (await tab(other, thread).connect()).text == "Holding on.\n\nDone."


async def test_a_run_that_ends_in_a_long_outage_is_not_reported_finished(make_app, postgres, postgres_url):
    app = make_app(postgres_url, limits={"lease_seconds": 1})
    run = await held(tab(app))

    postgres.stop()
    release()
    await run
    await asyncio.to_thread(postgres.start)

    assert (run.events[-1]["type"], run.error["code"]) == ("RUN_ERROR", "STORE_UNAVAILABLE")
    assert (await tab(app).connect()).error["code"] == "RUN_LOST"
    assert (await tab(app).send("recall")).text == "hold go\nrecall"


async def test_connections_that_an_administrator_ends_cost_no_request(make_app, postgres, postgres_url):
    driver, name = tab(make_app(postgres_url)), postgres_url.rpartition("/")[2]
    await driver.send("before")

    postgres.execute(f"SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity WHERE datname = '{name}'")

    assert (await driver.send("recall")).text == "before\nrecall"


async def test_a_frozen_database_hangs_no_request(make_app, postgres, postgres_url, monkeypatch):
    app, name = make_app(postgres_url), postgres_url.rpartition("/")[2]
    await tab(app).send("before")
    backends = [
        psutil.Process(*row) for row in postgres.execute(f"SELECT pid FROM pg_stat_activity WHERE datname = '{name}'")
    ]

    with monkeypatch.context() as patch:
        patch.setattr(_postgres, "_ANSWER_SECONDS", 0.5)
        for backend in backends:
            backend.suspend()
        try:
            assert await ping(app) == (503, "Unhealthy")
        finally:
            for backend in backends:
                backend.resume()

    assert (await tab(app).send("recall")).text == "before\nrecall"


async def test_a_process_frozen_inside_a_postgres_transaction_loses_its_lock(make_app, postgres_url):
    frozen, other = make_app(postgres_url, limits={"lease_seconds": 1}), make_app(postgres_url)
    await tab(other).send("before")
    has_lock, thaw = threading.Event(), threading.Event()

    def freeze(thread):
        has_lock.set()
        thaw.wait(60)
        thread.delete()

    write = asyncio.create_task(frozen.state.service.runs.store.write(Key("", "default", "thread"), freeze))
    await eventually(has_lock.is_set)
    run = await tab(other).send("recall")
    thaw.set()

    assert run.text == "before\nrecall"
    with pytest.raises(_postgres.StoreUnavailable):
        await write


async def test_a_locked_sqlite_file_refuses_runs_and_still_streams_and_replays(make_app, sqlite_url, monkeypatch):
    monkeypatch.setattr(_sqlite, "_BUSY_SECONDS", 0.2)
    app = make_app(sqlite_url)
    await tab(app, "old").send("hi")
    run = await held(tab(app))

    with closing(sqlite3.connect("threads.db", isolation_level=None)) as intruder:
        intruder.execute("BEGIN IMMEDIATE")
        release()
        await run.until("TOOL_CALL_RESULT")
        assert (await tab(app, "new").send("hi")).error["code"] == "STORE_UNAVAILABLE"
        assert (await tab(app, "old").connect()).text == "Hello."
        assert not run.of_type("RUN_FINISHED")

    assert (await run).events[-1]["outcome"] == {"type": "success"}
