"""Closing a run whose process died, froze or lost the store."""

from __future__ import annotations

import logging
from typing import Any

from .._json import sse
from .._time import milliseconds
from ..capture import close_lost_run
from ..converters.agui import close_broken_run, soft_failure
from ..store import Entry, Kind, Thread
from ._frames import Chunk, read_entries, read_frames
from ._memory_log import MemoryLog
from ._messages import to_history
from ._opening import Opening
from ._request import Data
from ._transcript import Transcript

logger = logging.getLogger("kaboo_agui")

_LOST = {"message": "The server stopped before this run was finished.", "code": "RUN_LOST"}


def recover(thread: Thread) -> None:
    """If the thread's run is abandoned, end it as failed with what it had stored. It is never run again."""
    if not thread.is_abandoned:
        return
    run, now = thread.run, milliseconds()
    opening = Opening.read(thread.entries(Kind.INPUT, run)[0].body)
    transcript = Transcript(read_entries(thread.entries(Kind.PROGRESS)))
    frames, entries = transcript.frames(), opening.redact(transcript.redacted_input, run)
    chunks, log = read_frames(frames), MemoryLog(thread)
    closers = close_broken_run(_paused_runs(thread) if log.memory.pause else [], chunks, now)
    entries.append(Entry(Kind.EVENTS, run, run, frames + sse(closers + soft_failure(_LOST, opening.ids, now))))
    done = _entry_messages(chunks)
    results = {message["toolCallId"]: message["content"] for message in done if message["role"] == "tool"}
    close_lost_run(log.memory, to_history(opening.messages, opening.references), to_history(done), results)
    thread.end_abandoned_run(entries + log.entries(run))
    logger.warning("thread=%a run=%a was left unfinished, and is closed as failed", opening.thread_id, opening.run_id)


def _paused_runs(thread: Thread) -> list[Chunk]:
    """The events of the runs that led up to the pause which the latest run took up."""
    runs = []
    for entry in reversed(thread.entries(Kind.EVENTS)):
        events = read_frames(entry.body)
        if (outcome := events[-1]["outcome"])["type"] != "interrupt" and not outcome.get("pendingToolCallIds"):
            break
        runs.append(events)
    return [chunk for events in reversed(runs) for chunk in events]


def _entry_messages(chunks: list[Chunk]) -> list[Data]:
    """What the entry agent had said and done, so that its model knows what the person saw."""
    messages: dict[str, Data] = {}
    calls: dict[str, Any] = {}
    for chunk in (chunk for chunk in chunks if "subagentRunId" not in chunk):
        match chunk:
            case {"type": "TEXT_MESSAGE_CONTENT", "messageId": id, "delta": delta}:
                messages.setdefault(id, {"role": "assistant", "content": ""})["content"] += delta
            case {"type": "TOOL_CALL_START", "toolCallId": id, "toolCallName": name, "parentMessageId": parent}:
                calls[id] = {"name": name, "arguments": ""}
                message = messages.setdefault(parent, {"role": "assistant", "content": ""})
                message.setdefault("toolCalls", []).append({"id": id, "function": calls[id]})
            case {"type": "TOOL_CALL_ARGS", "toolCallId": id, "delta": delta}:
                calls[id]["arguments"] += delta
            case {"type": "TOOL_CALL_RESULT", "toolCallId": id, "content": content}:
                messages[chunk["messageId"]] = {"role": "tool", "toolCallId": id, "content": content}
    return list(messages.values())
