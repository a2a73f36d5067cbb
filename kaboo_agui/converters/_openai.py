from __future__ import annotations

import json
import secrets
import time
from collections import Counter
from typing import Any, Literal

from .._json import dumps
from ..events import EventType, StreamEvent
from ._base import StreamConverter
from ._details import Blocks
from ._entry import Entry
from ._workflows import TeamAnswer, may_be_retried

Chunk = dict[str, Any]

_REASONING_FIELDS = {
    "both": ("reasoning_content", "reasoning"),
    "deepseek": ("reasoning_content",),
    "openrouter": ("reasoning",),
    "none": (),
}
# The failures that OpenAI has its own type and code for.
_ERRORS = {
    "RATE_LIMITED": ("rate_limit_error", "rate_limit_exceeded"),
    "CONTEXT_OVERFLOW": ("invalid_request_error", "context_length_exceeded"),
}
_MODEL_OUTPUT = (EventType.TOKEN, EventType.REASONING, EventType.TOOL_START, EventType.AGENT_COMPLETE)
_TOKEN_COUNTS = ("input_tokens", "output_tokens", "total_tokens", "cache_read_input_tokens")

# What it takes to make a blank line. Markdown reads all up to one as part of the paragraph or HTML block before.
_AFTER_TEXT, _AFTER_BLOCK = "\n\n", "\n"

# aiohttp's line reader, which Open WebUI has used, can fail at 128 KiB. This is half, less the envelope.
_MAX_DELTA_BYTES = 63 * 1024


