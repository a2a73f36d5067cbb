"""The server under test, and a plain client for it."""

from __future__ import annotations

import http.client
import json
import os
import socket
import subprocess
import sys
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import psutil

ROOT = Path(__file__).resolve().parents[2]


@dataclass
class Server:
    pid: int
    port: int
    folder: Path

    def cpu_seconds(self) -> float:
        """Linux gives each process a CPU clock, which is finer than the ticks in /proc."""
        return time.clock_gettime((~self.pid << 3) | 2)

    def request(self, path: str, body: Any = None) -> bytes:
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=300)
        data = None if body is None else json.dumps(body)
        connection.request("POST" if data else "GET", path, data, {"content-type": "application/json"})
        response = connection.getresponse()
        reply = response.read()
        connection.close()
        if response.status != 200 or b'"RUN_ERROR"' in reply or b"kaboo.run_error" in reply:
            raise RuntimeError(f"{path} failed: {reply[-300:]!r}")
        return reply

    def run(
        self, agent: str, content: Any, *, thread: str = "", size: int = 0, route: str = "run", **more: Any
    ) -> bytes:
        text = json.dumps(content) if isinstance(content, dict) else content
        messages = [{"id": new_id(), "role": "user", "content": text}] if content else []
        body = {
            "threadId": thread or new_id(),
            "runId": new_id(),
            "messages": messages,
            "forwardedProps": {"size": size},
        }
        return self.request(f"/agent/{agent}/{route}", body | more)


def new_id() -> str:
    return uuid.uuid4().hex


@contextmanager
def serving() -> Iterator[Server]:
    """On a new SQLite file, or on the store that KABOO_AGUI_STORE names."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [sys.executable, "-m", "benchmarks.wide.agents", str(port)]
    env = {**os.environ, "PYTHONPATH": str(ROOT)}
    with (
        TemporaryDirectory() as folder,
        psutil.Popen(command, cwd=folder, env=env, stdout=subprocess.DEVNULL) as process,
    ):
        try:
            while process.poll() is None and not any(c.status == "LISTEN" for c in process.net_connections()):
                time.sleep(0.05)
            yield Server(process.pid, port, Path(folder))
        finally:
            process.kill()
