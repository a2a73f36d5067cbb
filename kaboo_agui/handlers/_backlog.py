"""What waits behind a slow callback."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby

from ..capture import EventStream
from ..events import EventType, StreamEvent

_DELTA_KEYS: dict[str, str] = {EventType.TOKEN: "text", EventType.REASONING: "text", EventType.TOOL_INPUT: "delta"}
_NO_CALLBACK = (EventType.STATE_SNAPSHOT, EventType.STATE_DELTA, EventType.CUSTOM)


class EntryStream(EventStream):
    """Only the entry's turn, with the deltas that wait joined.

    The agents never wait for a reader. This lets a slow one catch up.
    """

    _waiting: list[StreamEvent]

    def _deliver(self, events: list[StreamEvent]) -> None:
        for event in events:
            if not event.data.get("inline_chat_owner") or event.type in _NO_CALLBACK:
                continue
            if self._batches.empty():
                self._waiting = [event]
                self._batches.put_nowait(self._waiting)
            else:
                self._waiting.append(event)

    def _unpack(self, batch: list[StreamEvent]) -> Iterator[StreamEvent]:
        for (type, _), group in groupby(batch, lambda event: (event.type, event.data.get("tool_use_id"))):
            events = list(group)
            if key := _DELTA_KEYS.get(type):
                yield replace(events[0], data={**events[0].data, key: "".join(event.data[key] for event in events)})
            else:
                yield from events
