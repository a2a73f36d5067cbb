"""The real @copilotkit/core against a real server. tests/node/copilotkit.mjs plays the scenes."""

import json
import subprocess

import httpx
import pytest

from kaboo_agui.testing import call
from tests.support import ROOT, require_node, serving
from tests.threads.kit import agent, app_of, by_prompt, report

PAINT = [call("paint", colour="red"), report]


def team():
    child = agent("child", *by_prompt(pay=[call("pay", amount=5), report], hold=[call("hold")], paint=PAINT))
    steps = by_prompt(
        keep=[call("remember", key="kept", value="yes"), "Kept."],
        paint=PAINT,
        deep_paint=[call("child", input="paint"), report],
        Suggest=[call("copilotkitSuggest", suggestions=[{"title": "More", "message": "Tell me more"}])],
        **{word: [call("child", input=word), report] for word in ("pay", "hold")},
    )
    return agent("lead", *steps, tools=[child.as_tool()])


@pytest.fixture(scope="module")
def seen(tmp_path_factory):
    node = require_node()
    with pytest.MonkeyPatch.context() as patch, serving(app_of(team, list_threads=True)) as url:
        patch.setenv("LEDGER", str(tmp_path_factory.mktemp("copilotkit") / "ledger"))
        script = ROOT / "tests" / "node" / "copilotkit.mjs"
        scenes = json.loads(subprocess.run([node, script, url], stdout=subprocess.PIPE, check=True, timeout=90).stdout)
        return {**scenes, "left": httpx.get(f"{url}/threads", trust_env=False).json()["threads"]}


def test_a_conversation_and_its_state_come_back_on_connect(seen):
    live = seen["run"]["live"]

    assert live["chat"] == ["user: keep", "tool: noted", "assistant: Kept.", "user: hello", "assistant: re: hello"]
    assert (live["state"], live["errors"]) == ({"kept": "yes"}, [])
    assert seen["run"]["reloaded"] == live


def test_stop_ends_the_run_and_the_next_message_is_taken(seen):
    assert (seen["stop"]["after"]["chat"][-1], seen["stop"]["after"]["errors"]) == ("assistant: re: hello", [])
    assert seen["stop"]["stopped"]["outcome"] == "cancelled"


def test_a_second_page_follows_a_live_run_and_can_stop_it(seen):
    assert seen["rejoin"]["second"] == seen["rejoin"]["first"]
    assert seen["rejoin"]["first"]["outcome"] == "cancelled"


def test_a_busy_thread_is_reported_as_locked(seen):
    assert seen["rejoin"]["third"]["errors"] == ["agent_thread_locked"]


def test_an_approval_is_offered_after_a_reload_and_resumes_the_delegate(seen):
    paused, live, reloaded = (seen["resume"][key] for key in ("paused", "live", "reloaded"))

    assert (paused["waiting"], live["waiting"], live["errors"]) == (["pay"], [], [])
    assert live["calls"] == ['child{"input": "pay"}', 'pay{"amount": 5}']
    assert live["chat"][-1] == "assistant: paid 5"
    assert reloaded == live


def test_a_frontend_tool_runs_once_for_the_entry_and_for_a_delegate(seen):
    live = seen["frontendTool"]["live"]

    assert (seen["frontendTool"]["handled"], live["errors"]) == ([{"colour": "red"}] * 2, [])
    assert live["chat"].count("assistant: painted") == 2
    assert seen["frontendTool"]["reloaded"]["calls"] == live["calls"]


def test_suggestions_arrive_and_leave_no_thread(seen):
    assert seen["suggestions"] == ["More"]
    assert seen["threads"] == ["suggestions", "frontendTool", "resume", "rejoin", "stop", "run"]


def test_its_thread_store_renames_archives_and_deletes(seen):
    names = {thread["id"]: thread["name"] for thread in seen["left"]}

    assert (names["run"], {"stop", "rejoin"} & set(names)) == ("Renamed", set())


def test_it_logs_no_warning(seen):
    assert seen["problems"] == []
