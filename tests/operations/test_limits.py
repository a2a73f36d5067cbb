"""Each limit lets through what is within it, and names itself past that."""

import asyncio
import dataclasses
import json
import re

import pytest
from websockets.asyncio.client import connect

from benchmarks.trials import client
from kaboo_agui import Limits
from kaboo_agui.testing import Driver
from tests.operations.helpers import CHAT, JSON, by_header, eventually, payments, ping, run_input, socket_url, tab
from tests.support import ROOT, assert_valid

SUGGEST = {"tools": [{"name": "copilotkitSuggest"}]}
RUNS = {"invocations": {}, "agent/default/events": {}, "agent/default/suggest": SUGGEST, "v1/chat/completions": CHAT}


def nested(depth):
    return json.loads("[" * depth + "]" * depth)


def test_the_docs_list_each_limit():
    section = (ROOT / "docs" / "reference.md").read_text().partition("## Limits")[2].partition("\n## ")[0]

    assert re.findall(r"^\| `([a-z_]+)` \|", section, re.M) == [field.name for field in dataclasses.fields(Limits)]


@pytest.mark.parametrize(
    "wrong", [{"runs": 0}, {"run_seconds": float("nan")}, {"state_bytes": 2**23}, {"json_depth": 191}]
)
def test_a_limit_that_cannot_work_is_refused(wrong):
    with pytest.raises(ValueError, match=f"Limits.{next(iter(wrong))}"):
        Limits(**wrong)


@pytest.mark.parametrize("path", [*RUNS, "agent/default/connect", "agent/default/stop/thread"])
async def test_body_size(served_app, path):
    http, body = (
        tab(served_app(limits={"body_bytes": 1000})).http,
        json.dumps(run_input() | RUNS.get(path, {})).encode(),
    )

    async def in_chunks():
        yield body.ljust(1000)
        yield b" "

    bodies = [body.ljust(1000), body.ljust(1001), in_chunks()]
    within, *over = [await http.post(path, content=content, headers=JSON) for content in bodies]

    assert within.status_code == 200
    assert [(each.status_code, "Limits.body_bytes" in each.text) for each in over] == [(413, True)] * 2


@pytest.mark.parametrize(("message", "limit"), [({"prompt": "x" * 1000}, "body_bytes"), (nested(101), "json_depth")])
async def test_a_websocket_message_is_held_to_the_limits(served_app, message, limit):
    async with connect(socket_url(served_app(limits={"body_bytes": 1000})), proxy=None) as socket:
        await socket.send(json.dumps(message))

        assert f"Limits.{limit}" in await socket.recv()


@pytest.mark.parametrize("depth", [Limits.json_depth, 190])
async def test_the_deepest_json_is_stored_and_replayed_and_deeper_is_refused(make_app, depth):
    driver, state = tab(make_app(limits={"json_depth": depth})), {"deep": nested(depth - 2)}
    message = {"id": "1", "role": "user", "content": '\\"[{' * 300, "metadata": {"deep": nested(depth - 4)}}

    run, replay = await driver.run(messages=[message], state=state), await driver.connect()
    again = await driver.run(messages=[message])
    refused = await driver.send("hi", state={"deep": nested(depth - 1)})

    assert [(each.error, each.state) for each in (run, replay, again)] == [(None, state)] * 3
    assert refused.status == 422 and "Limits.json_depth" in refused.error["message"]


async def test_id_length(make_app, store_url):
    app = make_app(store_url)

    async def statuses(id):
        http, message = Driver(app).http, {"id": id, "role": "user", "content": "hi"}
        responses = [
            await http.post("invocations", json=run_input() | change)
            for change in ({"threadId": id}, {"runId": id}, {"messages": [message]})
        ]
        responses.append(await http.patch("threads/thread", json={"name": id}))
        responses.append(await http.post(f"agent/default/stop/{id}"))
        return [(each.status_code, "Limits.id_length" in each.text or "RUN_ERROR" in each.text) for each in responses]

    assert await statuses("😀" * 256) == [(status, False) for status in (200, 200, 200, 204, 200)]
    assert await statuses("x" * 257) == [(422, True)] * 5


