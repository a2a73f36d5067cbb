"""What is open on an AG-UI stream, and so what may come next.

The rules it keeps, which the client enforces or kaboo-react relies on:
- Text ends before a call starts, and text after a call is a new message.
- A call's parent message has the call's owner. Nothing is sent twice, not even in a later run.
- A card sits at a call of its own name, and an `as_tool()` call never goes without one.
- Whatever is inside a card is closed before it, and every card before the run.
"""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from typing import Any

from ._values import SAFE_LENGTH, fitted, present

Chunk = dict[str, Any]
TEXT, REASONING = "TEXT_MESSAGE", "REASONING_MESSAGE"
_CONTENT = {TEXT: "TEXT_MESSAGE_CONTENT", REASONING: "REASONING_MESSAGE_CONTENT"}
CANCELLED = '{"status":"cancelled"}'


@dataclass(eq=False, slots=True)
class Speaker:
    """The entry agent, whose `id` is None, or one sub-agent's card."""

    id: str | None = None
    anchor: Call | None = None
    calls: dict[str, Call] = field(default_factory=dict)
    block: tuple[str, str] | None = None
    parent_message: str | None = None
    said: list[str] = field(default_factory=list)
    """The ids of the messages and calls that the model's current output made."""
    ending: dict[str, Any] = field(default_factory=dict)
    failure: tuple[str, str] | None = None
    is_retrying: bool = False
    has_recovered: bool = False
    """It went on after a failed model call, which kaboo-workflows still counts against it at its end."""
    closed: bool = False


@dataclass(eq=False, slots=True)
class Call:
    """A tool call that has no result yet."""

    id: str
    name: str
    owner: Speaker
    delegate: bool = False
    synthetic: bool = False
    writing: bool = False
    written: int = 0
    card: Speaker | None = None


