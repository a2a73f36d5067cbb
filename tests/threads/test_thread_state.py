"""Shared state from one run to the next."""

from kaboo_agui import current_run
from kaboo_agui.testing import call
from tests.threads.kit import agent, assert_replays, by_prompt, echo, noted, report, tab_on, texts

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
