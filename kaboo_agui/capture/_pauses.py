"""Strands' interrupts to our asks, and the person's answers back."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from strands.interrupt import Interrupt

from .._json import plain
from ..events import EventType
from ._invocation import Call, Invocation, call_data, group_data
from ._records import MOVED_ON, Ask, CallRecord, Record, answer_of, goes_into_history, own_asks, waiting
from ._scope import Scope
from ._tools import NOBODY_TO_ASK

_SEALED = "Declined: this tool paused after it was approved. It was not started again, as it may run only once."


def to_asks(invocation: Invocation, interrupts: Sequence[Interrupt]) -> dict[str, Ask | None]:
    """Those that nobody may answer come back refused."""
    carried = {id for node in invocation.nodes.values() for id in node["interrupts"]}
    asks: dict[str, Ask | None] = {}
    for interrupt in interrupts:
        if interrupt.id in carried or invocation.scope.made(interrupt.name):
            asks[interrupt.id] = None
            continue
        call = next(iter(_calls_of(invocation, interrupt.id)), None)
        ask = asks[interrupt.id] = Ask(
            id=invocation.scope.new_id("ask"),
            kind="interrupt",
            name=interrupt.name,
            reason=plain(interrupt.reason),
            call=call.id if call else None,
        )
        if call and call.sealed:
            ask["answer"] = {"refusal": _SEALED}
        elif not invocation.can_ask:
            ask["answer"] = {"refusal": NOBODY_TO_ASK}
    return asks


def _calls_of(invocation: Invocation, interrupt_id: str) -> list[Call]:
    """Strands' id reads `v1:<where>:<tool use id>:<name's hash>`, or has no call in it."""
    where, _, rest = interrupt_id.removeprefix("v1:").partition(":")
    call = invocation.calls.get(rest.rpartition(":")[0])
    return list(invocation.calls.values()) if where == "before_tools" else [call] if call else []


def to_responses(invocation: Invocation, asks: dict[str, Ask | None]) -> list[Any]:
    """The prompt that resumes the invocation."""
    responses = []
    for interrupt_id, ask in asks.items():
        answer = ask.get("answer", {"refusal": MOVED_ON}) if ask else {"payload": True}
        response = answer.get("payload")
        if "refusal" in answer:
            calls = _calls_of(invocation, interrupt_id)
            for call in calls:
                call.refusal = answer["refusal"]
            # With no call to hold back, only a false value tells the hook.
            response = {"status": "cancelled"} if calls else False
        responses.append({"interruptResponse": {"interruptId": interrupt_id, "response": response}})
    return responses


def announce(scope: Scope, pause: Record) -> None:
    """Ask what is open. A client cannot take approvals and browser tools in one pause, so those wait their turn."""
    asks = [(record, ask) for record in waiting(pause) for ask in own_asks(record) if "answer" not in ask]
    for record, ask in [pair for pair in asks if pair[1]["kind"] != "frontend"] or asks:
        tags = group_data(record["start"])
        call = next((call for call in record["calls"] if call["id"] == ask["call"]), None)
        if call and not call["shown"] and ask["kind"] == "frontend":
            call["shown"] = True
            scope.emit(
                EventType.TOOL_START, record["name"], {**_data(scope, record, call), "tool_input": call["input"]}
            )
        ask["sent"] = True
        data = {"interrupt_id": ask["id"], "name": ask["name"], "reason": ask["reason"], "tool_use_id": ask["call"]}
        scope.emit(EventType.INTERRUPT, record["name"], {**tags, **data, "frontend": ask["kind"] == "frontend"})


def reopen(scope: Scope, pause: Record) -> None:
    """Start the paused groups and their calls again, outermost first."""
    for record in waiting(pause):
        scope.emit(EventType.STREAM_GROUP_START, record["name"], {**record["start"], "resumed": True})
        for call in record["calls"]:
            if call["shown"]:
                data = {**_data(scope, record, call), "tool_input": call["input"], "resumed": True}
                scope.emit(EventType.TOOL_START, record["name"], data)


def needs_agents(pause: Record, *, has_new_message: bool) -> bool:
    """Whether the answers call for a resume. If not, the pause is closed with no model call."""
    for record in waiting(pause):
        for ask in own_asks(record):
            is_decided = ask.get("sent") and "answer" in ask and not ask["answer"].get("dismissed")
            if is_decided and not (has_new_message and goes_into_history(ask, record, pause)):
                return True
    return False


def end_calls(scope: Scope, pause: Record) -> None:
    """Send the end of each call of a pause that will not be resumed, innermost first."""
    for record in reversed(list(waiting(pause))):
        for call in record["calls"]:
            if call["shown"]:
                answer = answer_of(record, call)
                text = answer.get("echo", answer.get("refusal", "" if call["children"] else MOVED_ON))
                data = {"status": "success" if "echo" in answer else "cancelled", "tool_result": text, "error": None}
                scope.emit(EventType.TOOL_END, record["name"], {**_data(scope, record, call), **data})
        if record is not pause:
            scope.emit(
                EventType.STREAM_GROUP_END, record["name"], {**group_data(record["start"]), "status": "cancelled"}
            )


def _data(scope: Scope, record: Record, call: CallRecord) -> dict[str, Any]:
    return {**group_data(record["start"]), **call_data(scope, call["id"], call["name"], call["delegate"])}
