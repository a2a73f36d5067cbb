"""The AG-UI converter alone: kaboo-workflows' events, and whatever else it is fed."""

import json
import random
import subprocess
import sys
from types import SimpleNamespace

import pytest

from kaboo_agui.activity import fold
from kaboo_agui.converters import AGUIStreamConverter
from kaboo_agui.events import EventType, StreamEvent
from tests.stream.kit import assert_drawable, said
from tests.support import ROOT, assert_valid


def convert(events, entry="lead", run_id="r"):
    converter = AGUIStreamConverter(thread_id="t", run_id=run_id, entry_agent_name=entry)
    chunks = [chunk for event in events for chunk in converter.convert(event)]
    chunks += [json.loads(frame.removeprefix("data:")) for frame in converter.done_marker().split("\n\n") if frame]
    chunks = json.loads(json.dumps(chunks, allow_nan=False))
    entrys = [chunk for chunk in chunks if "subagentRunId" not in chunk]
    return SimpleNamespace(
        events=chunks,
        cards=list(fold(chunks).asdict()["groups"].values()),
        chat="".join(chunk["delta"] for chunk in entrys if chunk["type"] == "TEXT_MESSAGE_CONTENT"),
        calls=[chunk["toolCallName"] for chunk in entrys if chunk["type"] == "TOOL_CALL_START"],
    )


def recording(name):
    lines = (ROOT / "tests" / "data" / "kaboo-workflows" / f"{name}.ndjson").read_text().splitlines()
    return [StreamEvent.from_dict(json.loads(line)) for line in lines]


def event(type, name="lead", **data):
    return StreamEvent(type, name, data=data)


def test_a_kaboo_workflows_delegate_is_a_card_and_its_entry_is_the_chat():
    run = convert(recording("delegate"))

    assert_valid(run)
    [card] = run.cards
    assert (card["task"], card["status"], said(card)) == ("sum", "completed", ["Three."])
    assert [(row["toolInput"], row["toolResult"]) for row in card["tools"]] == [({"a": 1, "b": 2}, "<3>")]
    assert run.chat == "Asking.Done."


def test_a_kaboo_workflows_delegate_sits_at_its_real_call():
    # A second call of that name, with no card, would read "Loading analyst..." for ever.
    assert convert(recording("delegate")).calls == ["analyst", "bad"]


def test_a_kaboo_workflows_runs_usage_covers_its_tree():
    assert fold(convert(recording("delegate")).events).asdict()["usageByRun"]["r"]["totalTokens"] == 60


def test_a_kaboo_workflows_failure_fails_the_card_or_the_run():
    delegate, entry = convert(recording("delegate-fails")), convert(recording("entry-fails"))

    assert_valid(delegate, entry)
    assert [(card["status"], card["error"]) for card in delegate.cards] == [("error", "boom")]
    assert delegate.events[-1]["type"] == "RUN_FINISHED"
    assert (entry.events[-1]["type"], entry.events[-1]["message"]) == ("RUN_ERROR", "boom")


def test_a_kaboo_workflows_graph_has_cards_and_an_answer_in_the_chat():
    run = convert(recording("graph"), "team")

    assert_valid(run)
    assert [(said(card), card["status"]) for card in run.cards] == [
        (["A says"], "completed"),
        (["B says"], "completed"),
    ]
    assert run.chat == "B says"


def test_group_ids_that_kaboo_workflows_reuses_differ_from_run_to_run():
    runs = [convert(recording("delegate"), run_id=id) for id in ("r1", "r2")]

    first, second = ({chunk.get("subagentRunId") for chunk in run.events} for run in runs)
    assert first & second == {None}


def test_an_event_with_no_group_is_placed_by_its_name():
    steps = [event("token", text="Mine."), event("token", "aide", text="Theirs."), event("agent_complete", "aide")]
    run = convert([*steps, event("agent_complete")])

    assert_valid(run)
    assert (run.chat, [(card["title"], said(card)) for card in run.cards]) == ("Mine.", [("aide", ["Theirs."])])


