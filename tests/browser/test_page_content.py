"""Content that is odd, hostile or large."""

from playwright.sync_api import expect
from strands import tool

from kaboo_agui import current_run
from kaboo_agui.testing import call, think
from tests.browser.playground import agent

MARKUP = "<img src=x onerror=alert(1)><b>bold</b>"


def with_state(state):
    def team():
        for key, value in state.items():
            current_run().state.set(f"/{key}", value)
        return agent("lead", "Done.")

    return team


def test_markup_stays_text(play):
    @tool
    def echo(text: str) -> str:
        """Echo."""
        widgets = [
            {"kind": "metric", "title": text, "value": 1, "unit": text, "note": text},
            {"kind": "bar", "title": text, "labels": [text], "values": [1]},
            {"kind": "table", "title": text, "columns": [text], "rows": [[text]]},
        ]
        current_run().state.set("/kaboo_workspace", {"widgets": widgets, text: text})
        return text

    def team():
        question = call("ask_user", questions=[{"question": MARKUP, "options": [MARKUP]}])
        helper = agent(MARKUP, [MARKUP, call("echo", text=MARKUP)], question, tools=[echo])
        links = "[script](javascript:alert(1)) [web](http://127.0.0.1:9/a) ![picture](http://127.0.0.1:9/b.png)"
        reply = [think(MARKUP), f"{MARKUP}\n\n{links}", call("helper", input=MARKUP)]
        return agent("lead", reply, tools=[helper.as_tool(name="helper")])

    app = play(team)
    app.send(MARKUP)
    expect(app.chat.locator(".pause")).to_contain_text(MARKUP)
    expect(app.canvas.get_by_role("cell")).to_have_text(MARKUP)
    expect(app.transcript.locator(".markdown a")).to_have_text(["web", "picture"])
    app.chat.get_by_text("Reasoning").click()
    app.tool("echo").click()
    for view in ("Canvas", "Timeline", "Events"):
        app.button(view).click()
        expect(app.region(view)).to_contain_text(MARKUP)
        expect(app.page.locator("body").locator("b, img:not([src$='icon.svg'])")).to_have_count(0)


def test_odd_widgets(play):
    drawn = [
        {"kind": "bar", "title": "Signs", "labels": ["a"], "values": [-5, 0, 5]},
        {"kind": "line", "title": "Flat", "labels": [], "values": [0, 0]},
        {"kind": "line", "title": "One", "labels": [None], "values": [3]},
        {"kind": "bar", "title": "Extreme", "labels": [], "values": [-9e299, 9e299, 5e-324]},
        {"kind": "line", "title": "Long", "labels": list(range(3000)), "values": list(range(3000))},
        {"kind": "table", "title": {"a": 1}, "columns": ["a", None], "rows": [[], [{"b": 1}, 2, 3]]},
    ]
    unknown = [None, 7, 7, "text", [], {"kind": "constructor"}, {"kind": "bar", "values": ["x"]}, {"kind": "metric"}]
    unknown.append({"kind": "bar", "labels": [], "values": [1.7e308]})
    app = play(with_state({"kaboo_workspace": {"widgets": drawn + unknown}}))
    app.ask("Go")
    expect(app.canvas.locator("[data-kind=json]")).to_have_count(len(unknown))
    expect(app.canvas.locator(".widget")).to_have_count(len(drawn + unknown))
    expect(app.region("Signs").get_by_role("img")).to_have_accessible_name("a: \N{MINUS SIGN}5, : 0, : 5")


def test_large_state_is_drawn_a_page_at_a_time(play):
    app = play(with_state({"rows": list(range(50_000))}))
    app.ask("Go")
    app.canvas.get_by_text("50,000 items").click()
    expect(app.canvas.locator(".json-number")).to_have_count(100)
    app.button("Show more (49900 left)").click()
    expect(app.canvas.locator(".json-number")).to_have_count(200)


def test_fifty_cards(play):
    def team():
        helpers = [agent(f"helper{number}", "Some **words** of mine. " * 5, pace=0.005) for number in range(50)]
        calls = [call(helper.name, input="Go") for helper in helpers]
        return agent("lead", calls, "All done.", tools=[helper.as_tool() for helper in helpers])

    app = play(team)
    app.ask("Go")
    expect(app.chat.locator(".badge")).to_have_text(["done"] * 50)
    expect(app.chat.locator(".card strong")).to_have_count(250)
    expect(app.chat.get_by_text("All done.")).to_be_in_viewport()

    # Drawing a frame must not touch what has not changed.
    changes = app.page.evaluate(
        """() => {
          const observer = new MutationObserver(() => {});
          const everything = { subtree: true, childList: true, attributes: true, characterData: true };
          observer.observe(document.querySelector(".transcript"), everything);
          dispatchEvent(new HashChangeEvent("hashchange"));
          return observer.takeRecords().length;
        }"""
    )
    assert changes == 0


def test_a_long_answer_is_rendered_about_once(play):
    paragraph = "Some **bold** words, then " + "antidisestablishmentarianism " * 16 + "\n\n"
    count = 100_000 // len(paragraph) + 1
    app = play(lambda: agent("lead", paragraph * count + "The end.", pace=0.0005))
    sizes = []
    app.page.on("request", lambda sent: sent.url.endswith("/markdown") and sizes.append(len(sent.post_data)))
    app.ask("Go")
    expect(app.transcript.locator("strong")).to_have_count(count)
    expect(app.chat.get_by_text("The end.")).to_be_in_viewport()
    assert sum(sizes) < 120_000 + 2_500 * len(sizes)
