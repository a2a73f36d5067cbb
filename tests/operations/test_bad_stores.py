"""A store that cannot be used says why, and is left as it was."""

import random
import sqlite3
import stat
from contextlib import closing
from pathlib import Path

import psutil
import pytest

from kaboo_agui.store import Key, Kind, StoreError, StoreUnavailable, open_store
from tests.operations.helpers import ping, tab
from tests.support import assert_valid

FILE = Path("threads.db")


async def complaint(url):
    store = open_store(url)
    try:
        with pytest.raises(StoreError) as raised:
            await store.check()
    finally:
        await store.close()
    return raised.value


async def with_a_thread(make_app, url):
    app = make_app(url)
    await tab(app).send("say 2000")
    await app.state.service.shutdown()


def execute(statement):
    with closing(sqlite3.connect(FILE)) as database, database:
        database.execute(statement)


def not_a_database():
    FILE.write_text("Notes that someone wants to keep.\n" * 200)


def foreign():
    FILE.unlink()
    execute("CREATE TABLE customers (name)")


def newer():
    execute("UPDATE kaboo_meta SET version = 2")


def cut_short():
    FILE.write_bytes(FILE.read_bytes()[:10_000])


def scrambled():
    data = FILE.read_bytes()
    FILE.write_bytes(data[:4096] + random.Random(1).randbytes(len(data) - 4096))


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (not_a_database, "not a database"),
        (foreign, "another program"),
        (newer, "format version 2"),
        (cut_short, "malformed"),
        (scrambled, "malformed"),
    ],
)
async def test_a_bad_file_is_named_and_left_untouched(make_app, sqlite_url, caplog, spoil, cause):
    await with_a_thread(make_app, sqlite_url)
    spoil()
    before, app = FILE.read_bytes(), make_app(sqlite_url)

    error, run, replay = await complaint(sqlite_url), await tab(app).send("hi"), await tab(app).connect()

    assert cause in str(error) and FILE.name in str(error) and cause in caplog.text
    assert [event["type"] for event in run.events] == ["RUN_STARTED", "RUN_ERROR"]
    assert (run.error["code"], replay.status, await ping(app)) == ("STORE_FAILED", 503, (503, "Unhealthy"))
    assert FILE.name not in run.error["message"] + replay.error["message"]
    assert FILE.read_bytes() == before


@pytest.mark.parametrize("path", ["missing/threads.db", "folder", "file/threads.db"])
async def test_a_path_that_cannot_be_written_is_named(path):
    Path("folder").mkdir()
    Path("file").touch()

    assert path in str(await complaint(f"sqlite:///{path}"))


async def test_a_new_file_is_its_owners_alone(make_app, sqlite_url):
    await tab(make_app(sqlite_url)).send("hi")

    assert {stat.S_IMODE(Path(f"{FILE}{suffix}").stat().st_mode) for suffix in ("", "-wal")} == {0o600}


@pytest.mark.parametrize("kind", [Kind.MESSAGE, Kind.MEMORY, Kind.STATE])
async def test_a_damaged_thread_is_not_started_afresh_and_harms_no_other(make_app, store_url, kind):
    app = make_app(store_url)
    await tab(app).send("fill 200")
    damage = "UPDATE kaboo_log SET body = ? WHERE kind = ?"
    store = app.state.service.runs.store
    await store.write(Key("", "", ""), lambda thread: thread.sql(damage, [b"\xc1 damaged", int(kind)]))

    run, replay = await tab(app).send("recall"), await tab(app).connect()

    assert (run.text, run.error["code"]) == ("", "STORE_FAILED")
    assert replay.status == (503 if kind == Kind.STATE else 200)
    assert (await tab(app, "other").send("hi")).text == "Hello."


@pytest.mark.skipif(not hasattr(psutil, "RLIMIT_FSIZE"), reason="a process's file size cannot be limited here")
async def test_a_full_disk_finishes_no_run_and_the_server_goes_on_afterwards(process, sqlite_url):
    server = process(sqlite_url)
    driver, unlimited = tab(server.url), psutil.RLIM_INFINITY
    await driver.send("first")
    psutil.Process(server.process.pid).rlimit(psutil.RLIMIT_FSIZE, (2**20, unlimited))

    refused, unstored = await tab(server.url).send("x" * 2**21), await driver.send("flood 2")
    psutil.Process(server.process.pid).rlimit(psutil.RLIMIT_FSIZE, (unlimited, unlimited))

    assert [run.events[-1].get("code") for run in (refused, unstored)] == ["STORE_FAILED"] * 2
    replay = await tab(server.url).connect()
    assert_valid(replay)
    assert replay.error["code"] == "RUN_LOST"
    assert (await driver.send("recall")).text == "first\nflood 2\nrecall"


async def test_a_newer_postgres_store_is_left_untouched(make_app, postgres, postgres_url):
    name = postgres_url.rpartition("/")[2]
    await with_a_thread(make_app, postgres_url)
    postgres.execute("UPDATE kaboo_meta SET version = 2", name)

    assert "format version 2" in str(await complaint(postgres_url))
    assert (await tab(make_app(postgres_url), "other").send("hi")).error["code"] == "STORE_FAILED"
    assert postgres.execute("SELECT version, thread_id FROM kaboo_meta, kaboo_threads", name) == [(2, "thread")]


async def test_another_programs_table_of_our_name_is_left_alone(make_app, postgres, postgres_url):
    name = postgres_url.rpartition("/")[2]
    postgres.execute("CREATE TABLE kaboo_threads (theirs TEXT); CREATE SCHEMA ours", name)

    assert '"kaboo_threads" already exists' in str(await complaint(postgres_url))
    assert (await tab(make_app(f"{postgres_url}?options=-csearch_path%3Dours")).send("hi")).text == "Hello."
    assert postgres.execute("SELECT tablename FROM pg_tables WHERE schemaname = 'public'", name) == [("kaboo_threads",)]


async def test_a_read_only_postgres_replays_and_takes_no_run(make_app, postgres_url):
    await with_a_thread(make_app, postgres_url)
    driver = tab(make_app(f"{postgres_url}?options=-cdefault_transaction_read_only%3Don"))

    assert (await driver.connect()).text.startswith("w0 w1")
    assert (await driver.send("hi")).error["code"] == "STORE_FAILED"


async def test_a_full_postgres_finishes_no_run(make_app, postgres, postgres_url):
    name, driver = postgres_url.rpartition("/")[2], tab(make_app(postgres_url))
    await driver.send("first")
    postgres.execute(
        "CREATE FUNCTION fail() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE disk_full; END'; "
        "CREATE TRIGGER is_full BEFORE INSERT ON kaboo_log "
        f"FOR EACH ROW WHEN (NEW.kind = {int(Kind.EVENTS)}) EXECUTE FUNCTION fail()",
        name,
    )

    run = await driver.send("second")
    postgres.execute("DROP TRIGGER is_full ON kaboo_log", name)

    assert (run.events[-1]["type"], run.error["code"]) == ("RUN_ERROR", "STORE_FAILED")
    assert (await driver.send("recall")).text == "first\nsecond\nrecall"


async def test_no_complaint_shows_the_password(postgres, postgres_url):
    wrong = await complaint(postgres_url.replace(postgres.password, "hunter2"))
    with pytest.raises(StoreError) as invalid:
        open_store("postgresql://kaboo:hunter2@127.0.0.1/db?unknown")

    assert isinstance(wrong, StoreUnavailable) and "password authentication failed" in str(wrong)
    assert "hunter2" not in f"{wrong} {wrong.__cause__} {invalid.value}"
