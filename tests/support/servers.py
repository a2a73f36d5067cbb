"""Real servers on loopback: in a thread of this process, or as a process of their own."""

import os
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import uvicorn

from tests.support.programs import ROOT

START_SECONDS = 60


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def serving(app, **config):
    """Serve an app with uvicorn, on a thread and an event loop of its own, and give its base URL."""
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, timeout_graceful_shutdown=1, **config))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            while not server.started:
                assert thread.is_alive(), "the server did not start"
                time.sleep(0.005)
            yield url
        finally:
            server.should_exit = True
            thread.join()


class ServerProcess:
    """`python -m MODULE ARGUMENTS --port PORT`, such as ServerProcess("serve", "team.py:app", "--store", url).

    As a context manager it starts, waits until it answers, and is killed at the end. It can be started again, on the
    same port. Its working folder is the test's, and it can import `tests` and `examples`.
    """

    def __init__(self, *arguments, module="kaboo_agui", env=None, port=None):
        self.port = port or free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.command = [sys.executable, "-m", module, *map(str, arguments), "--port", str(self.port)]
        self.env = {**os.environ, "PYTHONPATH": str(ROOT), "PYTHONUNBUFFERED": "1", **(env or {})}
        self.process = None
        self._folder = tempfile.TemporaryDirectory()
        self._log = Path(self._folder.name, "log")

    def __enter__(self):
        try:
            return self.start()
        except BaseException:
            self.__exit__()
            raise

    def __exit__(self, *error):
        self.kill()
        print(self.log)  # pytest shows it when the test has failed
        self._folder.cleanup()

    @property
    def log(self):
        """All that it has printed, over all its starts."""
        return self._log.read_text()

    def start(self):
        with self._log.open("ab") as log:
            self.process = subprocess.Popen(
                self.command, env=self.env, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True
            )
        deadline = time.monotonic() + START_SECONDS
        while self.process.poll() is None and time.monotonic() < deadline:
            with suppress(httpx.TransportError):
                httpx.get(f"{self.url}/ping", trust_env=False, verify=False)
                return self
            time.sleep(0.05)
        raise AssertionError(f"the server did not start:\n{self.log}")

    def kill(self):
        """`kill -9`, for its workers too."""
        if self.process and self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()

    def terminate(self, timeout=40):
        """Send SIGTERM, and return the exit code."""
        self.process.terminate()
        return self.process.wait(timeout)
