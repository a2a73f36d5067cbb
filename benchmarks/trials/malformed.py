"""Spoilt requests on every route, beside threads that must not change."""

from __future__ import annotations

import asyncio
import json
import re
from collections import Counter
from typing import Any

from websockets.asyncio.client import connect as open_socket

from tests.support.stores import PostgresServer

from . import client
from .mutations import Request, proper_requests, spoil
from .server import Server
from .trial import Row, Setting

_OUR_FAULT = re.compile(rb'"code":"(SERVER|STORE|AGENT)_\w+"', re.IGNORECASE)
_TARGETS = ["first", "second", "third"]
# The same caller's other thread, and another caller's threads under the very ids that are aimed at.
_BYSTANDERS = [("ann", "bystander"), *(("bob", thread) for thread in _TARGETS)]


async def run(setting: Setting) -> Row:
    count, seen = 150 if setting.is_small else 10_000, Counter[str]()
    await _send_all(setting, setting.sqlite_url, count, seen)
    with PostgresServer() as postgres, postgres.database() as url:
        await _send_all(setting, url, count, seen)
    return (
        f"{count:,} spoilt requests over all routes on SQLite, and as many on PostgreSQL",
        f"{seen['4xx']:,} refused with 4xx, {seen['answered']:,} answered, {seen['socket']:,} on WebSockets. "
        f"{seen['failed']} with 5xx or a broken stream, {seen['hung']} hung, {seen['changed']} other threads changed",
    )


async def _send_all(setting: Setting, url: str, count: int, seen: Counter[str]) -> None:
    random = setting.random
    async with Server(url, setting.folder) as server:
        for caller, thread in _BYSTANDERS:
            await client.run(server.port, client.turn(thread, "pay rent", state={"mine": caller}), caller)
        before = await _bystanders(server.port)
        for number in range(count):
            thread = random.choice([*_TARGETS, f"new{number}"])
            pause = await _pause(server.port, thread) if number % 10 == 0 else "unknown"
            proper = proper_requests(thread, f"id{number}", pause)
            answers = [request for request in proper if "resume" in request[2]]
            request = spoil(random, *random.choice(proper if pause == "unknown" else answers))
            try:
                kind, fault = await (_over_socket if request.method == "WEBSOCKET" else _over_http)(
                    server.port, request
                )
            except TimeoutError:
                kind, fault = "hung", "no answer"
            seen[kind] += 1
            setting.expect(not fault, f"{fault:.300} for {request}")
        for old, new in zip(before, await _bystanders(server.port), strict=True):
            seen["changed"] += not setting.expect(old == new, f"a bystander's {old} became {new}")
        for thread in _TARGETS:
            ending = await client.run(server.port, client.turn(thread, "hi"))
            setting.expect(ending.outcome == "success", f"{thread} is left unusable: {ending.ending}")
            setting.expect_valid((await client.connect(server.port, thread)).events, f"the replay of {thread}")


async def _pause(port: int, thread: str) -> str:
    reply = await client.run(port, client.turn(thread, "pay rent"))
    return reply.ending["outcome"]["interrupts"][0]["id"] if reply.outcome == "interrupt" else "unknown"


async def _bystanders(port: int) -> list[Any]:
    replays = [(await client.connect(port, thread, caller)).events for caller, thread in _BYSTANDERS]
    listed = await client.request(port, "GET", "/threads", headers={"x-caller": "bob"})
    return [*([{**event, "timestamp": 0} for event in events] for events in replays), listed.json()]


async def _over_http(port: int, request: Request) -> tuple[str, str]:
    reply = await client.request(port, request.method, request.path, request.body, request.headers)
    is_unended = reply.body.startswith(b'data: {"type"') and not reply.ending
    if not 200 <= reply.status < 500 or is_unended or _OUR_FAULT.search(reply.body):
        return "failed", f"{reply.status} {reply.body[-250:]!r}"
    return "4xx" if reply.status >= 400 else "answered", ""


async def _over_socket(port: int, request: Request) -> tuple[str, str]:
    """A message that is known to be refused follows, and its refusal shows that the socket still listens."""
    url, headers = f"ws://127.0.0.1:{port}{request.path}", {"x-caller": "ann"}
    async with asyncio.timeout(60), open_socket(url, additional_headers=headers, proxy=None) as socket:
        await socket.send(request.body)
        await socket.send(" " * 7777)
        async for message in socket:
            if "char 7777" in json.loads(message).get("message", ""):
                return "socket", ""
    return "failed", "the socket was closed"
