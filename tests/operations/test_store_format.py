"""The committed sample of each format version still opens, replays and goes on."""

import json
import shutil
import sqlite3
from contextlib import closing

import pytest

from kaboo_agui.store import Key, open_store
from kaboo_agui.store._database import FORMAT_VERSION, insert
from tests.operations.helpers import tab
from tests.operations.write_sample import PICTURE, SAMPLES, Shop
from tests.support import assert_valid, cards


@pytest.fixture(params=range(1, FORMAT_VERSION + 1))
def sample(request):
    return SAMPLES / f"version-{request.param}.sqlite"


@pytest.fixture
async def shop(sample, shared_store_url):
    shutil.copyfile(sample, "threads.db")
    if shared_store_url.startswith("postgresql"):
        await copy_rows("threads.db", shared_store_url)
    shop = Shop(shared_store_url)
    yield shop
    await shop.app.state.service.shutdown()


async def copy_rows(path, url):
    with closing(sqlite3.connect(path)) as source:
        tables = ("kaboo_threads", "kaboo_marks", "kaboo_log", "kaboo_grants")
        rows = {table: source.execute(f"SELECT * FROM {table}").fetchall() for table in tables}

    def work(thread):
        for table in tables:
            insert(thread.sql, f"INSERT INTO {table} OVERRIDING SYSTEM VALUE", rows[table])
        thread.sql("ALTER TABLE kaboo_threads ALTER id RESTART WITH 100")

    store = open_store(url)
    await store.write(Key("", "", ""), work)
    await store.close()


def untimed(events):
    return [{**event, "timestamp": 0} if event["type"] == "STATE_SNAPSHOT" else event for event in events]


async def test_each_thread_replays_as_it_did(shop, sample):
    for thread, events in json.loads(sample.with_suffix(".json").read_text()).items():
        assert untimed((await tab(shop.app, thread, "ann").connect()).events) == untimed(events)


async def test_history_bytes_and_state_go_on(shop):
    driver = tab(shop.app, "history", "ann")
    await driver.connect()

    run = await driver.send("draw")

    asked, _, _, drawing, drawn, _, _ = shop.lead.requests[0].messages
    assert asked["content"][1]["document"]["source"]["bytes"] == b"\x00\xff"
    assert drawing["content"][0]["reasoningContent"]["reasoningText"]["signature"] == "lead's"
    assert drawn["content"][0]["toolResult"]["content"][0]["image"]["source"]["bytes"] == PICTURE
    assert run.state == {"page": "home", "kaboo_workspace": {"widgets": [{"title": "Tea é😀"}] * 2}}


async def test_a_delegates_pause_resumes_with_nothing_done_again(shop):
    driver = tab(shop.app, "paused", "ann")
    replay = await driver.connect()

    run = await driver.approve()

    assert_valid(replay, run)
    assert (run.text, shop.done, cards(run)["clerk"]) == ("Done.", ["pay 700"], "completed")
    assert (len(shop.lead.requests), len(shop.clerk.requests)) == (1, 1)


async def test_grants_still_hold_within_their_scope(shop):
    await tab(shop.app, "granted", "ann").send("pay")
    await tab(shop.app, "new", "ann").send("ship")
    asked = await tab(shop.app, "new", "ann").send("pay")

    assert (shop.done, len(asked.interrupts)) == (["pay 700", "ship"], 1)
