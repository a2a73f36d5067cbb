"""Streaming responses."""

from __future__ import annotations

import asyncio
from collections.abc import Callable

from starlette.requests import HTTPConnection
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from ..capture import Factory, Turn
from ..events import StreamEvent
from ..runs import Feed
from ._body import runs_of

DIRECT_SEND = "kaboo_agui.send"
"""In the scope: `send` as the guard got it, if the layers inside the guard act only on a response's start."""
HEARTBEAT_SECONDS = 10.0
# A stream that is over by then never pays for the task that watches its client.
_WATCH_AFTER_SECONDS = 0.1
# The server's flow control acts between writes, so a stalled client holds at most this much more.
_WRITE_BYTES = 256 * 1024
_HEADERS = [(b"cache-control", b"no-cache, no-transform"), (b"x-accel-buffering", b"no")]


class FeedResponse(Response):
    """Sends a feed, with `heartbeat` whenever it has been silent for a while."""

    def __init__(self, feed: Feed, media_type: str = "text/event-stream", heartbeat: bytes = b": ping\n\n") -> None:
        self.status_code = 200
        self.raw_headers = [(b"content-type", f"{media_type}; charset=utf-8".encode()), *_HEADERS]
        self._feed = feed
        self._heartbeat = heartbeat
        self._has_sent = False
        self._watcher: asyncio.Task[None] | None = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        timer = asyncio.get_running_loop().call_later(_WATCH_AFTER_SECONDS, self._start_watching, receive)
        try:
            await send({"type": "http.response.start", "status": 200, "headers": self.raw_headers})
            # In a task of its own, each write wakes one coroutine and not the whole stack of middleware.
            await asyncio.create_task(self._send_body(scope.get(DIRECT_SEND, send)))
        except OSError:
            pass  # From ASGI 2.4 on, this is how a server says that the client has left.
        finally:
            timer.cancel()
            if self._watcher:
                self._watcher.cancel()
            self._feed.leave()

    async def _send_body(self, send: Send) -> None:
        feed, more = self._feed, True
        while more:
            data = await feed.take()
            more, self._has_sent, start = not feed.is_closed, True, 0
            while len(data) - start > _WRITE_BYTES:
                piece, start = data[start : start + _WRITE_BYTES], start + _WRITE_BYTES
                await send({"type": "http.response.body", "body": piece, "more_body": True})
            await send({"type": "http.response.body", "body": data[start:], "more_body": more})

    def _start_watching(self, receive: Receive) -> None:
        self._watcher = asyncio.create_task(self._watch(receive))

    async def _watch(self, receive: Receive) -> None:
        leaving = asyncio.create_task(disconnected(receive))
        try:
            while not (await asyncio.wait([leaving], timeout=HEARTBEAT_SECONDS / 2))[0]:
                if not self._has_sent:
                    self._feed.push(self._heartbeat)
                self._has_sent = False
            self._feed.leave()
        finally:
            leaving.cancel()


async def disconnected(receive: Receive) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass


def unstored_feed(
    connection: HTTPConnection,
    agent: str,
    turn: Turn,
    encode: Callable[[list[StreamEvent]], bytes],
    feed: Feed,
    factory: Factory | None = None,
) -> Feed:
    """Run `turn` into `feed`. Nobody can rejoin such a run, so it stops when its listener leaves."""
    capture, task = runs_of(connection).run_unstored(agent, turn, lambda events: feed.push(encode(events)), factory)
    feed.on_leave = capture.stop
    task.add_done_callback(lambda _: feed.close())
    return feed
