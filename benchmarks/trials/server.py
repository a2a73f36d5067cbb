"""A server process under trial. It is forked from one that has done the imports, so a restart takes no seconds."""

from __future__ import annotations

import asyncio
import gc
import multiprocessing
import os
import resource
import time
from contextlib import suppress
from pathlib import Path
from typing import Self

import psutil
import uvicorn
from starlette.requests import HTTPConnection, Request
from starlette.responses import JSONResponse

from kaboo_agui import Limits, create_app
from tests.support import free_port

from .client import Json, request
from .team import team

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload([__name__, "kaboo_agui.store._postgres"])
_START_SECONDS = 60


class Server:
    """As an async context manager it starts, and is killed at the end. Its log and its ledger are in `folder`."""

    def __init__(self, store: str, folder: Path, limits: Limits | None = None, memory_cap: int | None = None) -> None:
        self.port = free_port()
        self._arguments = (self.port, store, folder, limits or Limits(), memory_cap)
        self._process: multiprocessing.process.BaseProcess | None = None

    async def __aenter__(self) -> Self:
        await self.start()
        return self

    async def __aexit__(self, *error: object) -> None:
        self.kill()

    async def start(self) -> None:
        self._process = _FORKS.Process(target=_serve, args=self._arguments, daemon=True)
        self._process.start()
        async with asyncio.timeout(_START_SECONDS):
            while not (await request(self.port, "GET", "/ping")).status:
                await asyncio.sleep(0.05)

    def kill(self) -> None:
        if self._process:
            self._process.kill()
            self._process.join()

    async def gauges(self, *, collect: bool = False) -> Json:
        return (await request(self.port, "GET", "/gauges?collect=1" if collect else "/gauges")).json()


async def _caller(connection: HTTPConnection) -> str | None:
    return connection.headers.get("x-caller")


async def _gauges(request: Request) -> JSONResponse:
    process, objects = psutil.Process(), 0
    if request.query_params.get("collect"):
        gc.collect()
        objects = len(gc.get_objects())
    gauges = {
        "cpu": time.process_time(),
        "megabytes": round(process.memory_info().rss / 1e6),
        "objects": objects,
        "tasks": len(asyncio.all_tasks()),
        "threads": process.num_threads(),
        "files": process.num_fds(),
        "runs": len(request.app.state.service.runs.slots.taken),
    }
    return JSONResponse(gauges)


def _serve(port: int, store: str, folder: Path, limits: Limits, memory_cap: int | None) -> None:
    os.chdir(folder)
    log = os.open("log", os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    os.dup2(log, 1)
    os.dup2(log, 2)
    if memory_cap:
        resource.setrlimit(resource.RLIMIT_DATA, (memory_cap, memory_cap))
    app = create_app(team, store=store, approve=["pay"], auth=_caller, limits=limits)
    app.add_route("/gauges", _gauges)
    with suppress(KeyboardInterrupt):
        uvicorn.run(app, port=port, log_level="warning", ws_max_size=limits.body_bytes)
