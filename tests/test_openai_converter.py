import html
import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
from markdown_it import MarkdownIt
from openai.types.chat import ChatCompletionChunk

from kaboo_agui.converters import OpenAIStreamConverter
from kaboo_agui.events import StreamEvent

RECORDINGS = Path(__file__).parent / "data" / "kaboo-workflows"
BLOCK = re.compile(
    r'^<details type="tool_calls" done="true" id="(.*?)" name="(.*?)" arguments="(.*?)">\n'
    r"<summary>.*?</summary>\n([^<]*)\n</details>$",
    re.MULTILINE,
)
USAGE = {"input_tokens": 7, "output_tokens": 3, "total_tokens": 10, "cache_read_input_tokens": 4}


def lead(type, **data):
    return StreamEvent(type, "lead", data={"stream_group": "g0", "inline_chat_owner": True, **data})


def below(type, group="g1", name="analyst", **data):
    return StreamEvent(type, name, data={"stream_group": group, **data})


def recorded(name):
    """What the event queue of kaboo-workflows 0.33.0 gave for a scripted team."""
    return [
        StreamEvent.from_dict(json.loads(line)) for line in (RECORDINGS / f"{name}.ndjson").read_text().splitlines()
    ]


def convert(*events, entry_agent_name="lead", **options):
    converter = OpenAIStreamConverter(entry_agent_name=entry_agent_name, **options)
    chunks = [chunk for event in events for chunk in converter.convert(event)]
    for chunk in chunks:
        # OpenAI has no finish reason for a failure, and its SDK raises on such a chunk without reading it.
        ChatCompletionChunk.model_validate({**chunk, "choices": []} if "error" in chunk else chunk)
    return chunks


def deltas(chunks):
    return [choice["delta"] for chunk in chunks for choice in chunk["choices"]]


def content(chunks):
    return "".join(delta.get("content", "") for delta in deltas(chunks))


def blocks(chunks):
    found = ([html.unescape(part) for part in match] for match in BLOCK.findall(content(chunks)))
    return [(name, json.loads(arguments), body) for _, name, arguments, body in found]


def finish_reasons(chunks):
    return [choice["finish_reason"] for chunk in chunks for choice in chunk["choices"] if choice["finish_reason"]]


def test_a_turn_has_one_role_one_finish_and_its_usage():
    chunks = convert(
        lead("session_start"),
        lead("token", text=""),
        lead("token", text="Hel"),
        lead("token", text="lo"),
        lead("agent_complete", text="Hello", usage=USAGE),
        lead("session_end", status="completed"),
    )
    assert deltas(chunks) == [{"role": "assistant", "content": "Hel"}, {"content": "lo"}, {}]
    assert finish_reasons(chunks) == ["stop"]
    assert chunks[-1]["usage"] == {
        "prompt_tokens": 7,
        "completion_tokens": 3,
        "total_tokens": 10,
        "prompt_tokens_details": {"cached_tokens": 4},
    }
    [(id, model)] = {(chunk["id"], chunk["model"]) for chunk in chunks}
    assert re.fullmatch("chatcmpl-[0-9a-f]{24}", id)
    assert model == "lead"


def test_usage_can_follow_in_its_own_chunk():
    finish, usage = convert(lead("agent_complete", usage=USAGE), emit_usage_chunk=True)
    assert "usage" not in finish
    assert finish["choices"] == [{"index": 0, "delta": {"role": "assistant"}, "finish_reason": "stop"}]
    assert (usage["choices"], usage["usage"]["total_tokens"]) == ([], 10)


@pytest.mark.parametrize(
    ("mode", "expected"),
    [
        ("both", [{"role": "assistant", "reasoning_content": "Hm", "reasoning": "Hm"}, {"content": "Yes"}]),
        ("deepseek", [{"role": "assistant", "reasoning_content": "Hm"}, {"content": "Yes"}]),
        ("openrouter", [{"role": "assistant", "reasoning": "Hm"}, {"content": "Yes"}]),
        ("none", [{"role": "assistant", "content": "Yes"}]),
    ],
)
def test_reasoning_fields_never_cost_the_role(mode, expected):
    chunks = convert(lead("reasoning", text="Hm"), lead("token", text="Yes"), reasoning_field_mode=mode)
    assert deltas(chunks) == expected


@pytest.mark.parametrize("option", ["reasoning_field_mode", "tool_result_render", "verbosity"])
def test_an_unknown_mode_is_refused(option):
    with pytest.raises(ValueError, match=f"{option} must be one of .* got 'loud'"):
        OpenAIStreamConverter(entry_agent_name="lead", **{option: "loud"})


