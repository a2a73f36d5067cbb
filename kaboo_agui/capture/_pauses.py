"""Strands' interrupts to our asks, and the person's answers back."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from strands.interrupt import Interrupt

from .._json import plain
from ..events import EventType
from ._history import NO_RESULT, close_turn, repair, tool_result
from ._invocation import Call, Invocation, call_data, group_data
from ._records import Ask, CallRecord, Record, own_asks, waiting
from ._scope import Scope
from ._tools import NOBODY_TO_ASK
from ._turn import ENTRY, LEFT_OPEN, UNHEARD, Memory, Message

_SEALED = "Declined: this tool paused after it was approved. It was not started again, as it may run only once."
_SPENT = "No result: this was allowed in a turn that has since been redone, so it may have taken effect."
_MOVED_ON = "Skipped: the user moved on without answering."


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
        answer = ask.get("answer", {"refusal": _MOVED_ON}) if ask else {"payload": True}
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
            if ask.get("sent") and "answer" in ask and not ask["answer"].get("dismissed"):
                goes_into_history = record is pause and ask["kind"] == "frontend"
                if not (has_new_message and goes_into_history):
                    return True
    return False


def spend_answers(pause: Record) -> None:
    """For a pause that a regenerated turn goes back to. Its answers have been acted on once, and never are again."""
    for record in waiting(pause):
        for ask in own_asks(record):
            if "answer" in ask and not (record is pause and ask["kind"] == "frontend"):
                ask["answer"] = {"refusal": ask["answer"].get("refusal", _SPENT), "dismissed": True}


def end_calls(scope: Scope, pause: Record) -> None:
    """Send the end of each call of a pause that will not be resumed, innermost first."""
    for record in reversed(list(waiting(pause))):
        for call in record["calls"]:
            if call["shown"]:
                answer = _answer_of(record, call)
                text = answer.get("echo", answer.get("refusal", "" if call["children"] else _MOVED_ON))
                data = {"status": "success" if "echo" in answer else "cancelled", "tool_result": text, "error": None}
                scope.emit(EventType.TOOL_END, record["name"], {**_data(scope, record, call), **data})
        if record is not pause:
            scope.emit(
                EventType.STREAM_GROUP_END, record["name"], {**group_data(record["start"]), "status": "cancelled"}
            )


def close_pause(memory: Memory, *, may_have_run: bool = False) -> None:
    """Drop the pause, and give the open calls in each kept history the results that are known."""
    pause, memory.pause = memory.pause, None
    for record in waiting(pause) if pause else ():
        if "slot" in record:
            results = {call["use_id"]: _result(record, call, may_have_run) for call in record["calls"]}
            if record["saved"]:
                close_turn(memory.histories.get(record["slot"], []), results | record["results"])
            else:
                memory.snapshots[record["slot"]] = {LEFT_OPEN: results | record["results"]}


def close_lost_run(memory: Memory, heard: list[Message], done: list[Message], results: dict[str, str]) -> None:
    """End the turn of a run that never saved its memory, with what its stream shows the entry to have `done`.

    `results` are the texts that the stream gave each call, by our ids.
    """
    pause = memory.pause
    for call in pause["calls"] if pause else ():
        if pause and call["id"] in results and not _answer_of(pause, call).keys() & {"echo", "refusal"}:
            pause["results"][call["use_id"]] = tool_result(call["use_id"], results[call["id"]], "success")
    close_pause(memory, may_have_run=True)
    memory.snapshots.setdefault(ENTRY, {}).setdefault(LEFT_OPEN, {})
    if heard:
        messages = memory.histories[UNHEARD] = repair([*memory.histories.get(UNHEARD, []), *heard, *done])
        close_turn(messages, {})
    elif done and (messages := memory.histories.get(ENTRY, [])):
        messages[-1:] = repair(done)[1:] or messages[-1:]  # In place of the stand-in that closed the pause.
        close_turn(messages, {})


def _result(record: Record, call: CallRecord, may_have_run: bool) -> Any:
    answer = _answer_of(record, call)
    if "echo" in answer:
        return {**answer["payload"], "toolUseId": call["use_id"]}
    return tool_result(call["use_id"], answer.get("refusal", NO_RESULT if may_have_run else _MOVED_ON))


def _answer_of(record: Record, call: CallRecord) -> Any:
    return next((ask["answer"] for ask in own_asks(record) if ask["call"] == call["id"] and "answer" in ask), {})


def _data(scope: Scope, record: Record, call: CallRecord) -> dict[str, Any]:
    return {**group_data(record["start"]), **call_data(scope, call["id"], call["name"], call["delegate"])}
