"""Each limit is passed, in a process whose memory is capped."""

from __future__ import annotations

import asyncio
import json
import time
from collections.abc import AsyncIterator, Awaitable
from contextlib import suppress
from dataclasses import replace

import httpx
from websockets import ConnectionClosed
from websockets.asyncio.client import connect as open_socket

from kaboo_agui import Limits

from . import client
from .server import Server
from .trial import Row, Setting

_MEMORY_CAP = 2 * 1024**3
_SMALL = Limits(body_bytes=2**20, state_bytes=2**18, runs=6, runs_per_caller=3, reader_bytes=2**20)
_RUN_SECONDS = 0.5


async def run(setting: Setting) -> Row:
    limits, took = _SMALL if setting.is_small else Limits(), {}

    async def attempt(name: str, sign: str, reply: Awaitable[bytes], after: float = 0) -> None:
        started = time.monotonic()
        body = await reply
        took[name] = time.monotonic() - started - after
        setting.expect(sign.encode() in body, f"{name}: the reply lacks {sign!r}: {body[-300:]!r}")
        setting.expect(setting.is_small or took[name] < 1, f"{name}: refused after {took[name]:.1f} s")

    async def post(text: str = "hi", caller: str = "ann", **more: object) -> bytes:
        return (await client.run(server.port, client.turn(client.new_id(), text, **more), caller)).body

    async def post_bytes(body: bytes, **headers: str) -> bytes:
        return (await client.request(server.port, "POST", "/invocations", body, headers)).body

    async with Server(setting.sqlite_url, setting.folder, limits, _MEMORY_CAP) as server:
        port, declared = server.port, {"content-length": str(limits.body_bytes + 1)}
        await post()
        await attempt("body", "Limits.body_bytes", post_bytes(b"", **declared))
        await attempt("chunked body", "Limits.body_bytes", _chunked(port, limits.body_bytes + 1))
        await attempt("WebSocket message", "1009", _over_socket(port, limits.body_bytes + 1))
        await attempt("nesting", "Limits.json_depth", post_bytes(b"[" * limits.body_bytes))
        await attempt("id", "Limits.id_length", post(runId="x" * (limits.body_bytes // 2)))
        await attempt("client's state", "Limits.state_bytes", post(state={"a": "x" * limits.state_bytes}))
        await attempt("tool's state", "Limits.state_bytes", post(f"fill {limits.state_bytes + 1000}"))
        await attempt("delegation", "Limits.delegation_depth", post("dig 1000"))
        cut_off = await _stalled_reader(server, limits.reader_bytes // 10**6 + 30)
        setting.expect(b"Limits.reader_bytes" in cut_off, "a stalled reader was not cut off")
        for caller in range(limits.runs // limits.runs_per_caller):
            for _ in range(limits.runs_per_caller):
                await client.run(port, client.turn(client.new_id(), "wait"), f"caller{caller}", client.drop)
            if caller == 0:
                await attempt("runs of a caller", "Limits.runs_per_caller", post(caller="caller0"))
        await attempt("runs", "(Limits.runs)", post())
        megabytes = (await server.gauges())["megabytes"]
    async with Server("memory://", setting.folder, replace(limits, run_seconds=_RUN_SECONDS), _MEMORY_CAP) as server:
        await post()
        await attempt("run time", "Limits.run_seconds", post("wait"), after=_RUN_SECONDS)
    return (
        f"Each limit passed, with memory capped at {_MEMORY_CAP // 1024**3} GiB",
        f"Refused after, in ms: {', '.join(f'{name} {seconds * 1000:.0f}' for name, seconds in took.items())}. "
        f"Memory with {limits.runs:,} runs live: {megabytes} MB",
    )


async def _chunked(port: int, size: int) -> bytes:
    async def chunks() -> AsyncIterator[bytes]:
        for start in range(0, size, 2**16):
            yield b" " * min(2**16, size - start)

    async with httpx.AsyncClient(trust_env=False, verify=False, timeout=60) as http:
        url = f"http://127.0.0.1:{port}/invocations"
        return (await http.post(url, content=chunks(), headers={"x-caller": "ann"})).content


async def _over_socket(port: int, size: int) -> bytes:
    url = f"ws://127.0.0.1:{port}/agent/default/ws"
    async with asyncio.timeout(60), open_socket(url, additional_headers={"x-caller": "ann"}, proxy=None) as socket:
        with suppress(ConnectionClosed):
            await socket.send(json.dumps({"prompt": "x" * size}))
            await socket.recv()
        return str(socket.close_code).encode()


async def _stalled_reader(server: Server, megabytes: int) -> bytes:
    async def stall() -> bool:
        while (await server.gauges())["runs"]:
            await asyncio.sleep(0.1)
        return True

    return (await client.run(server.port, client.turn("stalled", f"flood {megabytes}"), on_start=stall)).body
