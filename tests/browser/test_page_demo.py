"""The demo's team, from the first click."""

import re
from functools import partial

import pytest
from playwright.sync_api import expect

from kaboo_agui.demo import APPROVE, PROMPTS, team
from tests.browser.playground import Playground

DASHBOARD, EMAIL, REGIONS = PROMPTS
UNREACHABLE = r"net::ERR_(CONNECTION_|INCOMPLETE_CHUNKED|EMPTY_RESPONSE)"


@pytest.fixture
def demo(play):
    return play(partial(team, pace=0), approve=APPROVE)


def test_dashboard_cards_and_canvas(demo):
    demo.ask(DASHBOARD)
    expect(demo.chat.locator(".badge")).to_have_text(["done"] * 3)
    expect(demo.card("analyst").get_by_role("article", name="forecaster")).to_contain_text("next quarter brings")
    expect(demo.card("designer").locator(".task")).to_have_text("Chart sales by product, with a table.")
    expect(demo.card("designer").locator(".usage")).to_have_text(re.compile(r"\d+ tokens"))
    expect(demo.transcript.locator("> .markdown li strong")).to_have_text(["Overall:", "Products:"])
    expect(demo.region("Revenue")).to_contain_text(re.compile(r"\$[\d,]+"))
    expect(demo.region("Revenue by product").locator("rect")).to_have_count(4)
    expect(demo.region("Monthly revenue (* forecast)").locator("circle")).to_have_count(9)
    expect(demo.region("Products").get_by_role("row")).to_have_count(5)
    expect(demo.canvas.locator(".ghost")).to_have_count(0)
    demo.assert_survives_reload()

    thought = demo.chat.get_by_text("Two agents can work at once")
    expect(thought).to_be_hidden()
    demo.chat.get_by_text("Reasoning").click()
    expect(thought).to_be_visible()


def test_drill_in(demo):
    demo.ask(DASHBOARD)
    demo.page.get_by_role("link", name="Open forecaster").click()
    crumbs = demo.page.get_by_role("navigation", name="Breadcrumb").get_by_role("listitem")
    expect(crumbs).to_have_text(["Chat", "analyst", "forecaster"])
    expect(demo.card("designer")).to_be_hidden()
    expect(demo.card("forecaster").get_by_text("“Monthly revenue (* forecast)” is on the dashboard.")).to_be_visible()
    demo.assert_survives_reload()
    demo.page.keyboard.press("Escape")
    expect(crumbs).to_have_text(["Chat", "analyst"])
    crumbs.get_by_role("link", name="Chat").click()
    expect(demo.card("designer")).to_be_visible()


def test_inspector(demo):
    demo.ask(DASHBOARD)
    demo.ask("Hello")
    demo.button("Timeline").click()
    rows = demo.page.get_by_role("table", name="Timeline").locator("tbody tr")
    expect(rows).to_have_count(1)
    demo.page.get_by_label("Run", exact=True).select_option(index=0)
    expect(rows.filter(has_text="forecaster").locator("td").last).to_have_text(re.compile(r"^[\d,]+$"))
    expect(rows.filter(has_text="add_metric")).to_have_count(3)

    demo.button("Events").click()
    demo.page.get_by_label("Run", exact=True).select_option(index=0)
    demo.page.get_by_label("Filter events").fill("subagent_started")
    expect(demo.page.locator(".event")).to_have_count(3)
    demo.page.locator(".event", has_text="forecaster").click()
    expect(demo.page.locator(".event pre")).to_contain_text('"parentSubagentRunId"')


def test_approve_with_an_edit_after_a_reload(demo):
    demo.send(EMAIL)
    expect(demo.chat.locator(".pause")).to_contain_text("team@example.com")
    demo.assert_survives_reload()
    demo.button("Edit").click()
    editor = demo.page.get_by_label("Arguments as JSON")
    arguments = editor.input_value()
    editor.fill("{oops")
    demo.button("Approve").click()
    expect(demo.chat.get_by_role("alert")).to_contain_text("That is not JSON")
    editor.fill(arguments.replace("team@", "ana@"))
    demo.button("Approve").click()
    expect(demo.transcript).to_contain_text("Accepted for ana@example.com")
    demo.wait_until_idle()
    demo.assert_survives_reload()


def test_a_delegate_asks(demo):
    demo.send(REGIONS)
    question = demo.region("designer has a question")
    expect(question).to_be_visible()
    expect(demo.badge("designer")).to_have_text("needs input")
    demo.assert_survives_reload()
    demo.button("Answer").click()
    expect(question.get_by_role("alert")).to_have_text("Answer each question, or skip.")
    question.get_by_label("Units sold").check()
    demo.button("Answer").click()
    expect(demo.region("Units by region").locator("rect")).to_have_count(3)
    demo.wait_until_idle()
    expect(demo.badge("designer")).to_have_text("done")
    demo.assert_survives_reload()


@pytest.mark.parametrize(("prompt", "tool"), [(EMAIL, "send_report"), (REGIONS, "ask_user")])
def test_a_new_message_ends_a_pause(demo, prompt, tool):
    demo.send(prompt)
    expect(demo.tool(tool)).to_have_attribute("data-status", "waiting")
    demo.ask("Never mind")
    expect(demo.transcript).to_contain_text("it knows just three requests")
    expect(demo.tool(tool)).to_have_attribute("data-status", "cancelled")
    demo.assert_survives_reload()


def test_a_narrow_window(demo):
    demo.page.set_viewport_size({"width": 360, "height": 700})
    demo.ask(DASHBOARD)
    expect(demo.canvas).to_be_hidden()
    overflowing = "[...document.querySelectorAll('html, .scroll, .panel')].filter((e) => e.scrollWidth > e.clientWidth)"
    assert demo.page.evaluate(overflowing) == []
    demo.button("Canvas").click()
    expect(demo.region("Products")).to_be_visible()
    expect(demo.chat).to_be_hidden()
    assert demo.page.evaluate(overflowing) == []
    demo.button("Chat").click()
    demo.button("Agents and threads").click()
    demo.button("New thread").click()
    expect(demo.page.get_by_role("heading", name="New thread")).to_be_visible()
    expect(demo.threads).to_be_hidden()


def test_the_command_through_a_restart(page, spawn, expected_errors):
    expected_errors.append(UNREACHABLE)
    server = spawn("demo", "--store", "sqlite:///demo.db")
    demo = Playground(page, server.url)
    demo.button(EMAIL).click()
    expect(demo.button("Approve")).to_be_visible()
    demo.box.fill("A draft")

    server.kill()
    banner = demo.chat.get_by_role("alert")
    expect(banner).to_contain_text("The server cannot be reached")
    server.start()
    expect(banner).to_be_hidden()
    demo.assert_survives_reload()
    expect(demo.box).to_have_value("A draft")
    demo.button("Approve").click()
    expect(demo.transcript).to_contain_text("Accepted for team@example.com")
    demo.wait_until_idle()

    demo.send(DASHBOARD)
    expect(demo.badge("analyst")).to_have_text("working")
    server.kill()
    expect(banner).to_contain_text("The server cannot be reached")
    server.start()
    expect(demo.transcript.locator(".notice.problem")).to_be_visible()
    demo.ask("Hello")
    expect(demo.threads.get_by_role("link")).to_have_text([EMAIL])
    page.once("dialog", lambda dialog: dialog.accept())
    demo.threads.get_by_role("link").hover()
    demo.button(f"Delete {EMAIL}").click()
    expect(demo.threads).to_contain_text("None yet")