async def test_state_size_holds_for_the_sum_of_all_changes(make_app):
    driver = tab(make_app(limits={"state_bytes": 1000}))
    await driver.send("hi", state={"a": "x" * 600})

    from_tool, from_client = await driver.send("fill 600"), await driver.send("hi", state={"b": "x" * 600})

    assert "Limits.state_bytes" in from_tool.of_type("TOOL_CALL_RESULT")[0]["content"]
    assert from_client.error["code"] == "LIMIT_EXCEEDED" and "Limits.state_bytes" in from_client.error["message"]
    assert (await driver.connect()).state == {"a": "x" * 600}


async def test_state_size_holds_where_nothing_is_stored(make_app):
    http = Driver(make_app(limits={"state_bytes": 1000})).http

    for path in ("agent/default/events", "agent/default/suggest"):
        response = await http.post(path, json=run_input(state={"a": "x" * 2000}) | RUNS[path])
        assert "Limits.state_bytes" in response.text


@pytest.mark.parametrize("path", RUNS)
async def test_run_time(make_app, path):
    body = {**RUNS[path], **run_input("wait")}

    response = await Driver(make_app(limits={"run_seconds": 0.2})).http.post(path, json=body)

    assert "Limits.run_seconds" in response.text


async def test_delegation_depth(make_app):
    app = make_app(limits={"delegation_depth": 3})

    within, over = await tab(app, "within").send("dig 3"), await tab(app, "over").send("dig 1000")

    assert_valid(over)
    assert [len(run.of_type("SUBAGENT_STARTED")) for run in (within, over)] == [3, 3]
    assert ["Limits.delegation_depth" in str(run.events) for run in (within, over)] == [False, True]


async def test_a_late_approval_runs_nothing(make_app):
    driver = tab(make_app(limits={"approval_seconds": 0.01}))
    await driver.send("pay rent")
    await asyncio.sleep(0.05)

    assert "Expired" in str((await driver.approve()).events)
    assert payments() == []


async def test_runs_at_once_in_all_and_for_a_caller(served_app):
    url = served_app(auth=by_header, limits={"runs": 3, "runs_per_caller": 2})
    ann, bob, cat = (tab(url, caller=caller) for caller in ("ann", "bob", "cat"))

    async def assert_refused(driver, limit):
        for path, more in RUNS.items():
            response = await driver.http.post(path, json=run_input(thread="extra") | more)
            assert (response.status_code, response.headers["retry-after"]) == (429, "1")
            assert f"(Limits.{limit})" in response.text
        async with connect(
            socket_url(url), additional_headers={"x-caller": driver.http.headers["x-caller"]}, proxy=None
        ) as socket:
            await socket.send('{"prompt": "hi"}')
            assert f"(Limits.{limit})" in await socket.recv()

    runs = [ann.send("wait"), tab(url, "second", "ann").send("wait")]
    await asyncio.gather(*(run.until("RUN_STARTED") for run in runs))
    await assert_refused(ann, "runs_per_caller")
    await (last := bob.send("wait")).until("RUN_STARTED")
    await assert_refused(cat, "runs")
    await ann.stop()

    assert (await ann.send("hi")).text == "Hello."
    assert (await tab(url, "extra", "ann").connect()).events == []
    await asyncio.gather(runs[1].drop(), last.drop())


async def test_pauses_and_refusals_hold_no_place(make_app):
    driver = tab(make_app(limits={"runs": 1}))

    await driver.send("pay rent", runId="once")
    refused = await driver.run(runId="once")

    assert (refused.error["code"], (await driver.approve()).text) == ("DUPLICATE_RUN", "Done.")


async def test_a_stalled_reader_holds_up_nothing_and_catches_up(served_app):
    url = served_app(limits={"reader_bytes": 2_000_000})

    async def is_idle():
        return await ping(url) == (200, "Healthy")

    async def stall():
        return await eventually(is_idle)

    stalled = await client.run(int(url.rpartition(":")[2]), run_input("flood 25"), on_start=stall)
    replay = await client.connect(int(url.rpartition(":")[2]), "thread")

    assert stalled.ending["code"] == "READER_TOO_SLOW" and "Limits.reader_bytes" in stalled.ending["message"]
    assert len(stalled.body) < 20_000_000
    assert (replay.outcome, [event.get("name") for event in replay.events].count("flood")) == ("success", 25)
