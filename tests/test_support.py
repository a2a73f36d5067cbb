"""The checks that other tests rely on do catch what they claim to."""

import json
import os
import subprocess
import sys

import pytest
from starlette.responses import Response

from tests.support import ROOT, VERSIONS, RealClient, assert_valid

STARTED = {"type": "RUN_STARTED", "threadId": "t", "runId": "r"}
FINISHED = {"type": "RUN_FINISHED", "threadId": "t", "runId": "r"}
OPEN = {"type": "TEXT_MESSAGE_START", "messageId": "m", "role": "assistant"}
TEXT = {"type": "TEXT_MESSAGE_CONTENT", "messageId": "m", "delta": "Hello"}
CLOSE = {"type": "TEXT_MESSAGE_END", "messageId": "m"}
CUSTOM = {"type": "CUSTOM", "name": "n", "value": None}
BAD_PATCH = {"type": "STATE_DELTA", "delta": [{"op": "remove", "path": "/missing"}]}


def test_valid_streams_pass():
    assert_valid([STARTED, OPEN, TEXT, CLOSE, CUSTOM, FINISHED], [STARTED, {"type": "RUN_ERROR", "message": "no"}])


@pytest.mark.parametrize(
    ("events", "complaint"),
    [
        ([], "empty"),
        ([STARTED, OPEN, CLOSE], "ends in TEXT_MESSAGE_END"),
        ([STARTED, FINISHED | {"runId": "other"}], "other"),
        ([STARTED, CUSTOM | {"extra": 1}, FINISHED], "no field 'extra'"),
        ([STARTED, FINISHED | {"outcome": {"type": "success", "pending_tool_call_ids": ["c"]}}], "no field"),
        ([STARTED | {"parentRunId": None}, FINISHED], "null"),
        ([STARTED, CUSTOM | {"subagentRunId": "g"}, FINISHED], "did not start"),
        ([STARTED, OPEN, FINISHED], "client objects"),
        ([STARTED, BAD_PATCH, FINISHED], "client objects"),
        ([STARTED, OPEN, TEXT | {"delta": "x" * 11 * 2**20}, CLOSE, FINISHED], "client objects"),
    ],
)
def test_invalid_streams_fail(events, complaint):
    with pytest.raises(AssertionError, match=complaint):
        assert_valid(events)


@pytest.mark.parametrize("version", VERSIONS)
def test_real_client_reads_a_socket(serve, version):
    def replying(*events):
        body = "".join(f"data: {json.dumps(event)}\n\n" for event in events)
        return RealClient(serve(Response(body, media_type="text/event-stream"), lifespan="off"), version=version)

    reply = replying(STARTED, OPEN, TEXT, CLOSE, FINISHED).send("Hi")
    assert [message["content"] for message in reply.messages] == ["Hi", "Hello"]
    with pytest.raises(AssertionError):
        replying(STARTED).send("Hi")


@pytest.mark.parametrize(("no_skips", "summary"), [("", "1 skipped"), ("1", "1 failed")])
def test_a_missing_program_skips_unless_that_is_forbidden(tmp_path, no_skips, summary):
    (tmp_path / "test_it.py").write_text(
        "from tests.support import require_program\ndef test_it(): require_program('no-such-program')"
    )
    env = {
        **os.environ,
        "KABOO_AGUI_NO_SKIPS": no_skips,
        "PYTHONPATH": str(ROOT),
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
    }
    command = [sys.executable, "-m", "pytest", "-p", "tests.conftest", "-ra"]
    output = subprocess.run(command, env=env, capture_output=True, text=True).stdout
    assert summary in output
    assert "no-such-program is not installed" in output
