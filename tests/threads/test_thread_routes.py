import sqlite3
from contextlib import closing
from datetime import datetime
from urllib.parse import quote

import pytest

from kaboo_agui.testing import call
from tests.threads.kit import (
    APPROVED,
    Tab,
    agent,
    answers,
    app_of,
    by_prompt,
    heard,
    noted,
    notes,
    outcome,
    report,
    tab_on,
    texts,
)

AGENT = {"agentId": "default"}


def lead():
    scripts = {"pay": [call("pay", amount=5), report], "hold": [call("hold"), report]}
    return agent("lead", *by_prompt(**scripts))


async def page(tab, **query):
    return (await tab.http.get("threads", params={**AGENT, **query})).raise_for_status().json()


async def listed(tab, field="id", **query):
    return [thread[field] for thread in (await page(tab, **query))["threads"]]


@pytest.fixture
def tab(store_url):
    return tab_on(lead, store_url, list_threads=True)


async def test_a_thread_is_listed_under_the_start_of_its_first_message(tab):
    await tab.send("Plan my\ntrip")
    await tab.send("Something else")

    (thread,) = (await page(tab))["threads"]

    times = [datetime.fromisoformat(thread.pop(key)) for key in ("createdAt", "updatedAt")]
    assert times == sorted(times)
    assert thread == {"id": tab.thread_id, "agentId": "default", "name": "Plan my trip", "archived": False}


async def test_pages_list_each_thread_once_with_the_latest_first(tab):
    for id in "abcdea":
        await tab.another(thread_id=id).send("hello")

    pages = [await page(tab, limit=2)]
    while cursor := pages[-1]["nextCursor"]:
        pages.append(await page(tab, limit=2, cursor=cursor))

    assert ["".join(thread["id"] for thread in each["threads"]) for each in pages] == ["ae", "dc", "b"]


async def test_rename_archive_and_unarchive(tab):
    await tab.send("hello")
    path = f"threads/{tab.thread_id}"

    assert (await tab.http.patch(path, json={**AGENT, "name": "Trip ✈"})).status_code == 204
    await tab.send("again")
    assert (await tab.http.post(f"{path}/archive", json=AGENT)).status_code == 204
    assert (await listed(tab), await listed(tab, "archived", includeArchived="true")) == ([], [True])
    await tab.http.patch(path, json={**AGENT, "archived": False})

    assert await listed(tab, "name") == ["Trip ✈"]


async def test_a_deleted_thread_is_gone_with_its_pause_and_its_id_starts_afresh(tab):
    await tab.send("one", state={"a": 1}, runId="r1")
    paused = await tab.send("pay")

    assert (await tab.http.request("DELETE", f"threads/{tab.thread_id}", json=AGENT)).status_code == 204

    assert (await listed(tab), (await tab.connect()).events) == ([], [])
    assert (await tab.run(resume=answers(paused, APPROVED))).error["code"] == "UNKNOWN_INTERRUPT"
    run = await tab.send("two", runId="r1")
    assert (run.state, texts(heard(tab)[-1]), notes(tab, "pay")) == ({}, ["two"], [])


async def test_deleting_a_live_thread_stops_its_run_and_leaves_no_row(sqlite_url):
    tab = tab_on(lead, sqlite_url)
    await tab.send("pay", state={"a": 1})
    await tab.approve(scope="thread")
    run = tab.send("hold")
    await noted(tab, "hold")

    await tab.http.delete(f"threads/{tab.thread_id}")

    assert outcome(await run) == "cancelled"
    with closing(sqlite3.connect(sqlite_url.removeprefix("sqlite:///"))) as database:
        for table in ("threads", "log", "marks", "grants"):
            assert database.execute(f"SELECT * FROM kaboo_{table}").fetchall() == []


@pytest.mark.parametrize("id", ["a/b", "a b?c#d%2F", "ü✈", "x/archive"])
async def test_any_thread_id_can_be_stopped_renamed_and_deleted(id):
    tab = Tab(app_of(lead, list_threads=True), thread_id=id)
    await tab.send("hello")
    path = f"threads/{quote(id, safe='')}"

    await tab.stop()
    await tab.http.patch(path, json={"name": "New"})
    assert await listed(tab, "name") == ["New"]
    await tab.http.delete(path)

    assert await listed(tab) == []


async def test_threads_are_listed_by_agent():
    tab = Tab(app_of({"default": lead, "second": lead}, list_threads=True), agent="second")
    await tab.send("hello")

    assert (await listed(tab), await listed(tab, agentId="second")) == ([], [tab.thread_id])


async def test_without_auth_threads_are_not_listed_and_info_says_so():
    tab = tab_on(lead)

    assert (await tab.http.get("threads")).status_code == 403
    assert (await tab.http.get("info")).json()["threadEndpoints"]["list"] is False


@pytest.mark.parametrize(
    ("method", "path", "body", "status"),
    [
        ("GET", "threads?limit=0", None, 422),
        ("GET", "threads?limit=many", None, 422),
        ("GET", "threads?cursor=nonsense", None, 422),
        ("GET", "threads?agentId=nobody", None, 404),
        ("PATCH", "threads/t", {"name": 5}, 422),
        ("PATCH", "threads/t", {"archived": "yes"}, 422),
        ("PATCH", "threads/t", ["name"], 422),
        ("PATCH", "threads/unknown", {"name": "New"}, 404),
        ("POST", "threads/unknown/archive", AGENT, 404),
    ],
)
async def test_a_bad_request_is_refused_and_changes_nothing(method, path, body, status):
    tab = Tab(app_of(lead, list_threads=True), thread_id="t")
    await tab.send("hello")
    before = await page(tab)

    response = await tab.http.request(method, path, json=body)

    assert (response.status_code, await page(tab)) == (status, before)
