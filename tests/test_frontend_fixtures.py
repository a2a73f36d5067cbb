"""The files in frontend-fixtures are what the server sends today, and their README's test passes."""

import json
import re
import subprocess
import sys

import pytest

from tests.support import ROOT, assert_valid, require_node

FOLDER = ROOT / "frontend-fixtures"
NAMES = sorted(path.stem for path in FOLDER.glob("*.json"))
CARDS = {
    "chat": [],
    "reasoning": [],
    "delegate": ["completed"],
    "nested": ["completed", "completed"],
    "parallel": ["completed", "completed"],
    "swarm": ["completed", "completed"],
    "graph": ["completed", "completed"],
    "canvas": ["completed"],
    "approval": ["interrupted"],
    "approval-resumed": ["completed"],
    "question": ["interrupted"],
    "question-answered": ["completed"],
    "stop": ["stopped"],
    "failure": ["error"],
    "replay": ["completed"],
}


def test_the_fixtures_have_not_drifted(tmp_path):
    subprocess.run([sys.executable, FOLDER / "recorder", tmp_path], check=True)
    assert sorted(path.stem for path in tmp_path.glob("*.json")) == NAMES
    for name in NAMES:
        recorded, kept = ((folder / f"{name}.json").read_text().splitlines() for folder in (tmp_path, FOLDER))
        assert recorded == kept, f"{name}.json has drifted. If that is meant, run `python frontend-fixtures/recorder`"


@pytest.mark.parametrize("name", NAMES)
def test_each_is_valid_and_shows_its_scenario(name):
    """A new recording would otherwise bless a scenario that has broken."""
    fixture = json.loads((FOLDER / f"{name}.json").read_text())
    assert_valid(fixture["events"])
    assert [group["status"] for group in fixture["activity"]["groups"].values()] == CARDS[name]
    assert ("errorByRun" in fixture["activity"]) == (name == "failure")


def test_the_readme_example_passes(tmp_path):
    node = require_node()
    [example] = re.findall(r"```js\n(.*?)```", (FOLDER / "README.md").read_text(), re.DOTALL)
    (tmp_path / "canvas.test.mjs").write_text(example)
    (tmp_path / "frontend-fixtures").symlink_to(FOLDER)
    (tmp_path / "node_modules").symlink_to(ROOT / "tests" / "node" / "node_modules")
    result = subprocess.run([node, "--test", "--test-reporter=tap", "canvas.test.mjs"], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout
    assert "ok 1 - the designer draws two charts" in result.stdout
