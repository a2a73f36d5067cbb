"""Events from any thread, in order, handed over in batches on the run's event loop."""

from __future__ import annotations

import asyncio
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from threading import get_ident
from time import monotonic
from typing import Any

from ..events import StreamEvent

# The promise is 16 ms, and a timer can fire a little late.
HOLD_SECONDS = 0.013

Deliver = Callable[[list[StreamEvent]], None]


class Outbox:
    def __init__(self, deliver: Deliver) -> None:
        self._deliver: Deliver | None = deliver
        self._loop = asyncio.get_running_loop()
        self._thread = get_ident()
        self._pending: deque[StreamEvent | Block] = deque()
        self._scheduled = False
        self._timer: asyncio.TimerHandle | None = None

    def hold(self, item: StreamEvent | Block) -> None:
        """Send it within HOLD_SECONDS, with whatever else has come by then. Each write saved is a system call."""
        if self._deliver:
            self._pending.append(item)
            if self._timer is None:
                self._on_loop(self._arm)

    def put(self, event: StreamEvent) -> None:
        """Send it on the loop's next round."""
        if self._deliver:
            self._pending.append(event)
            self._schedule()

    def hurry(self, block: Block | None = None) -> None:
        """Send all that waits, as soon as this thread can."""
        if block:
            self._pending.append(block)
        self._on_loop(self.flush)

    def flush(self) -> None:
        self._scheduled = False
        if self._timer:
            self._timer.cancel()
            self._timer = None
        events = []
        for _ in range(len(self._pending)):
            item = self._pending.popleft()
            if event := item.take() if isinstance(item, Block) else item:
                events.append(event)
        if events and self._deliver:
            self._deliver(events)

    def close(self) -> None:
        """A sync tool cannot be stopped, so events may still come. They go nowhere."""
        self.flush()
        self._deliver = None

    def _arm(self) -> None:
        self._timer = self._timer or self._loop.call_later(HOLD_SECONDS, self.flush)

    def _schedule(self) -> None:
        if not self._scheduled:
            self._scheduled = True
            if get_ident() == self._thread:
                self._loop.call_soon(self.flush)
            else:
                self._on_loop(self.flush)

    def _on_loop(self, action: Callable[[], None]) -> None:
        if get_ident() == self._thread:
            action()
        else:
            with suppress(RuntimeError):  # The loop has closed, and the run with it.
                self._loop.call_soon_threadsafe(action)


class Block:
    """The deltas of one text, reasoning or argument block, merged while they wait."""

    __slots__ = ("_data", "_key", "_last", "_name", "_outbox", "_taken", "due", "parts", "type")

    def __init__(self, outbox: Outbox, type: str, name: str, data: dict[str, Any], key: str) -> None:
        self._outbox, self.type, self._name, self._data, self._key = outbox, type, name, data, key
        self.parts: list[str] = []
        self.due = 0.0
        """When the parts that wait must be sent, or 0 if none do."""
        self._taken = 0
        self._last = 0.0

    def add(self, text: str) -> bool:
        """Returns True if it was sent now: the caller then yields, so that it is written before anything can block."""
        self.parts.append(text)
        return self.added()

    def added(self) -> bool:
        """The rest of `add`. It has nothing to do before the block is `due`."""
        if due := self.due:
            # The clock is read here too, as no timer fires while a model blocks the loop.
            if monotonic() < due:
                return False
            self._outbox.hurry()
            return True
        now = monotonic()
        is_slow = now - self._last >= HOLD_SECONDS
        self._last, self.due = now, now + HOLD_SECONDS
        if is_slow:  # Nothing would join it in time.
            self._outbox.hurry(self)
        else:
            self._outbox.hold(self)
        return is_slow

    async def let_write(self) -> None:
        """A busy loop is slow to come back. That is not the model's pace: what has piled up meanwhile is merged."""
        await asyncio.sleep(0)
        self._last = monotonic()

    def take(self) -> StreamEvent | None:
        # Cleared first: a delta that another thread adds meanwhile is either taken here or queues the block again.
        self.due = 0.0
        start, self._taken = self._taken, len(self.parts)
        if start == self._taken:
            return None
        if self._taken - start > 1:
            self._last = monotonic()
        text = "".join(self.parts[start : self._taken])
        return StreamEvent(self.type, self._name, data={**self._data, self._key: text})
