"""An app's start and end. A mounted app gets no lifespan events, and works without them."""

from __future__ import annotations

import asyncio
import gc
import logging
import signal
import threading
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from functools import cached_property
from typing import Any

from starlette.applications import Starlette

from ..runs import Runs
from ..store import StoreUnavailable, open_store
from ._options import Options

logger = logging.getLogger("kaboo_agui")


class Service:
    """The runs that an app makes of its options, on first use."""

    def __init__(self, options: Options) -> None:
        self.options = options

    @cached_property
    def runs(self) -> Runs:
        options = self.options
        return Runs(options.agents, open_store(options.store, options.limits.lease_seconds), options.policy)

    async def shutdown(self) -> None:
        """Take no new runs, let live ones finish within `Limits.shutdown_seconds`, and close the store."""
        await self.runs.shutdown()
        await self.runs.store.close()


@asynccontextmanager
async def lifespan(app: Starlette) -> AsyncIterator[None]:
    runs: Runs = app.state.service.runs
    try:
        await runs.store.check()
    except StoreUnavailable as error:
        logger.warning("Starting without the store, which may come back. %s", error)
    # Every full collection would walk all that the imports made, and hold up each live stream while it does.
    gc.freeze()
    try:
        with _draining_on_signal(runs):
            yield
    finally:
        gc.unfreeze()
        await app.state.service.shutdown()
        runs.slots.is_closed = False  # Test clients start one app many times.


@contextmanager
def _draining_on_signal(runs: Runs) -> Iterator[None]:
    """Uvicorn waits for open streams before it ends the lifespan, so the grace period must start at the signal."""
    loop, tasks = asyncio.get_running_loop(), []
    is_main = threading.current_thread() is threading.main_thread()
    found = {number: signal.getsignal(number) for number in (signal.SIGTERM, signal.SIGINT) if is_main}
    handlers: dict[int, Any] = {number: handler for number, handler in found.items() if callable(handler)}

    def handle(number: int, frame: Any) -> None:
        grace = 0 if number == signal.SIGINT else None
        loop.call_soon_threadsafe(lambda: tasks.append(loop.create_task(runs.shutdown(grace))))
        handlers[number](number, frame)

    for number in handlers:
        signal.signal(number, handle)
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
