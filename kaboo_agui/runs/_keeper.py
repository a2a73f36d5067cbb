"""Keeps all of this process's live runs in step with the store, in one transaction at a time."""

from __future__ import annotations

import asyncio
import logging
import time
from contextvars import Context

from ..store import Signal, Store, StoreError
from ._live import LOST, LiveRun

logger = logging.getLogger("kaboo_agui")

_TICK_SECONDS = 0.25
_SAVE_SECONDS = 1.0


class Keeper:
    """Saves their progress, renews their leases, and passes on a stop that another process was sent."""

    def __init__(self, store: Store, lease_seconds: float) -> None:
        self._store = store
        self._save_seconds = min(_SAVE_SECONDS, lease_seconds / 4)
        self._runs: set[LiveRun] = set()
        self._task: asyncio.Task[None] | None = None

    def add(self, run: LiveRun) -> None:
        self._runs.add(run)
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._keep(), context=Context())

    def remove(self, run: LiveRun) -> None:
        self._runs.discard(run)

    def close(self) -> None:
        if self._task:
            self._task.cancel()

    async def _keep(self) -> None:
        saved_at, is_failing = time.monotonic(), False
        while self._runs:
            await asyncio.sleep(_TICK_SECONDS)
            is_due = time.monotonic() - saved_at > self._save_seconds - _TICK_SECONDS / 2
            saved_at = time.monotonic() if is_due else saved_at
            try:
                await self._tick(is_due)
                is_failing = False
            except StoreError as error:
                if not is_failing:
                    logger.warning("Live runs go on unsaved for now. %s", error)
                is_failing = True

    async def _tick(self, is_due: bool) -> None:
        if not (runs := {run.hold: run for run in self._runs}):
            return
        progress = {hold: run.progress() if is_due or run.is_followed else [] for hold, run in runs.items()}
        if is_due or any(progress.values()):
            signals = await self._store.save_progress(progress)
        else:
            signals = await self._store.signals(runs)
        for hold, run in runs.items():
            if hold not in signals:
                run.stop(LOST)
                continue
            run.saved(progress[hold])
            run.is_followed = signals[hold] != Signal.NONE
            if signals[hold] == Signal.STOP:
                run.stop()
