"""The SSE frames that the server writes on its own account, and the failures that they tell of."""

from __future__ import annotations

from typing import Any

from .._json import loads, sse
from .._time import milliseconds
from ..capture import Failure, describe
from ..store import Entry, StoreUnavailable

Chunk = dict[str, Any]


def read_frames(frames: bytes) -> list[Chunk]:
    return [loads(frame[6:]) for frame in frames.split(b"\n\n") if frame]


def read_entries(entries: list[Entry]) -> list[Chunk]:
    return [chunk for entry in entries for chunk in read_frames(entry.body)]


def run_error(message: str, code: str) -> bytes:
    return sse([{"type": "RUN_ERROR", "message": message, "code": code, "timestamp": milliseconds()}])


def state_snapshot(document: object) -> bytes:
    return sse([{"type": "STATE_SNAPSHOT", "snapshot": document, "timestamp": milliseconds()}])


def store_failure(error: Exception, *, debug: bool) -> Failure:
    failure = describe(error, "store", debug=debug)
    return Failure(failure.message, "STORE_UNAVAILABLE") if isinstance(error, StoreUnavailable) else failure
