"""The thread of one SQLite connection. The jobs that wait together share a transaction, and so one sync of the disk."""

from __future__ import annotations

import asyncio
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from queue import SimpleQueue
from typing import Any

from .._lending import Lender, locked
from ._database import Sql, StoreUnavailable

Work = Callable[[Sql], Any]
Transact = Callable[[Sequence[Work]], list[Any]]

_BATCH = 64


@dataclass(slots=True)
class _Batch:
    jobs: list[tuple[Work | None, asyncio.Future[Any]]]
    busy: threading.Lock = field(default_factory=locked)
    """Held until only the commit is left."""

    def release(self, _: object = None) -> None:
        if self.busy.locked():
            self.busy.release()


class Worker:
    def __init__(self, transact: Transact, close: Callable[[], None]) -> None:
        self._transact, self._close = transact, close
        self._lender = Lender()
        self._batches: SimpleQueue[_Batch | None] = SimpleQueue()
        self._has_thread = False
        self._starting = threading.Lock()
        # A loop is in here while it has a batch under way, with the jobs that have come since.
        self._waiting: dict[asyncio.AbstractEventLoop, list[Any]] = {}

    def submit(self, work: Work | None) -> asyncio.Future[Any]:
        """No work closes the connection, until the next work opens it again."""
        loop = asyncio.get_running_loop()
        if (waiting := self._waiting.get(loop)) is None:
            self._prepare()
            waiting = self._waiting[loop] = []
            loop.call_soon(self._hand_over, loop)
        waiting.append((work, future := loop.create_future()))
        return future

    def end(self) -> None:
        self._batches.put(None)

    def _prepare(self) -> None:
        with self._starting:
            for loop in [loop for loop in list(self._waiting) if loop.is_closed()]:
                del self._waiting[loop]
            if not self._has_thread:
                threading.Thread(target=self._serve, name="kaboo-agui-store", daemon=True).start()
                self._has_thread = True

    def _hand_over(self, loop: asyncio.AbstractEventLoop) -> None:
        if not (waiting := self._waiting[loop]):
            del self._waiting[loop]
            return
        size = next((index + 1 for index, (work, _) in enumerate(waiting[:_BATCH]) if work is None), _BATCH)
        batch, waiting[:] = _Batch(waiting[:size]), waiting[size:]
        self._batches.put(batch)
        self._lender.wait_for(batch.busy)

    def _settle(self, batch: _Batch, results: list[Any]) -> None:
        for (_, future), result in zip(batch.jobs, results, strict=True):
            if not future.done():
                (future.set_exception if isinstance(result, Exception) else future.set_result)(result)
        self._hand_over(asyncio.get_running_loop())

    def _serve(self) -> None:
        while self._serve_one():
            pass
        self._close()

    def _serve_one(self) -> bool:
        if (batch := self._batches.get()) is None:
            return False
        works = [work for work, _ in batch.jobs if work]
        results = self._run(works, batch) if works else []
        batch.release()
        if len(works) < len(batch.jobs):  # A close is always the last.
            self._close()
            results.append(None)
        with suppress(RuntimeError):  # The loop has closed, so nobody waits.
            batch.jobs[0][1].get_loop().call_soon_threadsafe(self._settle, batch, results)
        return True

    def _run(self, works: list[Work], batch: _Batch) -> list[Any]:
        try:
            return self._transact([*works, batch.release])[:-1]
        except Exception as error:
            if isinstance(error, StopIteration):  # A future cannot carry it.
                error = RuntimeError(repr(error))
            if len(works) == 1 or isinstance(error, StoreUnavailable):
                return [error] * len(works)
        return [result for work in works for result in self._run([work], batch)]