class OpenAIStreamConverter(StreamConverter):
    """StreamEvents as `chat.completion.chunk` dicts, for Open WebUI, LibreChat and the OpenAI SDKs.

    It never sends `delta.tool_calls`: the tools have already run, and a client would run the turn again.

    Args:
        entry_agent_name: Whose turn the user sees. Other agents' text and reasoning are left out.
        model_label: Each chunk's `model`; by default the entry agent's name.
        completion_id: The stream's id; by default a fresh one.
        reasoning_field_mode: Send reasoning as `reasoning_content` (deepseek), `reasoning` (openrouter), both or none.
        tool_result_render: Show each finished call or node of the entry as a `<details>` block, or show none.
        emit_usage_chunk: Send usage in a last chunk with no choices, not on the finish chunk.
        verbosity: With `narrate`, a block also holds what the agents inside it said.
    """

    def __init__(
        self,
        *,
        entry_agent_name: str,
        model_label: str | None = None,
        completion_id: str | None = None,
        reasoning_field_mode: Literal["both", "deepseek", "openrouter", "none"] = "both",
        tool_result_render: Literal["details_block", "none"] = "details_block",
        emit_usage_chunk: bool = False,
        verbosity: Literal["compact", "narrate"] = "compact",
    ) -> None:
        _check("reasoning_field_mode", reasoning_field_mode, *_REASONING_FIELDS)
        _check("tool_result_render", tool_result_render, "details_block", "none")
        _check("verbosity", verbosity, "compact", "narrate")
        self._entry_name = entry_agent_name
        self._model = model_label or entry_agent_name
        self._reasoning_fields = _REASONING_FIELDS[reasoning_field_mode]
        self._show_tools = tool_result_render == "details_block"
        self._usage_apart = emit_usage_chunk
        self._narrate = verbosity == "narrate"
        self._begin(completion_id)

    def reset(self) -> None:
        """Start a new stream with the same options, and a new id and time."""
        self._begin(None)

    def _begin(self, completion_id: str | None) -> None:
        self._head: Chunk = {
            "id": completion_id or f"chatcmpl-{secrets.token_hex(12)}",
            "object": "chat.completion.chunk",
            "created": int(time.time()),
            "model": self._model,
        }
        self._entry = Entry(self._entry_name)
        self._blocks = Blocks(narrate=self._narrate)
        self._usage_below: Counter[str] = Counter()
        self._team_answer = TeamAnswer()
        self._retried_error: dict[str, Any] | None = None
        self._finish_reason = "stop"
        self._gap = ""
        self._paragraph_over = self._role_sent = self._finished = False

    def done_marker(self) -> str:
        return "data: [DONE]\n\n"

    def convert(self, event: StreamEvent) -> list[Chunk]:
        if self._finished:
            return []
        if self._entry.owns(event) or event.type == EventType.SESSION_END:
            return self._convert_entry(event.type, event.data)
        if event.type == EventType.AGENT_COMPLETE:
            self._usage_below.update(_counts(event.data))
        self._team_answer.hear(event)
        if self._show_tools:
            self._blocks.hear(event)
        return []

    def _convert_entry(self, kind: str, data: dict[str, Any]) -> list[Chunk]:
        if self._retried_error and kind in _MODEL_OUTPUT:
            self._retried_error = None
        match kind:
            case EventType.TOKEN:
                return self._text(data.get("text") or "")
            case EventType.REASONING if self._reasoning_fields:
                return self._deltas(data.get("text") or "", *self._reasoning_fields)
            case EventType.MESSAGE_END:
                self._paragraph_over = True
            case EventType.REDACTION if data.get("target") == "output":
                self._paragraph_over, self._finish_reason = True, "content_filter"
            case EventType.TOOL_START | EventType.NODE_START if self._show_tools:
                self._blocks.open(data)
            case EventType.TOOL_END | EventType.NODE_STOP if self._show_tools:
                return self._block(self._blocks.close(data))
            case EventType.ERROR if data.get("code") == "MAX_TOKENS":
                self._finish_reason = "length"
            case EventType.ERROR if may_be_retried(data):
                self._retried_error, self._paragraph_over = data, True
            case EventType.ERROR:
                return self._fail(data)
            case EventType.STREAM_GROUP_END | EventType.SESSION_END if self._retried_error:
                return self._fail(self._retried_error)
            case EventType.SESSION_END if data.get("status") == "error" and self._finish_reason != "length":
                return self._fail(data)
            case EventType.MULTIAGENT_COMPLETE if "text" not in data:
                self._paragraph_over = True
                return [*self._text(self._team_answer.text), *self._structured_output(data), *self._finish(data)]
            case EventType.AGENT_COMPLETE | EventType.MULTIAGENT_COMPLETE | EventType.SESSION_END:
                return [*self._structured_output(data), *self._finish(data)]
        return []

    def _text(self, text: str) -> list[Chunk]:
        if not text:
            return []
        if self._paragraph_over:
            text = self._gap + text
        self._gap, self._paragraph_over = _AFTER_TEXT, False
        return self._deltas(text, "content")

    def _block(self, block: str) -> list[Chunk]:
        if not block:
            return []
        gap = self._gap if self._gap == _AFTER_TEXT else ""
        self._gap, self._paragraph_over = _AFTER_BLOCK, True
        return self._deltas(gap + block, "content")

    def _structured_output(self, data: dict[str, Any]) -> list[Chunk]:
        if data.get("structured_output") is None:
            return []
        self._paragraph_over = True
        return self._text(dumps(data["structured_output"]).decode())

    def _deltas(self, text: str, *fields: str) -> list[Chunk]:
        return [self._chunk(dict.fromkeys(fields, piece)) for piece in _split(text, _MAX_DELTA_BYTES // len(fields))]

    def _chunk(self, delta: dict[str, str], finish_reason: str | None = None) -> Chunk:
        if not self._role_sent:
            # LangChain, which LibreChat reads with, takes a stream with no role for some other kind of message.
            self._role_sent = True
            delta = {"role": "assistant", **delta}
        return {**self._head, "choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}]}

    def _finish(self, data: dict[str, Any]) -> list[Chunk]:
        self._finished = True
        chunk = self._chunk({}, self._finish_reason)
        usage = _usage(_counts(data) if data.get("usage") else self._usage_below)
        if self._usage_apart:
            return [chunk, {**self._head, "choices": [], "usage": usage}]
        return [{**chunk, "usage": usage}]

    def _fail(self, data: dict[str, Any]) -> list[Chunk]:
        self._finished = True
        message = data.get("text") or data.get("message") or "The run failed."
        type, code = _ERRORS.get(data.get("code") or "", ("server_error", str(data.get("code") or "").lower()))
        error = error_object(message, type, code or None)
        return [{**self._chunk({}, "error"), "error": error}]


def error_object(message: str, type: str, code: str | None, param: str | None = None) -> dict[str, Any]:
    return {"message": message, "type": type, "param": param, "code": code}


def _split(text: str, limit: int) -> list[str]:
    """Pieces that take at most `limit` bytes as JSON, in which a character can take 12."""
    if len(text) * 12 <= limit:
        return [text] if text else []
    size = len(json.dumps(text))
    if size <= limit:
        return [text]
    step = len(text) // (size // limit + 1)
    return [piece for start in range(0, len(text), step) for piece in _split(text[start : start + step], limit)]


def _check(option: str, value: str, *allowed: str) -> None:
    if value not in allowed:
        raise ValueError(f"{option} must be one of {', '.join(map(repr, allowed))}, got {value!r}")


def _counts(data: dict[str, Any]) -> Counter[str]:
    usage = data.get("usage") or {}
    return Counter({name: usage.get(name) or 0 for name in _TOKEN_COUNTS})


def _usage(counts: Counter[str]) -> dict[str, Any]:
    usage: dict[str, Any] = {
        "prompt_tokens": counts["input_tokens"],
        "completion_tokens": counts["output_tokens"],
        "total_tokens": counts["total_tokens"] or counts["input_tokens"] + counts["output_tokens"],
    }
    if cached := counts["cache_read_input_tokens"]:
        usage["prompt_tokens_details"] = {"cached_tokens": cached}
    return usage