def test_a_sub_agent_with_the_entry_s_name_is_left_out_and_cannot_end_the_stream():
    chunks = convert(
        lead("agent_start"),
        below("stream_group_start", name="lead"),
        below("token", name="lead", text="hidden"),
        below("reasoning", name="lead", text="hidden"),
        below("error", name="lead", text="hidden"),
        below("agent_complete", name="lead"),
        StreamEvent("token", "other", data={"text": "hidden"}),
        StreamEvent("token", "lead", data={"text": "shown"}),
    )
    assert deltas(chunks) == [{"role": "assistant", "content": "shown"}]
    assert finish_reasons(chunks) == []


def test_a_block_stands_on_its_own_line_and_nothing_in_it_can_end_it():
    hostile = '"></details>\n<script>&amp;\u2028'
    chunks = convert(
        lead("token", text="Looking."),
        lead("tool_input", tool_use_id="c1", tool_name="find", delta="{"),
        lead("tool_start", tool_use_id='c"1\n', tool_name='f"<>', tool_input={"q": hostile}),
        lead("tool_end", tool_use_id='c"1\n', tool_result=hostile, status="success"),
        lead("token", text="Found."),
    )
    assert blocks(chunks) == [('f"<>', {"q": hostile}, hostile)]
    assert BLOCK.sub("BLOCK", content(chunks)) == "Looking.\n\nBLOCK\n\nFound."
    assert not any("tool_calls" in delta for delta in deltas(chunks))


def test_markdown_after_a_block_is_still_markdown():
    chunks = convert(lead("tool_end", tool_name="find", tool_result="x"), lead("token", text="# Found"))
    assert "<h1>Found</h1>" in MarkdownIt().render(content(chunks))


def test_a_failed_call_reads_as_an_error():
    chunks = convert(lead("tool_end", tool_use_id="c1", tool_name="pay", status="error", error="No funds"))
    assert blocks(chunks) == [("pay", {}, "Error: No funds")]


def test_a_refused_call_reads_as_an_error_and_an_abandoned_one_is_not_shown():
    chunks = convert(
        lead("tool_end", tool_use_id="c0", tool_name="pay", status="cancelled", tool_result=""),
        lead("tool_start", tool_use_id="c1", tool_name="pay"),
        lead("tool_end", tool_use_id="c1", tool_name="pay", status="cancelled", tool_result="Not allowed"),
    )
    assert blocks(chunks) == [("pay", {}, "Error: Not allowed")]


def test_without_blocks_messages_are_still_paragraphs():
    chunks = convert(
        lead("token", text="One."),
        lead("message_end"),
        lead("tool_start", tool_use_id="c1", tool_name="find"),
        lead("tool_end", tool_use_id="c1", tool_result="x"),
        lead("token", text="Two."),
        tool_result_render="none",
    )
    assert content(chunks) == "One.\n\nTwo."


@pytest.mark.parametrize(
    ("verbosity", "bodies"),
    [("compact", ["B done", "A done"]), ("narrate", ["Deep\n\nB done", "A starts\n\nA done"])],
)
def test_narration_goes_in_the_block_of_its_own_call(verbosity, bodies):
    chunks = convert(
        lead("tool_start", tool_use_id="a", tool_name="analyst"),
        lead("tool_start", tool_use_id="b", tool_name="analyst"),
        below("stream_group_start", "ga", parent_group="g0", tool_call_id="a"),
        below("stream_group_start", "gb", parent_group="g0", tool_call_id="b"),
        below("stream_group_start", "gc", parent_group="gb", tool_call_id="inner"),
        below("token", "ga", text="A "),
        below("token", "gc", text="Deep"),
        below("token", "ga", text="starts"),
        below("message_end", "ga"),
        below("token", "ga", text="struck"),
        below("redaction", "ga", target="output", text="A done"),
        below("token", "ga", text="A done"),
        lead("tool_end", tool_use_id="b", tool_result="B done"),
        lead("tool_end", tool_use_id="a", tool_result="A done"),
        verbosity=verbosity,
    )
    assert [body for _, _, body in blocks(chunks)] == bodies
    assert BLOCK.sub("", content(chunks)).strip() == ""


