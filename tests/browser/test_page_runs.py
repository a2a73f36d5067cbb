"""Runs in progress, pauses, failures, threads and access."""

import base64
import itertools

from playwright.sync_api import expect
from pydantic import BaseModel
from starlette.applications import Starlette
from starlette.routing import Mount
from strands import ToolContext, tool

from kaboo_agui import Limits, create_app, current_run
from kaboo_agui.auth import bearer_tokens
from kaboo_agui.testing import call
from tests.browser.playground import Gate, Playground, agent, last_result

PIXEL = base64.b64decode("R0lGODlhAQABAAAAACH5BAEKAAEALAAAAAABAAEAAAICTAEAOw==")


@tool
def send_mail(to: str) -> str:
    """Send a mail."""
    return f"sent to {to}"


def delegating(*steps, tools=(), **options):
    def team():
        helper = agent("helper", *steps, tools=tools, **options)
        return agent("lead", call("helper", input="Help me"), "All done.", tools=[helper.as_tool()])

    return team


def test_reload_in_mid_run_then_watch_it_end(play):
    gate = Gate()
    app = play(delegating(["First half. ", gate, "Second half."]))
    app.send("Go")
    expect(app.card("helper")).to_contain_text("First half.")
    expect(app.canvas.get_by_role("group", name="Working now")).to_contain_text("helper")
    app.assert_survives_reload()
    expect(app.badge("helper")).to_have_text("working")
    gate.open()
    app.wait_until_idle()
    expect(app.card("helper").get_by_text("First half.")).to_have_count(1)
    expect(app.card("helper")).to_contain_text("Second half.")
    expect(app.canvas.get_by_role("group", name="Working now")).to_be_hidden()


def test_stop(play):
    app = play(delegating(["Starting. ", Gate()]))
    app.send("Go")
    expect(app.card("helper")).to_contain_text("Starting.")
    app.page.reload()
    app.button("Stop").click()
    expect(app.badge("helper")).to_have_text("stopped")
    expect(app.transcript.locator(".notice")).to_have_text("Stopped")
    app.wait_until_idle()
    app.assert_survives_reload()


def test_a_ghost_stands_in_for_a_widget(play):
    gate = Gate()

    @tool
    async def add_metric(title: str, value: float) -> str:
        """Add a metric."""
        await gate()
        current_run().state.append("/kaboo_workspace/widgets", {"kind": "metric", "title": title, "value": value})
        current_run().state.set("/notes", {"seen": [title]})
        return "added"

    app = play(delegating(call("add_metric", title="Visitors", value=1200), "Added.", tools=[add_metric]))
    app.send("Go")
    expect(app.canvas.locator(".ghost")).to_contain_text("Visitors")
    gate.open()
    expect(app.region("Visitors")).to_contain_text("1,200")
    expect(app.canvas.locator(".ghost")).to_have_count(0)
    expect(app.region("Shared state")).to_contain_text("Visitors")
    expect(app.region("Shared state")).not_to_contain_text("kaboo_workspace")


def test_regenerate_replaces_the_last_turn(play):
    numbers = itertools.count(1)
    app = play(lambda: agent("lead", lambda messages: f"Answer {next(numbers)}."))
    app.ask("One")
    app.ask("Two")
    app.button("Regenerate").click()
    expect(app.transcript.locator("> *")).to_have_text(["One", "Answer 1.", "Two", "Answer 3."])
    app.wait_until_idle()
    app.assert_survives_reload()


def test_two_approvals_of_a_delegate(play):
    calls = [call("send_mail", to="ana"), call("send_mail", to="bo")]
    app = play(delegating(calls, "Mailed.", tools=[send_mail]), approve=["send_*"])
    app.send("Go")
    ana, bo = (
        app.region("helper needs approval").filter(has=app.page.get_by_text(to, exact=True)) for to in ("ana", "bo")
    )
    ana.get_by_role("button", name="Approve", exact=True).click()
    expect(ana).to_contain_text("Answered.")
    bo.get_by_label("Reason for denying").fill("wrong person")
    bo.get_by_role("button", name="Deny").click()
    app.wait_until_idle()
    expect(app.tool("send_mail").first).to_have_attribute("data-status", "success")
    expect(app.tool("send_mail").last).to_have_attribute("data-status", "cancelled")
    app.tool("send_mail").last.click()
    expect(app.tool("send_mail").last).to_contain_text("wrong person")


