import runpy

import pytest

from kaboo_agui.testing import Driver
from tests.support import ASK_USER, ROOT, assert_valid, cards


def example(name):
    return runpy.run_path(str(ROOT / "examples" / f"{name}.py"))["app"]


@pytest.mark.parametrize(
    ("name", "text", "agents"),
    [
        ("one_agent", "That line has six words.", []),
        ("swarm", "The second charge is refunded.", ["billing", "triage"]),
        ("graph", "Shorten the opening, then publish.", ["editor", "facts", "style"]),
    ],
)
async def test_answer_and_cards(name, text, agents):
    run = await Driver(example(name)).send("Go")
    assert run.text.strip() == text
    assert cards(run) == dict.fromkeys(agents, "completed")
    assert_valid(run)


async def test_team_with_canvas():
    run = await Driver(example("team_with_canvas")).send("Go")
    assert cards(run) == {"analyst": "completed"}
    assert [(w["title"], w["value"]) for w in run.state["kaboo_workspace"]["widgets"]] == [("Open orders", 42)]
    assert_valid(run)


async def test_fastapi_mount(serve):
    driver = Driver(serve(example("fastapi_mount")) + "/agents")
    run = await driver.send("Hi")
    assert run.text == "Hello from inside FastAPI."
    assert (await driver.http.get("../version")).json() == {"version": "1.0"}
    assert_valid(run)


async def test_approval():
    driver = Driver(example("approval"))
    paused = await driver.send("Refund my order")
    assert cards(paused) == {"cashier": "interrupted"}
    assert "kaboo_workspace" not in paused.state
    done = await driver.approve()
    assert done.text.strip() == "Refunded $40 for order A-17."
    assert done.state["kaboo_workspace"]["refunds"] == [{"order": "A-17", "dollars": 40}]
    assert_valid(paused, done)


async def test_question():
    driver = Driver(example("question"), tools=[ASK_USER])
    paused = await driver.send("Plan a trip")
    [question] = paused.pending_calls
    done = await driver.answer(question, {"Which city?": "Lima"})
    assert cards(done) == {"planner": "completed"}
    assert done.of_type("TOOL_CALL_RESULT")[-1]["content"].strip() == "Three days in Lima."
    assert_valid(paused, done)