@pytest.mark.parametrize("type", ["token", "reasoning"])
def test_no_line_outgrows_a_line_reader(type):
    text = "plain" * 50_000 + "\x00\U0001f600" * 50_000
    chunks = convert(lead(type, text=text))
    assert max(len(json.dumps(chunk)) for chunk in chunks) < 64 * 1024
    assert "".join(delta.get("content") or delta["reasoning"] for delta in deltas(chunks)) == text


def test_a_block_comes_in_one_chunk_if_it_fits_and_whole_if_not():
    result = "<p>\n\n" * 3000
    assert len(convert(lead("tool_end", tool_name="read", tool_result=result))) == 1
    chunks = convert(lead("tool_end", tool_name="read", tool_result=result * 10))
    assert blocks(chunks) == [("read", {}, result * 10)]
    assert "\n\n" not in content(chunks)


def test_an_error_keeps_its_text_and_ends_the_stream():
    *_, last = convert(
        lead("token", text="So"),
        lead("error", text="rate limited", code="RATE_LIMITED"),
        lead("session_end", status="error"),
    )
    assert finish_reasons([last]) == ["error"]
    assert (last["error"]["message"], last["error"]["code"]) == ("rate limited", "rate_limit_exceeded")


def test_a_stopped_run_still_finishes():
    chunks = convert(lead("token", text="So"), lead("session_end", status="cancelled", usage=USAGE))
    assert finish_reasons(chunks) == ["stop"]
    assert chunks[-1]["usage"]["total_tokens"] == 10


def test_structured_output_is_the_content():
    assert json.loads(content(convert(lead("agent_complete", structured_output={"city": "Oslo"})))) == {"city": "Oslo"}


def test_reset_keeps_the_options_and_starts_afresh():
    converter = OpenAIStreamConverter(entry_agent_name="lead", model_label="team", completion_id="chatcmpl-mine")
    [first] = converter.convert(lead("agent_complete"))
    converter.reset()
    [second] = converter.convert(lead("token", text="Hi"))
    assert first["id"] == "chatcmpl-mine" != second["id"]
    assert (second["model"], deltas([second])) == ("team", [{"role": "assistant", "content": "Hi"}])
    assert (converter.done_marker(), converter.content_type()) == ("data: [DONE]\n\n", "text/event-stream")


def test_kaboo_workflows_delegate():
    chunks = convert(*recorded("delegate"))
    assert deltas(chunks)[0]["reasoning"] == "Plan."
    assert blocks(chunks) == [("bad", {}, "Error: nope"), ("analyst", {"input": "sum"}, "Three.\n")]
    assert BLOCK.sub("", content(chunks)).split() == ["Asking.", "Done."]
    assert finish_reasons(chunks) == ["stop"]


def test_kaboo_workflows_failures():
    survived = convert(*recorded("delegate-fails"))
    assert content(survived).endswith("Done.")
    assert not any("error" in chunk for chunk in survived)
    assert [chunk["error"]["message"] for chunk in convert(*recorded("entry-fails"))] == ["boom"]


def test_kaboo_workflows_graph():
    chunks = convert(*recorded("graph"), entry_agent_name="team")
    assert blocks(chunks) == [("a", {}, "A says\n"), ("b", {}, "B says\n")]
    assert BLOCK.sub("", content(chunks)).strip() == "B says"
    assert chunks[-1]["usage"]["total_tokens"] == 30


@pytest.mark.parametrize(
    ("is_marked", "last", "answer"),
    [(True, "agent_complete", "A"), (False, "agent_complete", "B"), (False, "error", "")],
)
def test_kaboo_workflows_team_answers_with_its_marked_or_last_node(is_marked, last, answer):
    chunks = convert(
        below("stream_group_start", "a", is_chat_reply=is_marked),
        below("agent_complete", "a", text="A\n"),
        below(last, "b", text="B"),
        StreamEvent("multiagent_complete", "lead"),
        tool_result_render="none",
    )
    assert content(chunks) == answer


def test_kaboo_workflows_throttling_fails_the_stream_only_if_no_retry_answers():
    throttled = lead("error", text="Slow down", exception_type="ModelThrottledException")
    ending = lead("stream_group_end", status="error"), StreamEvent("session_end", "lead")
    chunks = convert(throttled, lead("token", text="Hello"), *ending)
    assert (content(chunks), finish_reasons(chunks)) == ("Hello", ["stop"])
    assert [chunk["error"]["message"] for chunk in convert(throttled, throttled, *ending)] == ["Slow down"]


def test_converters_load_no_framework():
    code = "import sys, kaboo_agui.converters; print({'strands', 'starlette', 'httpx'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
