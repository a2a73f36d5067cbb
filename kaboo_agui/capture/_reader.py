"""A model's output, chunk by chunk, as events."""

from __future__ import annotations

import asyncio
import re
import weakref
from collections.abc import Awaitable
from typing import TYPE_CHECKING, Any

from .._json import dumps
from ..events import EventType
from ._history import text_of
from ._outbox import Block

if TYPE_CHECKING:
    from ._invocation import Call, Invocation

_TEXT_INPUT = re.compile(r'\s*\{\s*"input"\s*:\s*"')


class Reader:
    """Its methods return True when something was sent, and the caller should await `let_write`."""

    def __init__(self, invocation: Invocation) -> None:
        # A cycle would keep the agent and its history until the next collection.
        self._invocation: Invocation = weakref.proxy(invocation)
        self.block: Block | None = None
        self.unfiltered: list[str] = []
        """On the plain path, the text as the model wrote it."""
        self._texts: list[Block] = []
        self._calls: list[Call] = []
        self._call: Call | None = None
        self._use: dict[str, str] = {}
        self._early = ""
        self._open = False
        self.last_results: list[str] = []

    def unfinished_text(self) -> str:
        return "".join(part for block in self._texts for part in block.parts)

    def let_write(self) -> Awaitable[None]:
        return self.block.let_write() if self.block else asyncio.sleep(0)

    def read_chunk(self, chunk: dict[str, Any]) -> bool:
        if "contentBlockDelta" in chunk:
            return self.read_delta(chunk["contentBlockDelta"]["delta"])
        if "contentBlockStart" in chunk or "contentBlockStop" in chunk:
            self._call, self._use, self._early = None, {}, ""
            if use := chunk.get("contentBlockStart", {}).get("start", {}).get("toolUse"):
                self._read_arguments(use)
        elif "redactContent" in chunk:
            self._redact(chunk["redactContent"])
        return self._end_block()

    def read_event(self, event: dict[str, Any]) -> bool:
        """The same from Strands' own events, which the user's middleware has had its say on."""
        if "event" in event:
            return "contentBlockDelta" not in event["event"] and self.read_chunk(event["event"])
        if isinstance(event.get("data"), str):
            return self._say(EventType.TOKEN, event["data"])
        if "reasoningText" in event:
            return self._say(EventType.REASONING, event["reasoningText"])
        return "current_tool_use" in event and self.read_delta(event["delta"])

    def read_delta(self, delta: dict[str, Any]) -> bool:
        if "toolUse" in delta:
            return self._read_arguments(delta["toolUse"])
        if "text" in delta:
            return self._say(EventType.TOKEN, delta["text"])
        return self._say(EventType.REASONING, delta.get("reasoningContent", {}).get("text"))

    def open_block(self, kind: str) -> Block | None:
        """Where more text of the last delta's kind goes. A call that is held back from the client has none."""
        return self.block if self.block and (kind != "toolUse" or self.block.type is EventType.TOOL_INPUT) else None

    def _say(self, type: str, text: str | None) -> bool:
        if not text or self._invocation.scope.stopped:
            return False
        if self.block is None or self.block.type is not type:
            self.block = self._new_block(type, {}, "text")
            if type is EventType.TOKEN:
                self._texts.append(self.block)
        return self.block.add(text)

    def _new_block(self, type: str, data: dict[str, Any], key: str) -> Block:
        self._open = True
        invocation = self._invocation
        return Block(invocation.scope.outbox, type, invocation.name, {**invocation.tags, **data}, key)

    def _read_arguments(self, use: dict[str, Any]) -> bool:
        fragment = use.get("input") or ""
        if self._call and self.block and self.block.type is EventType.TOOL_INPUT:
            return bool(fragment) and self.block.add(fragment)
        if self._call is None:
            self._use = {key: use[key] for key in ("toolUseId", "name") if use.get(key)} | self._use
            if len(self._use) == 2:
                self._call = self._invocation.new_call(self._use["toolUseId"], self._use["name"])
                self._calls.append(self._call)
        if self._call and not self._call.shown:
            return False
        self._early += fragment
        if self._call is None or not self._early:
            return False
        # kaboo-react crashes on a delegate whose `input` is not text. Such a call is sent later, mended.
        if self._call.delegate and not self._call.started and not _TEXT_INPUT.match(self._early):
            self._early = self._early[:64]
            return False
        self._call.started = True
        self.block = self._new_block(EventType.TOOL_INPUT, self._call.data(), "delta")
        fragment, self._early = self._early, ""
        return self.block.add(fragment)

    def _end_block(self) -> bool:
        block, self.block = self.block, None
        if block and block.due:
            self._invocation.scope.outbox.hurry()
            return True
        return False

    def _redact(self, redaction: dict[str, str]) -> None:
        invocation = self._invocation
        if (text := redaction.get("redactUserContentMessage")) and (self.last_results or invocation.hears_user):
            if not self.last_results:
                invocation.scope.redacted_prompt = text
            invocation.emit(EventType.REDACTION, target="input", text=text, tool_use_ids=self.last_results)
        if (text := redaction.get("redactAssistantContentMessage")) is not None:
            invocation.emit(EventType.REDACTION, target="output", text=text)
            self.block, self._texts = None, []
            self._say(EventType.TOKEN, text)

    def start_over(self) -> None:
        """End the output so far. Calls that no message took up, as when the model is retried, will never run."""
        self._end_message()
        for call in self._calls:
            if call.started:
                self._invocation.emit(EventType.TOOL_END, **call.data(), status="cancelled", tool_result="", error=None)
        self._calls, self._texts, self.unfiltered = [], [], []

    def _end_message(self) -> None:
        self.block = self._call = None
        if self._open:
            self._open = False
            self._invocation.emit(EventType.MESSAGE_END)

    def take_message(self, message: Any) -> None:
        """The assistant's message is final. It may differ from what was streamed, or have come from a hook."""
        invocation = self._invocation
        text = text_of(message["content"])
        # The model's own text that never got here was filtered out by the user's middleware.
        if not self._texts and text.replace("\n", "") != "".join(self.unfiltered).replace("\n", ""):
            self._say(EventType.TOKEN, text)
        for use in (block["toolUse"] for block in message["content"] if "toolUse" in block):
            streamed = next((call for call in self._calls if call.use_id == use["toolUseId"]), None)
            call = streamed or invocation.new_call(use["toolUseId"], use["name"])
            if streamed:
                self._calls.remove(streamed)
            if call.use_id in invocation.calls:
                call.use_id = use["toolUseId"] = call.id
            call.input, call.started = _as_shown(call, use["input"]), False
            invocation.calls[call.use_id] = call
        self.last_results = [call.id for call in invocation.calls.values()]
        invocation.results = {}
        self.start_over()


def _as_shown(call: Call, arguments: Any) -> Any:
    task = arguments.get("input", "") if isinstance(arguments, dict) else arguments
    return {"input": task if isinstance(task, str) else dumps(task).decode()} if call.delegate else arguments
