from functools import partial

import pytest

from kaboo_agui import create_app
from kaboo_agui.demo import APPROVE, PROMPTS, team
from kaboo_agui.demo._sales import PRICES, UNITS
from kaboo_agui.testing import Driver
from tests.support import ASK_USER, assert_valid, cards

DASHBOARD, EMAIL, REGIONS = PROMPTS


@pytest.fixture
def app():
    return create_app(partial(team, pace=0), store="memory://", approve=APPROVE, debug=True)


def widgets(run):
    return {widget["title"]: widget for widget in run.state["kaboo_workspace"]["widgets"]}


async def test_the_dashboard_is_built_by_a_nested_team_from_the_data(app):
    driver = Driver(app, tools=[ASK_USER])
    run = await driver.send(DASHBOARD, context=[{"description": "Page", "value": "Email by region"}])

    assert (run.error, run.interrupts, run.pending_calls) == (None, [], [])
    assert cards(run) == dict.fromkeys(["analyst", "forecaster", "designer"], "completed")
    groups = run.activity.groups
    [nested] = [group for group in groups.values() if group.parent_group]
    assert (nested.agent_name, groups[nested.parent_group].agent_name) == ("forecaster", "analyst")
    assert {tool.status for group in groups.values() for tool in group.tools} == {"success"}
    assert run.of_type("REASONING_MESSAGE_CONTENT")

    revenue = sum(sum(units) * PRICES[product] for (_, product), units in UNITS.items())
    shown = widgets(run)
    assert {widget["kind"] for widget in shown.values()} == {"metric", "bar", "line", "table"}
    assert shown["Revenue"]["value"] == sum(shown["Revenue by product"]["values"]) == revenue
    assert f"${revenue:,}" in run.text
    assert "scripted" in run.text

    again = await driver.send(DASHBOARD)
    assert again.state == run.state
    assert_valid(run, again)


@pytest.mark.parametrize(("decide", "said"), [(Driver.approve, "no mail goes out"), (Driver.deny, "did not send")])
async def test_the_email_waits_for_approval(app, decide, said):
    driver = Driver(app)
    paused = await driver.send(EMAIL)
    assert [pause["metadata"]["tool_name"] for pause in paused.interrupts] == ["send_report"]
    done = await decide(driver)
    assert said in done.text
    assert_valid(paused, done)


@pytest.mark.parametrize(("choice", "title"), [("Units sold", "Units by region"), ("Revenue", "Revenue by region")])
async def test_the_designer_asks_which_measure(app, choice, title):
    driver = Driver(app, tools=[ASK_USER])
    paused = await driver.send(REGIONS)
    assert cards(paused) == {"designer": "interrupted"}
    done = await driver.answer(paused.pending_calls[0], {"Which measure?": choice})
    assert list(widgets(done)) == [title]
    assert_valid(paused, done)


async def test_a_client_that_cannot_be_asked_gets_revenue(app):
    assert list(widgets(await Driver(app).send(REGIONS))) == ["Revenue by region"]


async def test_any_other_message_gets_the_list_of_prompts(app):
    run = await Driver(app).send("What is the weather?")
    assert all(prompt in run.text for prompt in PROMPTS)


@pytest.mark.parametrize("moment", ["RUN_STARTED", "REASONING_MESSAGE_CONTENT", "SUBAGENT_STARTED"])
async def test_the_script_follows_the_next_prompt_after_a_stop(moment):
    driver = Driver(create_app(partial(team, pace=0.002), store="memory://", approve=APPROVE))
    await driver.send(DASHBOARD).until(moment)
    await driver.stop()
    run = await driver.send(REGIONS)
    assert "Revenue by region" in widgets(run)
    assert run.text.endswith("trails.")


async def test_info_lists_the_prompts_for_the_playground():
    info = (await Driver(create_app(team, store="memory://")).http.get("info")).json()
    assert all(f"- {prompt}" in info["agents"]["default"]["description"].splitlines() for prompt in PROMPTS)
