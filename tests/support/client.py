"""The real @ag-ui/client, in one Node process for the whole test run."""

import atexit
import json
import subprocess
import threading
import uuid
from types import SimpleNamespace

from tests.support.programs import ROOT, require_node

# The version that CopilotKit bundles, and the newest. tests/node/package.json names them.
VERSIONS = ("pinned", "newest")


class _Node:
    def __init__(self):
        self._process = None
        self._lock = threading.Lock()
        atexit.register(self._end)

    def ask(self, operation, **arguments):
        line = json.dumps({"operation": operation, **arguments}, allow_nan=False).encode() + b"\n"
        with self._lock:
            if self._process is None:
                command = [require_node(), ROOT / "tests" / "node" / "client.mjs"]
                self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
            try:
                self._process.stdin.write(line)
                self._process.stdin.flush()
                return json.loads(self._process.stdout.readline())
            except BaseException:
                self._end()  # After a timeout, the next test would otherwise read this one's reply.
                raise

    def _end(self):
        if process := self._process:
            self._process = None
            with process:
                process.kill()


node = _Node()


class RealClient:
    """An HttpAgent on one thread of a live server. It blocks, so the server needs its own thread or process.

    Each call returns `events`, `messages`, `state` and `interrupts` as the client holds them, and fails on any
    error or warning of the client's, or on a missing terminal event.
    """

    def __init__(self, url, *, agent="default", thread_id=None, headers=None, version="pinned"):
        self.url = url
        self.agent = agent
        self.thread_id = thread_id or str(uuid.uuid4())
        self._options = {"key": str(uuid.uuid4()), "headers": headers or {}, "version": version}

    def send(self, content, **parameters):
        return self.run([{"id": str(uuid.uuid4()), "role": "user", "content": content}], **parameters)

    def run(self, messages=(), *, route="run", **parameters):
        """Add `messages`, then call `runAgent(parameters)`: `resume`, `tools`, `context`, `forwardedProps`."""
        url = f"{self.url}/agent/{self.agent}/{route}"
        reply = node.ask(
            "run", url=url, threadId=self.thread_id, messages=messages, parameters=parameters, **self._options
        )
        assert reply.pop("problems") == []
        assert [event["type"] for event in reply["events"][-1:]] in (["RUN_FINISHED"], ["RUN_ERROR"])
        return SimpleNamespace(**reply)
