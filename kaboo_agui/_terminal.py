"""Text from a model or tool, made safe for a terminal."""

from __future__ import annotations

import re

# Character by character, so a sequence that is split between two deltas is disarmed too.
# The bidirectional overrides could make an approval read differently from what will run.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """`text` without control characters, but for newlines and tabs."""
    return _UNSAFE.sub("", text)
