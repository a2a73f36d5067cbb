"""The event loop stands still for a moment, so that another thread can do a short job undisturbed.

Two busy threads hand the interpreter back and forth at every system call of either, and that costs more than a short
job itself. One round of the loop waits for at most Python's switch interval, which a busy thread could take anyway.
"""

from __future__ import annotations

import asyncio
import sys
import threading
import weakref
from time import monotonic

_REST_SECONDS = 0.25

_lent_this_round: weakref.WeakKeyDictionary[asyncio.AbstractEventLoop, float] = weakref.WeakKeyDictionary()


class Lender:
    """For one kind of job. After a job that was not short it lends nothing for a while, so slow ones cost little."""

    def __init__(self) -> None:
        self._rests_until = 0.0

    def wait_for(self, busy: threading.Lock) -> None:
        """Wait briefly for the other thread to release `busy`."""
        loop, start = asyncio.get_running_loop(), monotonic()
        lent = _lent_this_round.get(loop, 0.0)
        if start < self._rests_until or (left := sys.getswitchinterval() - lent) <= 0:
            return
        if not busy.acquire(timeout=left) and not lent:
            self._rests_until = start + _REST_SECONDS
        if not lent:
            loop.call_soon(_lent_this_round.pop, loop, None)
        _lent_this_round[loop] = lent + monotonic() - start


def locked() -> threading.Lock:
    (lock := threading.Lock()).acquire()
    return lock
