"""The runs of this process, stored or not: how many there may be, their log lines, and their end at shutdown."""

from __future__ import annotations

import asyncio
import logging
import time
from collections import Counter
from collections.abc import Callable
from types import TracebackType
from typing import Self

from ..capture import Failure, Outcome, Turn
from ..limits import Limits

logger = logging.getLogger("kaboo_agui.runs")

SHUTDOWN = Failure("The server shut down before this run was finished.", "SHUTDOWN")


class Overloaded(Exception):
    """Too many runs at once. The message names the limit."""


class ShuttingDown(Exception):
    pass


class Slots:
    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self.taken: set[Slot] = set()
        self._by_caller: Counter[str] = Counter()
        self.is_closed = False

    def take(self, agent: str, caller: str | None) -> Slot:
        """Raises Overloaded or ShuttingDown. Leave the slot's `with` block to give it back."""
        limits = self._limits
        if self.is_closed:
            raise ShuttingDown("The server is shutting down, and takes no new runs.")
        if len(self.taken) >= limits.runs:
            raise Overloaded(f"The server is at its limit of {limits.runs} runs at once (Limits.runs).")
        if caller and self._by_caller[caller] >= limits.runs_per_caller:
            raise Overloaded(f"You are at the limit of {limits.runs_per_caller} runs at once (Limits.runs_per_caller).")
        self.taken.add(slot := Slot(self, agent, caller or ""))
        self._by_caller[slot.caller] += 1
        return slot

    def give_back(self, slot: Slot) -> None:
        self.taken.remove(slot)
        self._by_caller[slot.caller] -= 1
        if not self._by_caller[slot.caller]:
            del self._by_caller[slot.caller]

    async def drain(self, grace_seconds: float) -> None:
        """Take no more, let the live runs finish, and stop those that take too long."""
        self.is_closed = True
        started = time.monotonic()
        while self.taken and (waited := time.monotonic() - started) < grace_seconds + self._limits.lease_seconds:
            for slot in list(self.taken) if waited >= grace_seconds else ():
                slot.stop(SHUTDOWN)
            await asyncio.sleep(0.05)


class Slot:
    def __init__(self, slots: Slots, agent: str, caller: str) -> None:
        self._slots = slots
        self._agent = agent
        self.caller = caller
        self._started = time.monotonic()
        self.stop: Callable[[Failure], None] = lambda cause: None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: object, traceback: TracebackType | None) -> None:
        self._slots.give_back(self)

    def log(self, turn: Turn, outcome: Outcome) -> None:
        logger.info(
            "agent=%s thread=%a run=%a caller=%a outcome=%s ms=%d tokens=%d",
            *(self._agent, turn.thread_id, turn.run_id, turn.caller),
            f"{outcome.status}:{outcome.failure.code}" if outcome.failure else outcome.status,
            (time.monotonic() - self._started) * 1000,
            outcome.total_tokens,
        )
