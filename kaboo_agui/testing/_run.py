"""One response stream, while it arrives and afterwards."""

from __future__ import annotations

import asyncio
import json
from collections.abc import AsyncIterator, Callable, Generator
from contextlib import AbstractAsyncContextManager, suppress
from typing import Any, Self

import httpx

from ..activity import Activity, fold
from ._thread import Json, ThreadView


class Run:
    """A request that is already under way. Await it for its end, or watch it with `until` or `async for`.

    `state`, `activity`, `interrupts` and `pending_calls` are the thread's, as of this stream's latest event.
    """

    def __init__(
        self,
        request: Callable[[], AbstractAsyncContextManager[httpx.Response]],
        thread: ThreadView,
    ) -> None:
        self.events: list[Json] = []
        self.status: int | None = None
        self._thread = thread
        self._refusal: Json | None = None
        self._changed = asyncio.Event()
        self._note_thread()
        self._reader = asyncio.create_task(self._read(request))
        self._reader.add_done_callback(lambda _: self._changed.set())

    def __await__(self) -> Generator[Any, None, Self]:
        yield from self._reader.__await__()
        return self

    async def __aiter__(self) -> AsyncIterator[Json]:
        """Every event from the first, as it arrives."""
        position = 0
        while position < len(self.events) or not self._reader.done():
            if position == len(self.events):
                self._changed.clear()
                await self._changed.wait()
                continue
            yield self.events[position]
            position += 1
        await self

    async def until(self, type: str, **fields: Any) -> Json:
        """Wait for the first event of this type with these fields. It is an error if the stream ends without one."""
        async for event in self:
            if event["type"] == type and fields.items() <= event.items():
                return event
        raise AssertionError(f"The stream ended with no {type} {fields or ''}: {self!r}")

    async def drop(self) -> None:
        """Close the connection, as a browser that leaves would. The run goes on in the server."""
        self._reader.cancel()
        with suppress(asyncio.CancelledError):
            await self._reader

    def of_type(self, *types: str) -> list[Json]:
        return [event for event in self.events if event["type"] in types]

    @property
    def text(self) -> str:
        """What the entry agent wrote in the chat, with a blank line between messages."""
        tagged = {event["messageId"] for event in self.of_type("TEXT_MESSAGE_START") if "subagentRunId" in event}
        texts: dict[str, list[str]] = {}
        for event in self.of_type("TEXT_MESSAGE_CONTENT"):
            if event["messageId"] not in tagged:
                texts.setdefault(event["messageId"], []).append(event["delta"])
        return "\n\n".join("".join(deltas) for deltas in texts.values())

    @property
    def activity(self) -> Activity:
        """The cards that kaboo-react would show."""
        return fold(self._thread.events[: self._seen])

    @property
    def error(self) -> Json | None:
        """`message` and `code` of the last failure in the stream, or of a refusal by HTTP status."""
        for event in reversed(self.events):
            if event["type"] == "RUN_ERROR":
                return {"message": event["message"], "code": event.get("code")}
            if event["type"] == "CUSTOM" and event["name"] == "kaboo.run_error":
                return {"message": event["value"]["message"], "code": event["value"].get("code")}
        return self._refusal

    def __repr__(self) -> str:
        return f"Run(status={self.status}, events={len(self.events)}, text={self.text[:80]!r}, error={self.error})"

    async def _read(self, request: Callable[[], AbstractAsyncContextManager[httpx.Response]]) -> None:
        async with request() as response:
            self.status = response.status_code
            if not response.is_success:
                await response.aread()
                self._refusal = {"message": response.text, "code": f"HTTP_{response.status_code}"}
                return
            async for event in _events(response):
                self.events.append(event)
                self._thread.apply(event)
                self._note_thread()
                self._changed.set()

    def _note_thread(self) -> None:
        self._seen = len(self._thread.events)
        self.state: Any = self._thread.state
        self.interrupts: list[Json] = self._thread.interrupts
        self.pending_calls: list[Json] = self._thread.pending_calls


async def _events(response: httpx.Response) -> AsyncIterator[Json]:
    # httpx's own line reader also splits at U+2028, which may stand inside an event.
    unfinished = bytearray()
    async for chunk in response.aiter_bytes():
        unfinished += chunk
        if b"\n" in chunk:
            *lines, unfinished = unfinished.split(b"\n")
            for line in lines:
                if line.startswith(b"data:"):
                    yield json.loads(line.removeprefix(b"data:"))
