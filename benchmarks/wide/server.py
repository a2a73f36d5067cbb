"""The process of a server under test."""

from __future__ import annotations

import http.client
import json
import os
import socket
import subprocess
import time
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir
from typing import Any

OURS, STRANDS, WORKFLOWS = ALL = ("kaboo-agui", "ag-ui-strands", "kaboo-workflows")

ENVIRONMENT = {
    **os.environ,
    "AWS_EC2_METADATA_DISABLED": "true",
    "PYTHONPATH": str(Path(__file__).resolve().parents[2]),
    "PYTHONWARNINGS": "ignore",
    # An editable install and a wheel must both start from bytecode.
    "PYTHONPYCACHEPREFIX": f"{gettempdir()}/yardstick-bytecode",
    "PYTHONDONTWRITEBYTECODE": "",
    "PYTHONUNBUFFERED": "",
}


class Server:
    def __init__(self, name: str, python: str) -> None:
        self.name, self.python = name, os.path.abspath(python)
        self.process: subprocess.Popen[bytes] | None = None

    def start(self) -> None:
        """Does nothing if it is running."""
        if self.process:
            return
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.folder = TemporaryDirectory()
        command = [self.python, "-m", f"{__package__}.serve_{self.name.replace('-', '_')}", str(self.port)]
        self.process = subprocess.Popen(command, cwd=self.folder.name, env=ENVIRONMENT, stdout=subprocess.DEVNULL)
        while self.process.poll() is None:
            with socket.socket() as client:
                if client.connect_ex(("127.0.0.1", self.port)) == 0:
                    return
            time.sleep(0.05)
        raise RuntimeError(f"{self.name} did not start")

    def stop(self) -> None:
        if self.process:
            self.process.kill()
            self.process.wait()
            self.folder.cleanup()
            self.process = None

    def cpu_seconds(self) -> float:
        """Linux gives each process a CPU clock, which is finer than the ticks in /proc."""
        return time.clock_gettime((~self.process.pid << 3) | 2)

    def request(self, path: str, body: Any = None) -> bytes:
        data = None if body is None else json.dumps(body)
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=300)) as connection:
            connection.request("POST" if data else "GET", path, data, {"content-type": "application/json"})
            response = connection.getresponse()
            reply = response.read()
        if response.status != 200:
            raise RuntimeError(f"{self.name} failed at {path}: {reply[-300:]!r}")
        return reply