def test_an_expired_approval_says_so_and_the_thread_goes_on(play):
    limits = Limits(approval_seconds=0.001)
    app = play(
        delegating(call("send_mail", to="ana"), last_result, tools=[send_mail]), approve=["*_mail"], limits=limits
    )
    app.send("Go")
    expect(app.chat.locator(".pause")).to_contain_text("Expired")
    app.button("Approve").click()
    app.wait_until_idle()
    expect(app.tool("send_mail").locator(".note")).to_have_text("expired")
    app.send("Again")
    expect(app.button("Approve")).to_be_enabled()


def test_by_keyboard_alone(play):
    app = play(delegating(call("send_mail", to="ana"), last_result, tools=[send_mail]), approve=["send_*"])
    keyboard = app.page.keyboard
    expect(app.box).to_be_focused()
    for key in ("a", "Shift+Enter", "b", "Enter"):
        keyboard.press(key)
    expect(app.button("Approve")).to_be_enabled()
    assert app.transcript.locator(".bubble").inner_text() == "a\nb"
    # Backwards past Attach, Deny, its reason, Edit and Approve for this thread.
    for _ in range(6):
        keyboard.press("Shift+Tab")
    expect(app.button("Approve")).to_be_focused()
    keyboard.press("Enter")
    expect(app.card("helper")).to_contain_text("The tool said: sent to ana")
    expect(app.box).to_be_focused()


def test_several_questions(play):
    questions = [{"question": "Toppings?", "options": ["Ham", "Egg"], "multiple": True}, {"question": "Name?"}]
    app = play(lambda: agent("lead", call("ask_user", questions=questions), last_result))
    app.send("Go")
    app.page.get_by_label("Ham").check()
    app.page.get_by_label("Something else").fill("Kale")
    app.page.get_by_label("Your answer").fill("Ana")
    app.page.keyboard.press("Enter")
    expect(app.transcript).to_contain_text('{"Toppings?":["Ham","Kale"],"Name?":"Ana"}')


def test_a_tools_own_interrupt_takes_json(play):
    @tool(context=True)
    def pick(tool_context: ToolContext) -> str:
        """Pick a seat."""
        return f"seat {tool_context.interrupt('seat', reason={'type': 'seat-map', 'message': 'Which seat?'})['row']}"

    app = play(lambda: agent("lead", call("pick"), last_result, tools=[pick]))
    app.send("Go")
    expect(app.chat.locator(".pause")).to_contain_text("Which seat?")
    app.page.get_by_label("Answer as JSON").fill('{"row": 7}')
    app.button("Answer").click()
    expect(app.transcript).to_contain_text("The tool said: seat 7")


def test_structured_output(play):
    class Forecast(BaseModel):
        celsius: int

    app = play(delegating(call("Forecast", celsius=4), structured_output_model=Forecast))
    app.ask("Go")
    expect(app.card("helper").locator(".output")).to_have_text("Forecastcelsius4")


def test_the_entry_agents_structured_output(play):
    class Forecast(BaseModel):
        celsius: int

    app = play(lambda: agent("lead", call("Forecast", celsius=4), structured_output_model=Forecast))
    app.ask("Go")
    expect(app.transcript.locator("> .output")).to_have_text("Outputcelsius4")
    app.assert_survives_reload()


def test_failures_are_shown(play):
    @tool
    def query() -> dict:
        """Query."""
        return {"status": "error", "content": [{"text": "No such table"}]}

    def team():
        helper = agent("helper", call("query"), RuntimeError("helper broke"), tools=[query])
        return agent("lead", call("helper", input="Help"), RuntimeError("lead broke"), tools=[helper.as_tool()])

    app = play(team, debug=True)
    app.ask("Go")
    expect(app.tool("query").locator(".problem")).to_have_text("No such table")
    expect(app.badge("helper")).to_have_text("failed")
    expect(app.card("helper")).to_contain_text("helper broke")
    expect(app.transcript.locator(".notice")).to_contain_text("lead broke")
    app.assert_survives_reload()
    app.button("Timeline").click()
    expect(app.page.get_by_role("row", name="Whole run")).to_have_attribute("data-status", "error")


