"""Times as the wire and the store have them."""

import time
from datetime import UTC, datetime


def milliseconds() -> int:
    return time.time_ns() // 1_000_000


def iso(seconds: float) -> str:
    """As JavaScript's `toISOString` writes it."""
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
