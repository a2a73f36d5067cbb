"""What waits behind a slow callback."""

from __future__ import annotations

from dataclasses import replace

from ..capture import EventStream
from ..events import EventType, StreamEvent

_DELTA_KEYS: dict[str, str] = {EventType.TOKEN: "text", EventType.REASONING: "text", EventType.TOOL_INPUT: "delta"}
_NO_CALLBACK = (EventType.STATE_SNAPSHOT, EventType.STATE_DELTA, EventType.CUSTOM)


class EntryStream(EventStream):
    """Only the entry's turn, with the deltas that wait joined.

    The agents never wait for a reader. This keeps the backlog to the size of the turn, and lets the reader catch up.
    """

    _waiting: list[StreamEvent]

    def _deliver(self, events: list[StreamEvent]) -> None:
        for event in events:
            if not event.data.get("inline_chat_owner") or event.type in _NO_CALLBACK:
                continue
            if self._batches.empty():
                self._waiting = [event]
                self._batches.put_nowait(self._waiting)
            elif joined := _joined(self._waiting[-1], event):
                self._waiting[-1] = joined
            else:
                self._waiting.append(event)


def _joined(first: StreamEvent, second: StreamEvent) -> StreamEvent | None:
    key = _DELTA_KEYS.get(first.type)
    if key is None or first.type != second.type or first.data.get("tool_use_id") != second.data.get("tool_use_id"):
        return None
    return replace(first, data={**first.data, key: first.data[key] + second.data[key]})
