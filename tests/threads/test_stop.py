import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from strands import tool
from strands.multiagent import Swarm

from kaboo_agui.limits import Limits
from kaboo_agui.testing import call
from tests.pauses.shapes import graph, hand_to, over, through
from tests.support import cards
from tests.threads.kit import (
    QUESTION,
    agent,
    assert_replays,
    by_prompt,
    echo,
    heard,
    model_calls,
    note,
    noted,
    notes,
    outcome,
    release,
    released,
    report,
    results,
    tab_on,
    texts,
)


def holder():
    return agent("holder", call("hold"), report)


def lead():
    scripts = {"hold": [[call("look"), call("hold")], report], "pay": [call("pay", amount=5), report]}
    return agent("lead", *by_prompt(**scripts, ask=[QUESTION, report]))


def in_a_pool():
    with ThreadPoolExecutor(1) as pool:
        return str(pool.submit(holder(), "Go").result())


async def awaited():
    return str(await holder().invoke_async("Go"))


TREES = {
    "lone": holder,
    "as_tool": lambda: over(over(holder(), "middle")),
    "preserve_context": lambda: over(holder(), preserve_context=True),
    "sync": lambda: through(lambda: str(holder()("Go"))),
    "async": lambda: through(awaited),
    "pool": lambda: through(in_a_pool),
    "swarm": lambda: Swarm([agent("holder", [call("hold"), hand_to("next")], "Done."), agent("next", "Hi")]),
    "graph": lambda: graph(("holder", "next"), holder=holder(), next=agent("next", "Hi")),
    "graph_in_sync": lambda: through(lambda: str(graph(holder=holder())("Go"))),
}


@pytest.mark.parametrize("tree", TREES)
async def test_stop_cancels_the_deepest_tool_and_the_next_turn_works(tree):
    tab = tab_on(TREES[tree])
    tab.send("one")
    await noted(tab, "hold")
    before = model_calls(tab)

    stopped = await tab.stop()
    await noted(tab, "cancelled")

    assert (outcome(stopped), stopped.error) == ("cancelled", None)
    assert set(cards(stopped).values()) <= {"stopped"}
    await assert_replays(tab, stopped)
    assert model_calls(tab) == before
    release(tab)
    run = await tab.send("two")
    assert (outcome(run), run.error) == ("success", None)
    assert "error" not in cards(run).values()


async def test_the_next_turn_knows_what_had_finished(store_url):
    tab = tab_on(lead, store_url)
    await tab.send("hold").until("TOOL_CALL_RESULT")

    await tab.stop()
    await tab.send("hello")

    finished, stopped = results(heard(tab)[-1])
    assert finished == "saw around" and stopped != "released"


async def test_the_next_turn_knows_what_had_been_said():
    async def silence(messages):
        await released()

    tab = tab_on(lambda: agent("lead", *by_prompt(talk=[["Once upon ", silence]])))
    run = tab.send("talk")
    async for _ in run:
        if run.text == "Once upon ":
            break

    await tab.stop()
    await tab.send("hello")

    assert texts(heard(tab)[-1]) == ["talk", "Once upon ", "hello"]


async def test_a_sync_tool_that_cannot_be_stopped_holds_nothing_up_and_its_agent_calls_no_model():
    gate, over_now = threading.Event(), threading.Event()

    @tool
    def block() -> str:
        """Block."""
        note("blocked")
        gate.wait()
        try:
            return str(agent("late", "Hi")("Go"))
        finally:
            over_now.set()

    tab = tab_on(lambda: agent("lead", *by_prompt(block=[call("block"), report]), tools=[block]))
    tab.send("block")
    try:
        await noted(tab, "blocked")
        stopped, run = await tab.stop(), await tab.send("hello")
    finally:
        gate.set()
    await asyncio.to_thread(over_now.wait)

    assert (run.text, model_calls(tab)) == ("re: hello", {"lead": 2})
    await assert_replays(tab, stopped, run)


async def test_a_message_sent_just_after_a_stop_is_taken(store_url):
    tab = tab_on(lead, store_url)
    first = tab.send("hold")
    await noted(tab, "hold")

    await tab.http.post(f"agent/default/stop/{tab.thread_id}")
    run = await tab.another().send("hello")

    assert (outcome(await first), run.text) == ("cancelled", "re: hello")


async def test_a_stop_while_the_factory_runs_keeps_the_message():
    async def factory():
        note("building")
        await released()
        return agent("lead", echo)

    tab = tab_on(factory)
    tab.send("one")
    await noted(tab, "building")

    stopped = await tab.stop()
    release(tab)
    run = await tab.send("two")

    assert [texts(messages)[::2] for messages in heard(tab)] == [["one", "two"]]
    await assert_replays(tab, stopped, run)


async def test_a_stop_that_names_another_run_is_ignored():
    tab = tab_on(lead)
    run, path = tab.send("hold", runId="r2"), f"agent/default/stop/{tab.thread_id}"
    await noted(tab, "hold")

    assert (await tab.http.post(path, json={"runId": "r1"})).json() == {"stopped": False}
    assert notes(tab, "cancelled") == []
    assert (await tab.http.post(path, json={"runId": "r2"})).json() == {"stopped": True}
    assert outcome(await run) == "cancelled"
    assert (await tab.http.post(path)).json() == {"stopped": False}


async def test_a_stop_keeps_a_pause(store_url):
    tab = tab_on(lead, store_url)
    paused = await tab.send("pay")

    await tab.stop()

    await assert_replays(tab, paused)
    assert (await tab.approve()).text == "paid 5"


async def test_a_stop_while_a_sibling_still_works_leaves_no_pause():
    tab = tab_on(lambda: agent("lead", *by_prompt(both=[[call("pay", amount=5), call("hold")], report])))
    tab.send("both")
    await noted(tab, "hold")

    stopped, run = await tab.stop(), await tab.send("hello")

    assert (stopped.interrupts, run.text, notes(tab, "pay")) == ([], "re: hello", [])
    await assert_replays(tab, stopped, run)


async def test_a_run_that_nobody_listens_to_ends_at_the_time_limit():
    tab = tab_on(lead, limits=Limits(run_seconds=0.2))
    run = tab.send("hold")
    await run.until("RUN_STARTED")
    await run.drop()

    assert (await tab.connect()).error["code"] == "RUN_TIMEOUT"
