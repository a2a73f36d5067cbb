"""Setting a thread's memory right when a pause or a run will not go on."""

from __future__ import annotations

from typing import Any

from ._history import NO_RESULT, close_turn, repair, tool_result
from ._records import MOVED_ON, CallRecord, Record, answer_of, goes_into_history, own_asks, waiting
from ._turn import ENTRY, LEFT_OPEN, UNHEARD, Memory, Message

_SPENT = "No result: this was allowed in a turn that has since been redone, so it may have taken effect."


def spend_answers(pause: Record) -> None:
    """For a pause that a regenerated turn goes back to. Its answers have been acted on once, and never are again."""
    for record in waiting(pause):
        for ask in own_asks(record):
            if "answer" in ask and not goes_into_history(ask, record, pause):
                ask["answer"] = {"refusal": ask["answer"].get("refusal", _SPENT), "dismissed": True}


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
        if pause and call["id"] in results and not answer_of(pause, call).keys() & {"echo", "refusal"}:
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
    answer = answer_of(record, call)
    if "echo" in answer:
        return {**answer["payload"], "toolUseId": call["use_id"]}
    return tool_result(call["use_id"], answer.get("refusal", NO_RESULT if may_have_run else MOVED_ON))
