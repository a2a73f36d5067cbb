import asyncio

import pytest
from strands import Agent, tool

from kaboo_agui import create_app, current_run
from kaboo_agui.auth import bearer_tokens
from kaboo_agui.testing import Driver, ScriptedModel, call
from tests.support import RealClient, assert_valid


@tool
def pay(dollars: int) -> str:
    """Pay."""
    current_run().state.append("/paid", dollars)
    return "paid"


async def fall_silent(messages):
    await asyncio.Event().wait()


def app_for(*steps, **options):
    def agent():
        return Agent(model=ScriptedModel(*steps), tools=[pay], callback_handler=None)

    return create_app(agent, store="memory://", **options)


@pytest.fixture(params=["in process", "over a socket"])
def reach(request, serve):
    return serve if request.param == "over a socket" else lambda app: app


async def test_each_run_keeps_its_own_text_and_state(reach):
    driver = Driver(reach(app_for(["Paying.", call("pay", dollars=5)], "Done\u2028now.")))
    first, second = await driver.send("Pay"), await driver.send("Again")
    assert (first.status, first.error, first.text) == (200, None, "Paying.\n\nDone\u2028now.")
    assert (first.state, second.state) == ({"paid": [5]}, {"paid": [5, 5]})
    transcript = driver.messages
    assert (await driver.connect()).state == second.state
    assert driver.messages == transcript


async def test_a_live_run_can_be_watched_left_rejoined_and_stopped(reach):
    driver = Driver(reach(app_for(["Working", fall_silent])), thread_id="a thread")
    run = driver.send("Go")
    await run.until("TEXT_MESSAGE_CONTENT", delta="Working")
    await run.drop()
    rejoined = driver.connect()
    await rejoined.until("TEXT_MESSAGE_CONTENT")
    assert await driver.stop() is rejoined
    assert rejoined.events[-1]["outcome"] == {"type": "cancelled"}
    assert [event async for event in rejoined] == rejoined.events
    assert_valid(rejoined)


async def test_approvals_can_be_edited_denied_and_dismissed():
    driver = Driver(app_for(call("pay", dollars=5), lambda messages: str(messages[-1]), approve=["pay"]))
    await driver.send("Pay")
    assert (await driver.approve(tool_input={"dollars": 3})).state == {"paid": [3]}
    await driver.send("Pay")
    assert "too much" in (await driver.deny("too much")).text
    [dismissed] = (await driver.send("Pay")).interrupts
    run = await driver.send("Never mind")
    assert run.state == {"paid": [3]}
    assert [pause["id"] == dismissed["id"] for pause in run.interrupts] == [False]


async def test_failures_and_refusals_are_results():
    app = app_for(RuntimeError("broken"), debug=True, auth=bearer_tokens({"t": "user-1"}))
    refused = await Driver(app).send("Go")
    assert (refused.status, refused.error["code"], refused.events) == (401, "HTTP_401", [])
    driver = Driver(app, headers={"authorization": "Bearer t"})
    assert "broken" in (await driver.send("Go")).error["message"]
    assert "broken" in (await driver.connect()).error["message"]


async def test_waiting_for_what_never_comes_is_an_error():
    driver = Driver(app_for("Hello"))
    with pytest.raises(AssertionError, match="ended with no TOOL_CALL_START"):
        await driver.send("Hi").until("TOOL_CALL_START")
    with pytest.raises(AssertionError, match="Nothing is waiting"):
        driver.approve()


async def test_the_transcript_is_the_real_clients(serve):
    url = serve(app_for(["Paying.", call("pay", dollars=5)], "Done."))
    driver = Driver(url)
    await driver.send("Pay")
    real = RealClient(url, thread_id=driver.thread_id).run(route="connect")
    assert [{key: value for key, value in m.items() if key != "metadata"} for m in real.messages] == driver.messages
