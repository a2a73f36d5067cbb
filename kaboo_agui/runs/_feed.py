"""One listener's share of a stream. The writer never waits for it."""

from __future__ import annotations

import asyncio
from collections.abc import Callable


class Feed:
    def __init__(self, max_bytes: int, last_words: Callable[[], bytes]) -> None:
        """A listener that falls `max_bytes` behind loses what waits, and gets `last_words` in its place."""
        self._max_bytes = max_bytes
        self._last_words = last_words
        self._parts: list[bytes] = []
        self._size = 0
        self._waiter: asyncio.Future[None] | None = None
        self.is_closed = False
        self.on_leave: Callable[[], object] | None = None
        """Called if the listener leaves or is cut off before the end."""

    def push(self, data: bytes, *, counts: bool = True) -> None:
        """A replay does not count: it is as long as its thread, however fast the listener is."""
        if self.is_closed or not data:
            return
        if self._size > self._max_bytes:
            self.leave()
            self._parts = [self._last_words()]
        else:
            self._parts.append(data)
            self._size += len(data) if counts else 0
            self._wake()

    def close(self) -> None:
        self.is_closed, self.on_leave = True, None
        self._wake()

    def leave(self) -> None:
        on_leave, self._parts = self.on_leave, []
        self.close()
        if on_leave:
            on_leave()

    async def take(self) -> bytes:
        """All that waits, once there is some. If `is_closed` is true afterwards, that was the last."""
        if not self._parts and not self.is_closed:
            self._waiter = asyncio.get_running_loop().create_future()
            await self._waiter
        parts, self._parts, self._size = self._parts, [], 0
        return b"".join(parts)

    def _wake(self) -> None:
        waiter, self._waiter = self._waiter, None
        if waiter and not waiter.done():
            waiter.set_result(None)
