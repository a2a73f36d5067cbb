"""StreamEvents to calls of the handlers."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

from .._json import dumps, plain
from ..events import EventType, StreamEvent
from ._callbacks import BlockKind, StreamHandlers

_OUTCOME_KEYS = ("text", "structured_output", "output_schema_name")

_Calls = Iterator[tuple[Callable[..., object] | None, tuple[object, ...]]]


class Dispatcher:
    """Drives handlers with the entry agent's part of one run."""

    def __init__(self, handlers: StreamHandlers) -> None:
        self._handlers = handlers
        self._index = -1
        self._open: tuple[BlockKind, str] | None = None
        self._written_calls: set[str] = set()
        self._outcome: dict[str, Any] = {"text": ""}

    def dispatch(self, event: StreamEvent) -> Iterator[object]:
        """Make one call for each step, and yield what it returned, so that it can be awaited before the next."""
        if event.data.get("inline_chat_owner"):
            for callback, arguments in self._calls(event.type, event.data):
                if callback is not None:
                    yield callback(*arguments)

    def _calls(self, kind: str, data: dict[str, Any]) -> _Calls:
        handlers = self._handlers
        match kind:
            case EventType.TOKEN if data["text"]:
                yield from self._enter("text")
                yield handlers.on_text_delta, (data["text"],)
            case EventType.REASONING if data["text"]:
                yield from self._enter("thinking")
                yield handlers.on_thinking_delta, (data["text"],)
            case EventType.TOOL_INPUT:
                yield from self._write_call(data, data["delta"])
            case EventType.MESSAGE_END | EventType.REDACTION | EventType.ERROR:
                yield from self._leave()
            case EventType.TOOL_START:
                yield from self._execute(data)
            # A call that a retried model began to write is cancelled with no result, and was never executed.
            case EventType.TOOL_END if data["status"] != "cancelled" or data.get("tool_result"):
                result = data.get("tool_result") or data.get("error") or ""
                yield handlers.on_tool_result, (data["tool_use_id"], data["tool_name"], result)
            case EventType.AGENT_COMPLETE | EventType.MULTIAGENT_COMPLETE:
                self._outcome |= {key: data[key] for key in _OUTCOME_KEYS if key in data}
            case EventType.SESSION_END if data["status"] != "error":
                yield from self._leave()
                outcome = {"status": data["status"], "usage": data["usage"], **self._outcome}
                yield handlers.on_complete, (plain(outcome),)

    def _enter(self, kind: BlockKind, call_id: str = "") -> _Calls:
        if self._open != (kind, call_id):
            yield from self._leave()
            self._open = (kind, call_id)
            self._index += 1
            yield self._handlers.on_block_start, (kind, self._index)

    def _leave(self) -> _Calls:
        if self._open:
            kind, self._open = self._open[0], None
            yield self._handlers.on_block_end, (kind, self._index)

    def _write_call(self, data: dict[str, Any], fragment: str) -> _Calls:
        self._written_calls.add(data["tool_use_id"])
        yield from self._enter("tool-call", data["tool_use_id"])
        if fragment:
            yield self._handlers.on_tool_call_delta, (data["tool_name"], fragment)

    def _execute(self, data: dict[str, Any]) -> _Calls:
        arguments = plain(data["tool_input"]) if isinstance(data.get("tool_input"), dict) else {}
        if data["tool_use_id"] not in self._written_calls:
            yield from self._write_call(data, dumps(arguments).decode())
        yield from self._leave()
        yield self._handlers.on_tool_execute, (data["tool_use_id"], data["tool_name"], arguments)
