import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kaboo_agui.activity import Activity, Usage, fold

GOLDEN = {path.stem: json.loads(path.read_text()) for path in sorted((Path(__file__).parent / "golden").glob("*.json"))}
RUN = {"type": "RUN_STARTED", "threadId": "t", "runId": "r"}
GROUP = {"type": "SUBAGENT_STARTED", "subagentRunId": "g", "name": "analyst"}
CALL = {"type": "TOOL_CALL_START", "toolCallId": "c", "toolCallName": "plot", "subagentRunId": "g", "timestamp": 1}


def args(*deltas):
    return [{"type": "TOOL_CALL_ARGS", "toolCallId": "c", "delta": delta} for delta in deltas]


def tool(activity):
    return activity.asdict()["groups"]["g"]["tools"][0]


@pytest.mark.parametrize("name", GOLDEN)
def test_golden(name):
    state = fold(GOLDEN[name]["events"]).asdict()
    assert state == GOLDEN[name]["activity"]
    assert list(state["groups"]) == list(GOLDEN[name]["activity"]["groups"])


@pytest.mark.parametrize("name", GOLDEN)
def test_reading_between_events_changes_nothing(name):
    activity, events = Activity(), GOLDEN[name]["events"]
    for count, event in enumerate(events, 1):
        activity.feed(event)
        assert activity.asdict() == fold(events[:count]).asdict()


def test_tree_and_presence():
    events = GOLDEN["approval-pause"]["events"]
    activity = fold(event for event in events if event["type"] not in ("SUBAGENT_FINISHED", "RUN_FINISHED"))
    assert [group.id for group in activity.top_level()] == ["g1"]
    assert [group.title for group in activity.children("g1")] == ["Mailer"]
    assert activity.children("g2") == []
    assert [group.agent_name for group in activity.working()] == ["lead", "mailer"]
    assert [(call.group_id, call.name, call.input) for call in activity.calls_in_flight()] == [
        ("g1", "mailer", {"input": "Email Ana"}),
        ("g2", "send_email", {"to": "ana@example.com"}),
    ]
    activity.settle(5)
    assert activity.working() == activity.calls_in_flight() == []
    assert [(call.status, call.ended_at) for call in activity.groups["g2"].tools] == [("cancelled", 5)]


@pytest.mark.parametrize(
    ("deltas", "expected"),
    [
        (['{"title":"Sal'], {"title": "Sal"}),
        (['{"values":[1,2,'], {"values": [1, 2]}),
        (['{"a":"x', '","b'], {"a": "x"}),
        (['{"a":1', '2,"b":'], {"a": 1}),
        (['{"a":[1', ",tru"], {"a": [1]}),
        (['{"a":"x', "y\\u00"], {"a": "x"}),
        (['{"a":1', "2 oops", "}"], {"a": 1}),
        (["nu", "ll"], None),
    ],
)
def test_partial_arguments(deltas, expected):
    assert tool(fold([RUN, GROUP, CALL, *args(*deltas)]))["toolInput"] == expected


@pytest.mark.parametrize("text", ["", '{"a', '{"a":', "nonsense", '{"a":NaN}', "[" * 5000])
def test_arguments_that_never_parsed_are_absent(text):
    assert "toolInput" not in tool(fold([RUN, GROUP, CALL, *args(text)]))


def closed(text):
    """kaboo-react's repair, done the slow and obvious way."""
    closers, in_string, escaped = [], False, False
    for char in text:
        if in_string:
            in_string, escaped = escaped or char != '"', not escaped and char == "\\"
        elif char == '"':
            in_string = True
        elif char in "[{":
            closers.append("]" if char == "[" else "}")
        elif char in "]}":
            closers.pop()
    return re.sub(r"[,:]\s*$", "", text + '"' * in_string) + "".join(reversed(closers))


TEXT = st.text('ab"\\\n,:]{é ', max_size=6)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-999, 999) | st.floats(-1e30, 1e30) | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3),
)


@settings(max_examples=300, deadline=None, derandomize=True, database=None)
@given(VALUES, st.sampled_from([None, 1]), st.lists(st.integers(1, 7), min_size=1))
def test_lazy_parsing_equals_parsing_after_every_delta(value, indent, sizes):
    text, at, events, expected = json.dumps(value, indent=indent), 0, [RUN, GROUP, CALL], "absent"
    live = fold(events)
    while at < len(text):
        start, at = at, at + sizes[len(events) % len(sizes)]
        events += args(text[start:at])
        live.feed(events[-1])
        try:  # noqa: SIM105
            expected = json.loads(closed(text[:at]))
        except ValueError:
            pass
        assert tool(live).get("toolInput", "absent") == expected
        assert tool(fold(events)).get("toolInput", "absent") == expected


@pytest.mark.timeout(20)
@pytest.mark.parametrize("opening", ['{"body":"', '{"', "oops"])
def test_many_deltas_stay_linear(opening):
    activity = fold([RUN, GROUP, CALL, *args(opening, *["x" * 50] * 100_000)])
    assert activity.calls_in_flight()[0].input == ({"body": "x" * 5_000_000} if "body" in opening else None)


def test_a_restarted_call_keeps_its_row_and_empties_its_buffer():
    result = {"type": "TOOL_CALL_RESULT", "toolCallId": "c", "content": [{"type": "text", "text": "é"}], "timestamp": 2}
    activity = fold([RUN, GROUP, CALL, *args('{"a":1}'), result, CALL])
    (call,) = activity.groups["g"].timeline
    assert (call.status, call.input, call.result) == ("running", {"a": 1}, '[{"type":"text","text":"é"}]')
    activity.feed(*args('{"b":2}'))
    assert call.input == {"b": 2}


def test_untagged_text_follows_its_tagged_start():
    start = {"type": "TEXT_MESSAGE_START", "messageId": "m", "subagentRunId": "g"}
    content = {"type": "TEXT_MESSAGE_CONTENT", "messageId": "m", "delta": "a"}
    unopened = {**content, "messageId": "n", "subagentRunId": "g", "delta": "b"}
    activity = fold([RUN, GROUP, start, content, content, start, content, unopened, {**content, "messageId": "entry"}])
    assert activity.groups["g"].text == "aa\n\na\n\nb"


def test_events_of_unknown_groups_change_nothing():
    result = {"type": "TOOL_CALL_RESULT", "toolCallId": "c", "content": "", "metadata": {"status": "success"}}
    ends = [{"type": kind, "subagentRunId": "g", "message": "x"} for kind in ("SUBAGENT_FINISHED", "SUBAGENT_ERROR")]
    assert fold([RUN, CALL, *args("{}"), result, *ends]).asdict() == {"groups": {}}


def test_metadata_of_the_wrong_type_is_ignored():
    finished = {"type": "SUBAGENT_FINISHED", "subagentRunId": "g", "result": [1]}
    metadata = {"title": 1, "task": {}, "outputSchema": 2, "usage": {"inputTokens": "9"}, "cost": True}
    group = fold([RUN, {**GROUP, "metadata": metadata}, {**finished, "metadata": metadata}]).groups["g"]
    assert (group.title, group.task, group.structured_output, group.output_schema_name) == ("analyst", None, None, None)
    assert group.usage == Usage()


def test_a_blank_error_gets_a_message():
    state = fold([RUN, {"type": "RUN_ERROR", "message": " ", "code": ""}]).asdict()
    assert state["errorByRun"] == {"r": {"message": "The run failed."}}


def test_it_imports_neither_strands_nor_starlette():
    code = "import sys, kaboo_agui.activity; assert not {'strands', 'starlette'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