def test_the_done_marker_ends_a_stream_that_broke_off_and_is_otherwise_empty():
    broken = convert([event("token", "aide", text="So far", stream_group="g")])
    converter = AGUIStreamConverter(thread_id="t", run_id="r", entry_agent_name="lead")
    converter.convert(event("agent_complete"))

    assert_valid(broken)
    assert [card["status"] for card in broken.cards] == ["stopped"]
    assert (converter.done_marker(), converter.convert(event("token", text="Late"))) == ("", [])
    assert converter.content_type() == "text/event-stream"


def test_the_converters_do_not_import_strands():
    code = "import sys; from kaboo_agui.converters import AGUIStreamConverter; print('strands' in sys.modules)"

    assert subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True) == "False\n"


GROUPS, CALLS = ["g1", "g2", "g3"], ["c1", "c2", "c3"]
LIKELY = {
    "stream_group": GROUPS,
    "parent_group": GROUPS,
    "tool_call_id": CALLS,
    "tool_use_id": CALLS,
    "tool_name": ["add", "aide"],
    "tool_label": ["Adding"],
    "text": ["words"],
    "input": ["{", '{"a": 1}'],
    "tool_input": [{"a": 1}],
    "tool_result": ["3"],
    "status": ["success", "completed", "error", "cancelled", "interrupted"],
    "usage": [{"input_tokens": 1, "output_tokens": 2, "cost": 0.5}],
    "target": ["input", "output"],
    "interrupt_id": ["i1", "i2"],
    "reason": ["Sure?", {"type": "form"}],
    "name": ["ping"],
    "value": [1],
}
RARE = {
    "inline_chat_owner": [True],
    "delegate": [True],
    "frontend": [True],
    "own_call": ["aide"],
    "structured_output": [{"a": 1}],
    "usage_by_model": [[{"model": "m", "total_tokens": 3}]],
    "delta": ['{"a"'],
    "snapshot": [{"a": 1}],
    "code": ["CODE"],
    "trace_id": ["abc"],
}
JUNK = [None, "", 0, -1.5, True, [], [1], {}, {"input_tokens": True, "total_tokens": "many"}, {"type": 5}]
COMMON = ["token", "reasoning", "tool_input", "tool_start", "tool_end", "stream_group_start"]


def any_event(rng, junk):
    data = {
        key: rng.choice(JUNK if rng.random() < junk else values)
        for keys, chance in ((LIKELY, 0.75), (RARE, 0.2))
        for key, values in keys.items()
        if rng.random() < chance
    }
    return StreamEvent(rng.choice([*EventType, *COMMON * 4, "unknown"]), rng.choice(["lead", "aide", ""]), data=data)


@pytest.mark.parametrize("junk", [0, 0.25], ids=["any order", "any values"])
@pytest.mark.parametrize("seed", range(5))
def test_whatever_it_is_fed_the_stream_is_valid(seed, junk):
    rng, runs = random.Random(seed), []
    for n in range(20):
        opening = [event("session_start")] * rng.randrange(2)
        runs.append(convert(opening + [any_event(rng, junk) for _ in range(rng.randint(1, 60))], run_id=f"r{n}"))
        assert_drawable(runs[-1])
        assert all(card["status"] != "active" for card in runs[-1].cards)

    for run in runs:
        assert_valid(run)


@pytest.mark.parametrize(("then", "last"), [([("token", {"text": "Hello"})], "RUN_FINISHED"), ([], "RUN_ERROR")])
def test_a_kaboo_workflows_model_call_that_is_retried_fails_the_run_only_if_the_retries_do(then, last):
    throttled = ("error", {"text": "slow down", "exception_type": "ModelThrottledException"})
    steps = [("stream_group_start", {}), throttled, *then, ("stream_group_end", {"status": "error"})]
    converter = AGUIStreamConverter(thread_id="t", run_id="r", entry_agent_name="lead")

    given = [StreamEvent(type, "lead", data={**data, "stream_group": "lead"}) for type, data in steps]
    events = [chunk for event in given for chunk in converter.convert(event)]

    assert_valid(events)
    assert events[-1]["type"] == last
    assert [event["delta"] for event in events if "delta" in event] == [data["text"] for _, data in then]
