"""What an operator sees and does: /ping, the log, traces, shutdown, pruning and backups."""

import asyncio
import json
import logging
import re
import sqlite3
import subprocess
import sys
from contextlib import closing

import httpx
import pytest
from strands import Agent
from strands.hooks import BeforeInvocationEvent
from strands.plugins import Plugin, hook

from kaboo_agui import current_run
from kaboo_agui.testing import ScriptedModel
from tests.operations.helpers import CHAT, by_header, eventually, held, payments, ping, release, run_input, tab
from tests.support import ROOT, assert_valid

LINE = re.compile(r"agent=default thread='(.*)' run='(.*)' caller='ann' outcome=(\S+) ms=\d+ tokens=(\d+)")


async def test_ping_is_busy_while_a_run_goes_on_without_its_client(make_app, store_url):
    app = make_app(store_url)
    assert await ping(app) == (200, "Healthy")

    await (await held(tab(app))).drop()
    assert await ping(app) == (200, "HealthyBusy")

    await tab(app).stop()
    assert await ping(app) == (200, "Healthy")


async def test_each_run_logs_one_line_with_no_message_text(make_app, caplog):
    caplog.set_level(logging.INFO, "kaboo_agui")
    driver = tab(make_app(auth=by_header), "a\u2028b", "ann")

    paused = await driver.send("pay private", runId="1")
    await driver.run(runId="2", resume=[{"interruptId": paused.interrupts[0]["id"], "status": "cancelled"}])
    await driver.send("wait", runId="3").until("STATE_SNAPSHOT")
    await driver.stop()
    await driver.send("fill nonsense", runId="4")
    await driver.http.post("v1/chat/completions", json=CHAT)

    lines = [LINE.fullmatch(record.getMessage()) for record in caplog.records if record.name == "kaboo_agui.runs"]
    assert [line[3] for line in lines] == ["interrupted", "completed", "cancelled", "error:AGENT_FAILED", "completed"]
    assert [(line[1], line[2]) for line in lines[:4]] == [("a\\u2028b", run) for run in "1234"]
    assert int(lines[0][4]) == sum(usage["totalTokens"] for usage in paused.events[-1]["usage"]) > 0
    assert "private" not in caplog.text


def test_a_run_is_one_span_above_strands_own_and_a_stop_logs_no_traceback():
    command = [sys.executable, "-m", "tests.operations.traced"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True)

    spans = {span["context"]["span_id"]: span for span in json.loads(done.stdout)}
    roots = [span for span in spans.values() if span["parent_id"] is None]
    below = [span["name"] for span in spans.values() if span["parent_id"] == roots[0]["context"]["span_id"]]
    assert [
        (span["name"], span["attributes"]["kaboo_agui.outcome"], span["status"]["status_code"]) for span in roots
    ] == [
        ("kaboo_agui.run default", "completed", "UNSET"),
        ("kaboo_agui.run default", "cancelled", "UNSET"),
        ("kaboo_agui.run default", "error", "ERROR"),
    ]
    assert (roots[0]["attributes"]["gen_ai.conversation.id"], below) == ("thread", ["invoke_agent lead"])
    assert "invoke_agent digger" in {span["name"] for span in spans.values()}
    assert all(span["parent_id"] in spans for span in spans.values() if span not in roots)
    assert "detach" not in done.stderr and "different Context" not in done.stderr


async def test_plugins_and_hooks_take_effect_on_every_thread(make_app):
    noted = []

    class Notes(Plugin):
        name = "notes"

        @hook
        def note(self, event: BeforeInvocationEvent):
            noted.append(f"plugin {current_run().thread_id}")

    def note(event: BeforeInvocationEvent):
        noted.append(f"hook {current_run().thread_id}")

    app = make_app(agents=lambda: Agent(model=ScriptedModel("Hi."), plugins=[Notes()], hooks=[note]))
    await asyncio.gather(*(tab(app, thread).send("hi") for thread in "ab"))

    assert sorted(noted) == ["hook a", "hook b", "plugin a", "plugin b"]


