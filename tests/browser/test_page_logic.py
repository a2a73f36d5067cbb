"""The page's own fold, JSON Patch and Markdown cutting, run in the browser."""

import json

import jsonpatch
import pytest
from markdown_it import MarkdownIt
from playwright.sync_api import expect

from kaboo_agui.activity import fold
from tests.browser.playground import agent
from tests.support import ROOT

GOLDEN = {path.stem: json.loads(path.read_text()) for path in sorted((ROOT / "tests" / "golden").glob("*.json"))}
FOLD = """async (streams) => {
  const { Activity } = await import("./playground/activity.js");
  return JSON.stringify(JSON.parse(streams).map((events) => {
    const activity = new Activity();
    events.forEach((event) => activity.feed(event));
    return activity;
  }));
}"""


@pytest.fixture
def run(play):
    page = play(lambda: agent("lead")).page
    return lambda script, value: json.loads(page.evaluate(script, json.dumps(value)))


def test_the_fold_matches_every_golden(run):
    folded = run(FOLD, [golden["events"] for golden in GOLDEN.values()])
    assert len(folded) == 15
    assert dict(zip(GOLDEN, folded, strict=True)) == {name: golden["activity"] for name, golden in GOLDEN.items()}


def test_the_two_folds_agree_in_mid_stream(run):
    text = json.dumps({"title": 'é "a", \\', "rows": [[1.5, -2e30, True], {"b": None}]}) + " oops"
    opening = GOLDEN["run-error"]["events"][:6]
    typed = [*opening, *({"type": "TOOL_CALL_ARGS", "toolCallId": "c2", "delta": letter} for letter in text)]
    streams = [typed, *(golden["events"] for golden in GOLDEN.values())]
    prefixes = [events[:count] for events in streams for count in range(len(events) + 1)]
    assert run(FOLD, prefixes) == [fold(events).asdict() for events in prefixes]


def test_json_patch(run):
    state = {"list": [1, 2, 3], "a/b": {"~": 1}}
    operations = [
        {"op": "add", "path": "/list/-", "value": 4},
        {"op": "add", "path": "/list/0", "value": 0},
        {"op": "remove", "path": "/list/2"},
        {"op": "replace", "path": "/a~1b/~0", "value": None},
        {"op": "copy", "from": "/list", "path": "/copy"},
        {"op": "move", "from": "/list/0", "path": "/list/2"},
        {"op": "add", "path": "/__proto__", "value": {}},
        {"op": "add", "path": "/__proto__/polluted", "value": True},
        {"op": "test", "path": "/copy/0", "value": 0},
    ]
    script = """async (json) => {
      const { applyPatch } = await import("./playground/json-patch.js");
      const [state, operations] = JSON.parse(json);
      return JSON.stringify([applyPatch(state, operations), state, "polluted" in {}]);
    }"""
    assert run(script, [state, operations]) == [jsonpatch.apply_patch(state, operations), state, False]


def test_markdown_that_streams_in_pieces_equals_the_whole(play):
    code = "```python\n" + "x = 1\n\ny = 2\n" * 150 + "```\n\n"
    steps = "".join(f"{number}. step\n\n   more\n\n" for number in range(1, 120))
    text = ("## Part\n\n" + "Some *words* here.\n\n" * 100 + code + steps + "Done.\n\n") * 2
    page = play(lambda: agent("lead")).page
    script = """async (text) => {
      const { markdownView } = await import("./playground/markdown.js");
      const item = { text: "" };
      const view = markdownView(item);
      document.body.replaceChildren(view.element);
      for (const letter of text) view.update((item.text += letter));
    }"""
    page.evaluate(script, text)
    expect(page.locator(".plain")).to_have_count(0)
    pieces = page.locator(".piece").evaluate_all("pieces => pieces.map((piece) => piece.innerHTML)")
    assert len(pieces) > 4
    assert "".join(pieces) == MarkdownIt().render(text)
