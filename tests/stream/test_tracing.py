"""Traces, under OpenTelemetry's real SDK."""

import json
import subprocess
import sys

import pytest

from tests.stream.kit import agent, card, graph, run_once
from tests.support import ROOT


@pytest.fixture(scope="module")
def traced():
    return json.loads(subprocess.check_output([sys.executable, "-m", "tests.stream.traced"], cwd=ROOT))


def test_the_run_and_its_cards_name_the_one_trace_that_holds_their_spans(traced):
    ids = []
    for run in traced["served"]:
        [trace_id] = {span["trace"] for span in run["spans"]}
        assert list(run["activity"]["traceByRun"].values()) == [trace_id]
        assert [card["traceId"] for card in run["activity"]["groups"].values()] == [trace_id] * 3
        ids.append(trace_id)
    assert len(set(ids)) == 2


def test_strands_spans_are_as_without_the_server_under_one_of_the_run(traced):
    root = "kaboo_agui.run default"

    def shape(spans):
        return [(s["name"], s["parent"] or root, s["keys"], s["model"]) for s in spans if s["name"] != root]

    for run in traced["served"]:
        assert shape(run["spans"]) == shape(traced["alone"])
        assert [span["name"] for span in run["spans"] if span["parent"] is None] == [root]


def test_runs_that_finish_or_are_stopped_log_no_context_error(traced):
    assert traced["log"] == []


async def test_without_an_sdk_there_is_no_trace_id():
    run = await run_once(lambda: graph(agent("node", "Hi.")))

    assert "traceId" not in card(run, "node")
    assert "traceByRun" not in run.activity.asdict()