async def test_shutting_down_takes_no_new_runs_and_lets_live_ones_finish(make_app, store_url):
    app = make_app(store_url, limits={"shutdown_seconds": 60})
    run = await held(tab(app))

    shutdown = asyncio.create_task(app.state.service.shutdown())
    await asyncio.sleep(0)
    for path, body in {"invocations": run_input(thread="new"), "v1/chat/completions": CHAT}.items():
        response = await tab(app).http.post(path, json=body)
        assert (response.status_code, response.headers["retry-after"]) == (503, "1")
    assert await ping(app) == (503, "Unhealthy")
    release()
    await shutdown

    assert (await run).events[-1]["outcome"] == {"type": "success"}


async def test_sigterm_lets_runs_finish_then_closes_the_rest(make_app, process, shared_store_url):
    server, app = process(shared_store_url, shutdown_seconds=4), make_app(shared_store_url)
    quick, slow, unheard, elsewhere = [
        await held(tab(target, name), name)
        for target, name in [(server.url, "quick"), (server.url, "slow"), (server.url, "unheard"), (app, "elsewhere")]
    ]
    await unheard.drop()
    follower = tab(server.url, "elsewhere").connect()
    await follower.until("STATE_SNAPSHOT")

    async def is_draining():
        try:
            return await ping(server.url) == (503, "Unhealthy")
        except httpx.TransportError:
            return True

    exited = asyncio.create_task(asyncio.to_thread(server.terminate))
    await eventually(is_draining)
    release("quick")
    await asyncio.gather(quick, slow, follower, exited)
    release("elsewhere")

    assert [run.error and run.error["code"] for run in (quick, slow, follower)] == [None, "SHUTDOWN", "SHUTDOWN"]
    assert_valid(slow)
    assert (await elsewhere).error is None and "Traceback" not in server.log
    for name in ("slow", "unheard"):
        assert (await tab(app, name).connect()).error["code"] == "SHUTDOWN"
        assert (await tab(app, name).send("recall")).text == f"hold {name}\nrecall"


async def test_pruning_beside_a_live_server_spares_its_run(make_app, shared_store_url):
    app = make_app(shared_store_url)
    await tab(app, "old").send("hi")
    run = await held(tab(app))

    command = [sys.executable, "-m", "kaboo_agui", "prune", "--older-than", "0", "--store", shared_store_url]
    printed = await asyncio.to_thread(subprocess.check_output, command, text=True)
    release()

    assert (printed, (await run).error) == ("Deleted 1 thread.\n", None)
    assert (await tab(app, "old").connect()).events == []


@pytest.fixture
def restored(request, shared_store_url):
    """Backs the store up as the docs say, and gives the URL of the copy."""

    def from_sqlite():
        with closing(sqlite3.connect("threads.db")) as database:
            database.execute("VACUUM INTO 'backup.db'")
        return "sqlite:///backup.db"

    def from_postgres():
        programs = postgres.programs
        subprocess.check_call([programs / "pg_dump", "--format=custom", "--file=backup.dump", shared_store_url])
        subprocess.check_call([programs / "pg_restore", f"--dbname={url}", "backup.dump"])
        return url

    if shared_store_url.startswith("sqlite"):
        yield from_sqlite
    else:
        with (postgres := request.getfixturevalue("postgres")).database() as url:
            yield from_postgres


async def test_a_backup_of_a_live_store_goes_on(make_app, shared_store_url, restored):
    app = make_app(shared_store_url)
    await tab(app, "paused").send("pay rent")
    await held(tab(app))

    copy = make_app(await asyncio.to_thread(restored), limits={"lease_seconds": 3})

    paused = tab(copy, "paused")
    await paused.connect()
    assert ((await paused.approve()).text, payments()) == ("Done.", ["rent"])
    assert (await tab(copy).connect()).error["code"] == "RUN_LOST"
    assert (await tab(copy, "new").send("hi")).text == "Hello."
    await tab(app).stop()
