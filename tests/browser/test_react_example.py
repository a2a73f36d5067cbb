"""The React example on the real CopilotKit, on an origin of its own, against the demo's team."""

import asyncio
import fcntl
import re
import subprocess
import threading
from functools import partial

import pytest
from playwright.sync_api import expect
from starlette.applications import Starlette
from starlette.responses import HTMLResponse
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from strands import Agent, tool

from kaboo_agui import create_app
from kaboo_agui.demo import APPROVE, PROMPTS, _team, team
from kaboo_agui.testing import ScriptedModel
from tests.support import ROOT, require_node, require_program

EXAMPLE = ROOT / "examples" / "react"
DASHBOARD, EMAIL, REGIONS = PROMPTS

pytestmark = pytest.mark.timeout(400)  # The first test waits for the build.


@pytest.fixture(scope="module")
def built(tmp_path_factory, request):
    """The example, type-checked and built once, however many workers ask for it."""
    require_node(EXAMPLE)
    base = tmp_path_factory.getbasetemp()
    shared = base.parent if hasattr(request.config, "workerinput") else base
    folder = shared / "react-example"
    with (shared / "react-example.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "index.html").exists():
            subprocess.run([require_program("npm"), "run", "build", "--", "--outDir", folder], cwd=EXAMPLE, check=True)
    return folder


class Example:
    def __init__(self, page):
        self.page = page
        self.chat = page.get_by_role("region", name="Chat")
        self.canvas = page.get_by_role("region", name="Canvas")
        self.input = self.chat.get_by_role("textbox")
        self.statuses = self.chat.locator(".status")
        self.widgets = self.canvas.get_by_role("figure")

    def send(self, text):
        self.input.fill(text)
        self.chat.get_by_test_id("copilot-send-button").click()

    def click(self, name):
        self.page.get_by_role("button", name=name, exact=True).click()

    def card(self, title):
        return self.chat.get_by_role("article", name=title)

    def says(self, text):
        expect(self.chat.get_by_text(text)).to_be_visible()

    def assert_dashboard(self):
        self.says("Your dashboard is ready.")
        expect(self.statuses).to_have_text(["done"] * 3)
        expect(self.widgets).to_have_count(6)
        self.says("or “Add a regional breakdown”.")

    def assert_survives_reload(self):
        expect(self.chat.get_by_test_id("copilot-chat")).to_have_attribute("data-copilot-running", "false")
        parts = self.chat.get_by_test_id("copilot-message-list"), self.canvas
        before = [part.text_content() for part in parts]
        self.page.reload()
        for part, text in zip(parts, before, strict=True):
            # How long the agent thought is measured by the page itself.
            expect(part).to_have_text(re.compile(".*".join(map(re.escape, re.split(r"Thought for .*?seconds?", text)))))


@pytest.fixture
def visit(page, serve, built):
    """`visit(url)` opens the example, pointed at that server."""

    def visit(runtime_url):
        html = (built / "index.html").read_text().replace("http://127.0.0.1:8000", runtime_url)
        assert runtime_url in html
        site = Starlette(routes=[Route("/", HTMLResponse(html)), Mount("/", StaticFiles(directory=built))])
        with page.expect_response(re.compile("/connect$")):
            page.goto(serve(site))
        return Example(page)

    return visit


@pytest.fixture
def example(visit, serve):
    return visit(serve(create_app(partial(team, pace=0), store="memory://", approve=APPROVE)))


@pytest.fixture
def forecast_may_end(monkeypatch):
    """Hold the run in the forecaster's first tool, two cards deep, until this event is set."""
    may_end, real = threading.Event(), _team.forecast_revenue

    @tool
    async def forecast_revenue() -> dict:
        """Forecast, when the test allows."""
        while not may_end.is_set():
            await asyncio.sleep(0.02)
        return real()

    monkeypatch.setattr(_team, "forecast_revenue", forecast_revenue)
    return may_end


def test_cards_and_canvas(example):
    example.click(DASHBOARD)
    example.assert_dashboard()
    expect(example.card("analyst").get_by_role("article", name="forecaster")).to_contain_text("next quarter brings")
    expect(example.card("designer")).to_contain_text("Chart sales by product, with a table.")
    example.says("I'll rank the products first.")  # Once: in its card, and not in the chat as well.
    expect(example.canvas.get_by_role("figure", name="Revenue", exact=True)).to_contain_text(re.compile(r"\$[\d,]+"))
    expect(example.canvas.get_by_role("figure", name="Revenue by product").get_by_role("meter")).to_have_count(4)
    expect(example.canvas.get_by_role("row")).to_have_count(5)
    example.assert_survives_reload()


def test_drill_in(example):
    example.send(DASHBOARD)
    example.assert_dashboard()
    example.click("Open forecaster")
    crumbs = example.page.get_by_role("navigation", name="Breadcrumb").locator("> *")
    expect(crumbs).to_have_text(["Chat", "analyst", "forecaster"])
    expect(example.chat.get_by_role("article")).to_have_count(1)
    example.card("forecaster").get_by_text("forecast_revenue").click()
    expect(example.card("forecaster").get_by_text('"actual"')).to_be_visible()

    example.click("analyst")
    expect(example.chat.get_by_role("article")).to_have_count(2)
    example.click("Chat")
    example.says("Your dashboard is ready.")


@pytest.mark.parametrize("reload", [False, True], ids=["live", "reloaded"])
@pytest.mark.parametrize(
    ("button", "reply"), [("Approve", "Accepted for team@"), ("Deny", "I did not send")], ids=["approve", "deny"]
)
def test_approval(example, reload, button, reply):
    example.send(EMAIL)
    prompt = example.chat.get_by_role("group", name="Allow send_report?")
    expect(prompt).to_contain_text("team@example.com")
    if reload:
        example.page.reload()
    expect(prompt).to_be_visible()
    expect(example.input).to_be_disabled()
    expect(example.chat.get_by_role("button", name=DASHBOARD)).to_be_hidden()
    example.click(button)
    expect(example.chat.locator("p", has_text=reply)).to_be_visible()
    expect(prompt).to_have_count(0)
    expect(example.input).to_be_enabled()
    example.assert_survives_reload()


@pytest.mark.parametrize("reload", [False, True], ids=["live", "reloaded"])
def test_a_delegate_asks_a_question(example, reload):
    example.send(REGIONS)
    expect(example.statuses).to_have_text(["needs input"])
    if reload:
        example.page.reload()
    example.chat.get_by_role("radio", name="Units sold").check()
    expect(example.input).to_be_disabled()
    example.click("Answer")
    expect(example.canvas.get_by_role("figure", name="Units by region")).to_be_visible()
    expect(example.statuses).to_have_text(["done"])
    expect(example.input).to_be_enabled()
    example.assert_survives_reload()
    expect(example.chat.get_by_role("radio")).to_have_count(0)


def assert_held(example):
    expect(example.card("forecaster")).to_contain_text("forecast_revenue…")
    expect(example.statuses).to_have_text(["working", "working", "done"])
    expect(example.canvas.get_by_role("status")).to_have_text("Working: analyst, forecaster")
    expect(example.widgets).to_have_count(5)


def test_reload_in_mid_run(example, forecast_may_end):
    example.send(DASHBOARD)
    assert_held(example)
    example.page.reload()
    assert_held(example)
    forecast_may_end.set()
    example.assert_dashboard()
    example.says("I'll start with the totals.")


@pytest.mark.parametrize("reload", [False, True], ids=["live", "reloaded"])
def test_stop(example, forecast_may_end, reload):
    example.send(DASHBOARD)
    assert_held(example)
    if reload:
        example.page.reload()
        assert_held(example)
    example.chat.get_by_test_id("copilot-send-button").click()  # It is the stop button during a run.
    expect(example.statuses).to_have_text(["stopped", "stopped", "done"])
    example.assert_survives_reload()

    example.send("Hello")
    example.says("it knows just three requests")


def test_reload_after_a_server_restart(visit, spawn):
    server = spawn("demo", "--store", "sqlite:///threads.db")
    example = visit(server.url)
    example.send(DASHBOARD)
    example.assert_dashboard()
    example.send(EMAIL)
    example.says("Allow send_report?")

    server.kill()
    server.start()
    example.page.reload()
    example.assert_dashboard()
    example.click("Approve")
    expect(example.chat.locator("p", has_text="Accepted for team@example.com")).to_be_visible()


def test_a_failure_is_shown(visit, serve, expected_errors):
    expected_errors.append("The agent failed")  # CopilotKit logs every RUN_ERROR.
    app = create_app(lambda: Agent(model=ScriptedModel(RuntimeError("down")), callback_handler=None), store="memory://")
    example = visit(serve(app))
    example.send("Hello")
    expect(example.chat.get_by_role("alert")).to_contain_text("The agent failed")
    example.page.reload()
    expect(example.chat.get_by_role("alert")).to_contain_text("The agent failed")
