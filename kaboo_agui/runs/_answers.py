"""A request's answers to a pause. Whatever is not a clear yes is a no."""

from __future__ import annotations

import time
from dataclasses import dataclass, field
from typing import Any

from ..capture import Answer, Ask, text_of
from ._content import to_blocks
from ._messages import to_result
from ._request import Refused, RunRequest, as_data

_DISMISSED = Answer(refusal="Skipped: the user dismissed the request.", dismissed=True)
_EXPIRED = Answer(refusal="Expired: the approval came too late, so the tool did not run.", dismissed=True)
_UNCLEAR = Answer(refusal="Declined: the answer was not a clear approval.")


@dataclass
class Answered:
    any: bool = False
    grants: dict[str, str] = field(default_factory=dict)
    """The scope, thread or always, by tool."""


def take_answers(asks: list[Ask], request: RunRequest) -> Answered:
    """Put the request's answers into the open `asks`. Raises Refused."""
    answered = Answered()
    interrupts = {ask["id"]: ask for ask in asks if ask["kind"] != "frontend"}
    entries = {}
    for entry in request.resume:
        if entry.interrupt_id in entries:
            raise Refused("INVALID_RESUME", f"The pause {entry.interrupt_id!r:.100} is answered twice.")
        if entry.interrupt_id in interrupts:
            entries[entry.interrupt_id] = entry
        elif entry.status != "cancelled":  # A client sends these for a pause that a failed run has used up.
            cause = f"The pause {entry.interrupt_id!r:.100} is unknown, or has been answered already. Nothing was run."
            raise Refused("UNKNOWN_INTERRUPT", cause)
    if entries and (missing := interrupts.keys() - entries):
        raise Refused("INCOMPLETE_RESUME", f"Answer every open pause at once. Missing: {', '.join(sorted(missing))}.")
    for id, entry in entries.items():
        ask = interrupts[id]
        ask["answer"], answered.any = _decision(ask, entry), True
        if ask["kind"] == "approval" and "refusal" not in ask["answer"]:
            scope = entry.payload.get("scope")
            if scope != "once" and scope in ask["reason"]["scopes"] and answered.grants.get(ask["name"]) != "always":
                answered.grants[ask["name"]] = scope
    calls = {ask["id"]: ask for ask in asks if ask["kind"] == "frontend"}
    for message in request.messages if calls else ():
        if message.role == "tool" and (call := calls.pop(message.tool_call_id, None)):
            data = as_data(message)
            echo = data["content"] if isinstance(data["content"], str) else _text(data["content"])
            call["answer"], answered.any = Answer(payload=to_result(data), echo=echo), True
    return answered


def _text(parts: list[Any]) -> str:
    return text_of(to_blocks(parts, ""), name_media=True)


def _decision(ask: Ask, entry: Any) -> Answer:
    payload = entry.payload
    fields = payload if isinstance(payload, dict) else {}
    if entry.status == "cancelled":
        return _DISMISSED
    if time.time() > ask.get("expires_at", float("inf")):
        return _EXPIRED
    if fields.get("status") == "cancelled":
        reason = f" Their reason: {fields['reason']}" if fields.get("reason") else ""
        return Answer(refusal=f"Declined: the user did not allow this.{reason}")
    if ask["kind"] == "interrupt":
        return _UNCLEAR if payload is None else Answer(payload=payload)
    edit = fields.get("tool_input")
    if fields.get("status") != "approved" or not isinstance(edit, dict | None):
        return _UNCLEAR
    return Answer(payload=ask["reason"]["tool_input"] if edit is None else edit)
