"""A client that costs far less than the server, and that can send what a proper one would refuse to."""

from __future__ import annotations

import asyncio
import json
import time
import uuid
from collections.abc import Awaitable, Callable, Mapping
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

Json = dict[str, Any]
OnStart = Callable[[], Awaitable[bool]]

_HANG_SECONDS = 90
_HEADERS = {"host": "localhost", "connection": "close", "content-type": "application/json", "x-caller": "ann"}


@dataclass
class Reply:
    """All that arrived, however the connection ended. The status is 0 if nothing did."""

    status: int
    body: bytes
    first_seconds: float
    seconds: float

    def json(self) -> Json:
        return json.loads(self.body)

    @cached_property
    def events(self) -> list[Json]:
        return [json.loads(frame[6:]) for frame in self.body.split(b"\n\n")[:-1] if frame.startswith(b"data: {")]

    @property
    def ending(self) -> Json:
        return self.events[-1] if self.events and self.events[-1].get("type") in ("RUN_FINISHED", "RUN_ERROR") else {}

    @property
    def outcome(self) -> str | None:
        return self.ending.get("outcome", {}).get("type")

    @property
    def text(self) -> str:
        return text_of(self.events)


def text_of(events: list[Json]) -> str:
    return "".join(event["delta"] for event in events if event["type"] == "TEXT_MESSAGE_CONTENT")


async def request(
    port: int,
    method: str,
    path: str,
    body: bytes | Json = b"",
    headers: Mapping[str, str] | None = None,
    on_start: OnStart | None = None,
) -> Reply:
    """One request on a connection of its own. Raises TimeoutError for a hang.

    `on_start` is awaited once the body has begun. If it returns False, the connection is dropped there.
    """
    data = body if isinstance(body, bytes) else json.dumps(body).encode()
    fields = {**_HEADERS, "content-length": len(data), **(headers or {})}
    head = "".join(f"{name}: {value}\r\n" for name, value in fields.items())
    started, first, received = time.monotonic(), 0.0, bytearray()
    async with asyncio.timeout(_HANG_SECONDS):
        with suppress(ConnectionError):
            reader, writer = await asyncio.open_connection("127.0.0.1", port)
            with closing(writer):
                writer.write(f"{method} {path} HTTP/1.1\r\n{head}\r\n".encode("latin-1") + data)
                while part := await reader.read(2**20):
                    received += part
                    if not first and received.partition(b"\r\n\r\n")[2]:
                        first = time.monotonic() - started
                        if on_start and not await on_start():
                            break
    seconds, (top, _, rest) = time.monotonic() - started, bytes(received).partition(b"\r\n\r\n")
    return Reply(int(top[9:12] or 0), _unchunked(rest) if b"chunked" in top else rest, first, seconds)


def _unchunked(data: bytes) -> bytes:
    parts, at = [], 0
    while (end := data.find(b"\r\n", at)) > 0:
        size = int(data[at:end], 16)
        parts.append(data[end + 2 : end + 2 + size])
        at = end + size + 4
    return b"".join(parts)


def new_id() -> str:
    return uuid.uuid4().hex


def turn(thread: str, text: str, **more: Any) -> Json:
    message = {"id": new_id(), "role": "user", "content": text}
    return {"threadId": thread, "runId": new_id(), "messages": [message], **more}


def approval(thread: str, paused: Reply) -> Json:
    answer = {"status": "resolved", "payload": {"status": "approved"}}
    resume = [{"interruptId": pause["id"], **answer} for pause in paused.ending["outcome"]["interrupts"]]
    return {"threadId": thread, "runId": new_id(), "messages": [], "resume": resume}


async def run(port: int, body: Json, caller: str = "ann", on_start: OnStart | None = None) -> Reply:
    return await request(port, "POST", "/agent/default/run", body, {"x-caller": caller}, on_start)


async def connect(port: int, thread: str, caller: str = "ann") -> Reply:
    return await request(port, "POST", "/agent/default/connect", {"threadId": thread}, {"x-caller": caller})


async def stop(port: int, thread: str, caller: str = "ann") -> Reply:
    return await request(port, "POST", f"/agent/default/stop/{thread}", {}, {"x-caller": caller})


async def drop() -> bool:
    return False