class Wire:
    """Writes chunks to `out`, opening and closing around each whatever the rules ask for."""

    def __init__(self) -> None:
        self.entry = Speaker()
        self.out: list[Chunk] = []
        self.now = 0
        self.has_visible_message = False
        self._prefix = os.urandom(9).hex()
        self._count = 0

    def new_id(self) -> str:
        self._count += 1
        return f"{self._prefix}-{self._count}"

    def send(self, kind: str, speaker: Speaker, **fields: Any) -> None:
        chunk = {"type": kind, **fields, "timestamp": self.now}
        if speaker.id:
            chunk["subagentRunId"] = speaker.id
        self.out.append(chunk)

    def say(self, speaker: Speaker, kind: str, words: str) -> None:
        if speaker.block is None or speaker.block[0] is not kind:
            self.end_block(speaker)
            speaker.block = (kind, self._start_block(speaker, kind))
        self._send_deltas(_CONTENT[kind], speaker, "messageId", speaker.block[1], words)

    def _send_deltas(self, kind: str, speaker: Speaker, key: str, id: str, text: str) -> None:
        """Nearly every event of a stream is made here, so it does without `send`."""
        for start in range(0, len(text), SAFE_LENGTH):
            chunk = {"type": kind, key: id, "delta": text[start : start + SAFE_LENGTH], "timestamp": self.now}
            if speaker.id:
                chunk["subagentRunId"] = speaker.id
            self.out.append(chunk)

    def _start_block(self, speaker: Speaker, kind: str) -> str:
        message_id = self.new_id()
        speaker.said.append(message_id)
        if kind is REASONING:
            self.send("REASONING_START", speaker, messageId=message_id)
        else:
            speaker.parent_message = message_id
            self.has_visible_message |= speaker is self.entry
        self.send(f"{kind}_START", speaker, messageId=message_id, role="assistant" if kind is TEXT else "reasoning")
        return message_id

    def ensure_visible_message(self) -> None:
        """kaboo-react puts the notice of a failure under the run's last visible message."""
        if not self.has_visible_message:
            self.say(self.entry, TEXT, "")

    def end_block(self, speaker: Speaker) -> None:
        if speaker.block:
            (kind, message_id), speaker.block = speaker.block, None
            self.send(f"{kind}_END", speaker, messageId=message_id)
            if kind is REASONING:
                self.send("REASONING_END", speaker, messageId=message_id)

    def end_message(self, speaker: Speaker) -> None:
        self.end_block(speaker)
        for call in speaker.calls.values():
            self.end_arguments(call)
        speaker.parent_message = None
        speaker.said = []

    def start_call(self, call: Call, label: str = "", *, resumed: bool = False) -> None:
        owner = call.owner
        owner.calls[call.id] = call
        if not resumed:
            self.end_block(owner)
            owner.parent_message = owner.parent_message or self.new_id()
            owner.said.append(call.id)
            call.writing = True
            self.has_visible_message |= owner is self.entry
            fields = {"toolCallName": call.name, "parentMessageId": owner.parent_message}
            self.send("TOOL_CALL_START", owner, toolCallId=call.id, **fields, **present(metadata=present(label=label)))

    def write_arguments(self, call: Call, fragment: str) -> None:
        if call.writing:
            call.written += len(fragment)
            self._send_deltas("TOOL_CALL_ARGS", call.owner, "toolCallId", call.id, fragment)

    def end_arguments(self, call: Call) -> None:
        if call.writing:
            if not call.written:
                self.write_arguments(call, "{}")
            call.writing = False
            self.send("TOOL_CALL_END", call.owner, toolCallId=call.id)

    def end_call(self, call: Call, content: str, metadata: dict[str, str]) -> None:
        self.end_arguments(call)
        if call.delegate and call.card is None:
            card = self.start_card(self.new_id(), call, {})
            card.failure = (metadata.get("error", ""), "") if metadata.get("status") == "error" else None
        if call.card:
            self.end_card(call.card, cancelled=not metadata)
        del call.owner.calls[call.id]
        call.owner.parent_message = None
        # Any result would make a stopped top-level card read "done".
        if call.card and call.owner is self.entry and content is CANCELLED:
            return
        fields = {"content": fitted(content, f"The result of {call.name}"), **present(metadata=metadata)}
        self.send("TOOL_CALL_RESULT", call.owner, messageId=self.new_id(), toolCallId=call.id, role="tool", **fields)

    def start_card(self, card_id: str, anchor: Call, metadata: dict[str, str]) -> Speaker:
        self.end_arguments(anchor)
        card = anchor.card = Speaker(card_id, anchor)
        fields = present(parentSubagentRunId=anchor.owner.id, metadata=metadata)
        self.send("SUBAGENT_STARTED", card, name=anchor.name, parentToolCallId=anchor.id, **fields)
        return card

    def end_card(self, card: Speaker, *, cancelled: bool) -> None:
        if card.closed:
            return
        self.close(card)
        if card.failure or (cancelled and not card.ending):
            message, code = card.failure or ("Stopped", "CANCELLED")
            self.send("SUBAGENT_ERROR", card, message=message or "The agent failed.", **present(code=code))
        else:
            self.send("SUBAGENT_FINISHED", card, **{"outcome": {"type": "success"}, **card.ending})

    def close(self, speaker: Speaker) -> None:
        """End all that the speaker has open, as cancelled."""
        self.end_message(speaker)
        for call in list(speaker.calls.values()):
            self.end_call(call, CANCELLED, {})
        speaker.closed = True

    def suspend(self, speaker: Speaker, interrupts: list[dict[str, Any]]) -> None:
        """End all that the speaker has open, but leave its calls waiting for a later run."""
        self.end_message(speaker)
        for call in speaker.calls.values():
            if call.card and not call.card.closed:
                self.suspend(call.card, interrupts)
        speaker.closed = True
        if speaker.id:
            ids = [interrupt["id"] for interrupt in interrupts if interrupt.get("subagentRunId") == speaker.id]
            self.send("SUBAGENT_FINISHED", speaker, outcome={"type": "suspended", **present(interruptIds=ids)})
