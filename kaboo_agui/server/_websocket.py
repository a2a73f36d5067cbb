"""Handler messages over a WebSocket. One socket is one conversation, which lasts as long as it does."""

from __future__ import annotations

import asyncio
from contextlib import suppress
from typing import Any
from uuid import uuid4

from starlette.routing import BaseRoute, WebSocketRoute
from starlette.websockets import WebSocket, WebSocketDisconnect

from .._json import dumps, parse
from ..capture import Capture, Memory, Outcome, Turn
from ..events import EventType, StreamEvent
from ..handlers import Dispatcher, create_websocket_handlers
from ..limits import LimitExceeded, Limits
from ..runs import Feed, Overloaded, Runs, ShuttingDown, to_history
from ._body import agent_of, caller_of, runs_of

_TRY_AGAIN_LATER = 1013


def routes() -> list[BaseRoute]:
    return [WebSocketRoute("/agent/{agent_id}/ws", converse)]


async def converse(socket: WebSocket) -> None:
    conversation = _Conversation(runs_of(socket), agent_of(socket), caller_of(socket))
    await socket.accept()
    writer = asyncio.create_task(_write(conversation.feed, socket))
    try:
        while (message := await socket.receive())["type"] == "websocket.receive":
            await conversation.hear(message.get("bytes") or (message.get("text") or "").encode())
    finally:
        conversation.feed.leave()
        writer.cancel()


async def _write(feed: Feed, socket: WebSocket) -> None:
    # Starlette raises RuntimeError for a send after the close.
    with suppress(WebSocketDisconnect, RuntimeError):
        while data := await feed.take():
            for line in data.splitlines():
                await socket.send_text(line.decode())
        await socket.close(_TRY_AGAIN_LATER)


class _Conversation:
    def __init__(self, runs: Runs, agent: str, caller: str | None) -> None:
        self._runs, self._agent, self._caller = runs, agent, caller
        self._thread_id, self._memory = uuid4().hex, Memory()
        self._latest: tuple[Capture, asyncio.Task[Outcome]] | None = None
        self.feed = runs.new_feed(lambda message, code: dumps(_error(message, code)))

    async def hear(self, data: bytes) -> None:
        if self.feed.is_closed:
            return
        try:
            prompt = _read(data, self._runs.policy.limits)
        except ValueError as error:
            self._send(_error(str(error), "LIMIT_EXCEEDED" if isinstance(error, LimitExceeded) else "INVALID_MESSAGE"))
            return
        if prompt is None:
            await self._stop()
        else:
            self._start(prompt)

    async def _stop(self) -> None:
        """Returns when the run is over, so that a prompt right behind the stop is taken."""
        if self._latest:
            capture, running = self._latest
            capture.stop()
            await asyncio.wait([running])

    def _start(self, prompt: str) -> None:
        if self._latest and not self._latest[1].done():
            self._send(_error('A run is under way. Wait for its end, or send {"stop": true}.', "ALREADY_RUNNING"))
            return
        state = self._latest[0].state.get("") if self._latest else {}
        messages = to_history([{"role": "user", "content": prompt}])
        turn = Turn(messages, self._memory, thread_id=self._thread_id, caller=self._caller, state=state)
        dispatcher = Dispatcher(create_websocket_handlers(self._send))

        def deliver(events: list[StreamEvent]) -> None:
            for event in events:
                list(dispatcher.dispatch(event))
                if event.type == EventType.ERROR and event.data.get("inline_chat_owner"):
                    self._send(_error(event.data["text"], event.data["code"]))

        try:
            self._latest = self._runs.run_unstored(self._agent, turn, deliver)
        except (Overloaded, ShuttingDown) as error:
            self._send(_error(str(error), "LIMIT_EXCEEDED" if isinstance(error, Overloaded) else "SHUTDOWN"))
        else:
            self.feed.on_leave = self._latest[0].stop

    def _send(self, message: dict[str, Any]) -> None:
        self.feed.push(dumps(message) + b"\n")


def _read(data: bytes, limits: Limits) -> str | None:
    """A message's prompt, or None for a stop. Raises ValueError."""
    if len(data) > limits.body_bytes:
        raise LimitExceeded(f"The message is over the limit of {limits.body_bytes} bytes (Limits.body_bytes).")
    match parse(data, limits.json_depth):
        case {"stop": True}:
            return None
        case {"prompt": str(prompt)} if prompt.strip():
            return prompt
    raise ValueError('A message must be {"prompt": "some text"} or {"stop": true}.')


def _error(message: str, code: str) -> dict[str, Any]:
    return {"t": "error", "message": message, "code": code}