def test_attachments_reach_the_model(play):
    app = play(lambda: agent("lead", lambda messages: " ".join(sorted(next(iter(b)) for b in messages[-1]["content"]))))
    files = [("dot.gif", "image/gif", PIXEL), ("plan.txt", "text/plain", b"plan"), ("old.txt", "text/plain", b"old")]
    files.append(("blank.txt", "text/plain", b""))
    app.page.locator("input[type=file]").set_input_files([{"name": n, "mimeType": t, "buffer": b} for n, t, b in files])
    expect(app.chat.get_by_role("alert")).to_have_text("Could not attach blank.txt: it is empty")
    app.button("Remove old.txt").click()
    app.ask("Look")
    expect(app.transcript.locator(".markdown")).to_contain_text("document image text")
    app.assert_survives_reload()
    expect(app.transcript.locator(".attachment")).to_have_text(["dot.gif", "plan.txt"])
    expect(app.transcript.locator("img")).to_have_js_property("naturalWidth", 1)


def test_an_unsent_message_is_kept(play, expected_errors):
    expected_errors.extend(["ERR_INTERNET_DISCONNECTED", "413"])
    app = play(lambda: agent("lead", "Hi."), limits=Limits(body_bytes=4000))
    app.box.fill("long " * 1000)
    app.box.press("Enter")
    expect(app.chat.get_by_role("alert")).to_contain_text("HTTP 413")
    expect(app.box).to_have_value(("long " * 1000).strip())

    app.box.fill("Hello")
    app.page.context.set_offline(True)
    app.box.press("Enter")
    expect(app.chat.get_by_role("alert")).to_contain_text("The server cannot be reached")
    expect(app.box).to_have_value("Hello")
    expect(app.transcript).not_to_contain_text("Hello")
    app.page.context.set_offline(False)
    app.button("Send").click()
    expect(app.transcript.locator("> *")).to_have_text(["Hello", "Hi."])


def test_a_second_tab_joins_the_run_that_refused_it(play):
    gate = Gate()
    first = play(lambda: agent("lead", ["Busy. ", gate]))
    expect(first.box).to_be_visible()
    second = Playground(first.page.context.new_page(), first.url)
    second.page.goto(first.page.url)
    expect(second.chat.locator(".welcome")).to_be_visible()
    first.send("Mine")
    expect(first.transcript).to_contain_text("Busy.")
    second.box.fill("Also mine")
    second.box.press("Enter")
    expect(second.transcript.locator("> *")).to_have_text(["Mine", "Busy."])
    expect(second.chat.get_by_role("alert")).to_be_visible()
    expect(second.box).to_have_value("Also mine")
    gate.open()
    second.wait_until_idle()


def test_agents_and_this_browsers_threads(play):
    def poet():
        """Writes verse.

        - A haiku, please
        """
        return agent("poet", "Verse.")

    app = play({"plain": lambda: agent("plain", "Prose."), "poet": poet})
    app.ask("First")
    app.button("New thread").click()
    expect(app.transcript).to_be_empty()
    app.ask("Second")
    expect(app.threads.get_by_role("link")).to_have_text(["Second", "First"])
    app.threads.get_by_role("link", name="First").click()
    expect(app.transcript.locator("> *")).to_have_text(["First", "Prose."])
    app.page.get_by_role("combobox", name="Agent").select_option("poet")
    app.button("A haiku, please").click()
    expect(app.transcript).to_contain_text("Verse.")
    expect(app.threads.get_by_role("link")).to_have_text(["A haiku, please"])


def test_a_token_under_a_prefix(page, serve, expected_errors):
    expected_errors.append("401")
    token = "a-long-enough-token-for-this-test"
    auth = bearer_tokens({token: "ana"})
    inner = create_app(lambda: agent("lead", "**Hi.**"), store="memory://", playground=True, auth=auth)
    app = Playground(page, serve(Starlette(routes=[Mount("/team/a", inner)])) + "/team/a")
    page.get_by_role("textbox", name="Token").fill("wrong")
    app.button("Sign in").click()
    expect(page.get_by_role("alert")).to_have_text("The server did not accept that token.")
    page.get_by_role("textbox", name="Token").fill(token)
    app.button("Sign in").click()
    app.ask("Hello")
    expect(app.transcript.locator("strong")).to_have_text("Hi.")
    app.assert_survives_reload()
    assert token not in page.evaluate("JSON.stringify(localStorage)") + page.url


def test_the_theme_follows_the_system_until_switched(play):
    app = play(lambda: agent("lead"))
    body = app.page.locator("body")
    expect(body).to_have_css("background-color", "rgb(255, 255, 255)")
    app.page.emulate_media(color_scheme="dark")
    expect(body).not_to_have_css("background-color", "rgb(255, 255, 255)")
    app.button("Switch theme").click()
    app.page.reload()
    expect(body).to_have_css("background-color", "rgb(255, 255, 255)")
