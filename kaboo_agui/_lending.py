"""The event loop stands still for a moment, so that another thread can do a short job undisturbed.

Two busy threads hand the interpreter back and forth at every system call of either, and that costs more than a short
job itself. The longest wait is Python's switch interval, which a busy thread could take from the loop anyway.
"""

from __future__ import annotations

import sys
import threading
from time import monotonic

_REST_SECONDS = 0.25


class Lender:
    """For one kind of job. After a job that was not short it lends nothing for a while, so slow ones cost little."""

    def __init__(self) -> None:
        self._rests_until = 0.0

    def wait_for(self, busy: threading.Lock) -> None:
        """Wait briefly for the other thread to release `busy`."""
        if monotonic() >= self._rests_until and not busy.acquire(timeout=sys.getswitchinterval()):
            self._rests_until = monotonic() + _REST_SECONDS


def locked() -> threading.Lock:
    (lock := threading.Lock()).acquire()
    return lock
