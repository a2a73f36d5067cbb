"""Threads for sync tools, sync factories and Bedrock's streams, which each hold one of the event loop's pool.

That pool has cores + 4 threads, so a few slow tools would stall every run. A larger ThreadPoolExecutor is no fix: it
never ends a thread, and from Python 3.12 on it creeps up to its maximum even under a light load.
"""

from __future__ import annotations

import asyncio
import threading
import weakref
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from contextvars import copy_context
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any

from .._lending import Lender, locked

_IDLE_SECONDS = 30

_Inbox = SimpleQueue[tuple[Future[Any], Callable[[], Any]] | None]
_pools: weakref.WeakKeyDictionary[asyncio.AbstractEventLoop, _Elastic] = weakref.WeakKeyDictionary()
_lender = Lender()


def widen_thread_pool() -> ThreadPoolExecutor:
    loop = asyncio.get_running_loop()
    if (pool := _pools.get(loop)) is None:
        pool = _pools[loop] = _Elastic()
        loop.set_default_executor(pool)
    return pool


async def briefly_in_thread(work: Callable[[], Any]) -> Any:
    """`asyncio.to_thread`, for work that is mostly short but may block."""
    busy, future = locked(), widen_thread_pool().submit(_attempt, work)
    future.add_done_callback(lambda _: busy.release())
    _lender.wait_for(busy)
    result, error = future.result() if future.done() else await asyncio.wrap_future(future)
    if error:
        raise error
    return result


def _attempt(work: Callable[[], Any]) -> tuple[Any, BaseException | None]:
    """A future cannot carry StopIteration, and takes a CancelledError for its own."""
    try:
        return work(), None
    except (Exception, SystemExit) as error:
        return None, error


class _Elastic(ThreadPoolExecutor):
    """A thread for each job that is running. The base class is only what asyncio insists on."""

    def __init__(self) -> None:
        super().__init__(1)
        self._idle: list[_Inbox] = []

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        try:
            inbox = self._idle.pop()
        except IndexError:
            inbox = SimpleQueue()
            threading.Thread(target=self._serve, args=(inbox,), name="kaboo-agui", daemon=True).start()
        future: Future[Any] = Future()
        inbox.put((future, partial(copy_context().run, fn, *args, **kwargs)))
        return future

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """Waits for nothing: a sync tool that outlives its run must not keep the process alive."""
        with suppress(IndexError):
            while True:
                self._idle.pop().put(None)

    def _serve(self, inbox: _Inbox) -> None:
        while self._serve_one(inbox):
            pass

    def _serve_one(self, inbox: _Inbox) -> bool:
        try:
            job = inbox.get(timeout=_IDLE_SECONDS)
        except Empty:
            with suppress(ValueError):  # Someone has just taken this thread, and a job is on its way.
                self._idle.remove(inbox)
                return False
            return True
        if job is None:
            return False
        future, work = job
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(work())
            except BaseException as error:
                future.set_exception(error)
        self._idle.append(inbox)
        return True
