"""Shared state from one run to the next."""

import json
import sqlite3
from contextlib import closing
from random import Random

import pytest

from kaboo_agui import current_run
from kaboo_agui.testing import call
from tests.threads.kit import agent, assert_replays, by_prompt, echo, noted, report, tab_on, texts

KEYS = ["a", "b", "-", "0", "x/y", "~", ""]
DRAW = call("remember", key="kaboo_workspace/title", value="Sales")


def lead():
    keep = call("remember", key="kept", value="yes")
    scripts = {"draw": [DRAW, report], "pay": [[keep, call("pay", amount=5)], report], "hold": [keep, call("hold")]}
    return agent("lead", *by_prompt(**scripts, fail=[keep, RuntimeError("down")]))


async def test_sent_keys_overwrite_omitted_keys_stay_and_the_workspace_is_the_servers(store_url):
    tab = tab_on(lead, store_url)
    await tab.send("draw", state={"a": 1, "b": {"x": 1}, "kaboo_workspace": {"forged": True}})

    run = await tab.send("hello", state={"b": {"y": 2}, "c/~": None, "kaboo_workspace": {}})

    assert run.state == {"a": 1, "b": {"y": 2}, "c/~": None, "kaboo_workspace": {"title": "Sales"}}
    assert len(run.of_type("STATE_SNAPSHOT")) == 1
    await assert_replays(tab, run)


async def test_true_overwrites_one():
    tab = tab_on(lead)
    await tab.send("one", state={"flags": [1], "flag": 1})

    run = await tab.send("two", state={"flags": [True], "flag": True})

    assert repr(run.state) == repr({"flags": [True], "flag": True})


async def test_true_and_one_may_change_places():
    tab = tab_on(lead)
    await tab.send("one", state={"pair": {"a": True, "b": [1]}})

    run = await tab.send("two", state={"pair": {"a": 1, "b": [True]}})

    assert repr(run.state) == repr({"pair": {"a": 1, "b": [True]}})


async def test_a_stale_tabs_state_is_ignored():
    tab = tab_on(lead)
    await tab.send("one", state={"theme": "light"})
    await (stale := tab.another()).connect()
    await tab.send("two", state={"theme": "dark"})

    assert (await stale.send("three")).state == {"theme": "dark"}


async def test_a_request_without_state_changes_none():
    tab = tab_on(lead)
    await tab.send("draw")

    assert (await tab.send("hello", state=None)).state == {"kaboo_workspace": {"title": "Sales"}}


async def test_changes_last_through_a_pause_a_failure_and_a_stop(store_url):
    first = tab_on(lead, store_url)
    for prompt in ("pay", "fail", "hold"):
        tab = first.another(thread_id=prompt)
        run = tab.send(prompt)
        if prompt == "hold":
            await noted(tab, "hold")
            await tab.stop()
        await run

        assert (await tab.another().send("hello")).state == {"kept": "yes"}


async def test_an_answer_may_bring_state():
    tab = tab_on(lead)
    paused = await tab.send("pay")

    resume = [{"interruptId": paused.interrupts[0]["id"], "status": "resolved", "payload": {"status": "approved"}}]
    run = await tab.run(resume=resume, state={"theme": "dark"})

    assert run.state == {"kept": "yes", "theme": "dark"}
    await assert_replays(tab, run)


async def test_regenerating_goes_back_past_many_changes():
    def append(messages):
        for _ in range(40):
            current_run().state.append("/log", texts(messages)[-1])
        return echo(messages)

    tab = tab_on(lambda: agent("lead", append))
    for prompt in "abcdef":
        await tab.send(prompt)

    run = await tab.run(messages=tab.messages[:7])

    assert run.state == (await tab.another().connect()).state == {"log": sorted("abcd" * 40)}


def _made_up(random, depth=3):
    if depth and random.random() < 0.7:
        items = [_made_up(random, depth - 1) for _ in range(random.randrange(4))]
        return items if random.random() < 0.5 else dict(zip(random.sample(KEYS, 3), items, strict=False))
    return random.choice([None, True, False, 0, 1, 2.5, "", "text"])


def _edited(random, value):
    if not isinstance(value, dict | list) or random.random() < 0.1:
        return _made_up(random) if random.random() < 0.3 else value
    pairs = value.items() if isinstance(value, dict) else enumerate(value)
    pairs = [(key, _edited(random, item)) for key, item in pairs if random.random() < 0.9]
    if random.random() < 0.4:
        pairs.insert(random.randint(0, len(pairs)), (random.choice(KEYS), _made_up(random)))
    return dict(pairs) if isinstance(value, dict) else [item for _, item in pairs]


@pytest.mark.parametrize("seed", range(4))
async def test_any_edit_by_the_client_is_what_a_reload_shows(seed):
    random, tab = Random(seed), tab_on(lead)
    state = {str(number): _made_up(random) for number in range(20)}
    for _ in range(12):
        state = {key: _edited(random, part) for key, part in state.items()}
        await tab.send("hello", state=state)

        reloaded = (await tab.another().connect()).state
        assert json.dumps(reloaded, sort_keys=True) == json.dumps(state, sort_keys=True)


async def test_a_small_edit_to_a_large_state_is_stored_small():
    tab, rows = tab_on(lead, "sqlite:///threads.db"), [{"id": number, "text": "x" * 80} for number in range(2000)]
    for number in range(10):
        rows[number]["text"] = "edited"
        await tab.send("hello", state={"table": {"rows": rows}})

    with closing(sqlite3.connect("threads.db")) as db:
        [(stored,)] = db.execute("SELECT sum(length(body)) FROM kaboo_log")
    assert stored < 2.5 * len(json.dumps(rows))
    assert (await tab.another().connect()).state == {"table": {"rows": rows}}
