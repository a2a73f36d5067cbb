"""What the commands do with a store."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Awaitable, Callable
from typing import TypeVar

from ..store import Store, StoreError, open_store
from ._errors import CommandError

T = TypeVar("T")

SECONDS_A_DAY = 24 * 3600


def check(url: str | None, *, shared: bool) -> None:
    if shared and (url or os.environ.get("KABOO_AGUI_STORE")) in ("memory://", "sqlite:///:memory:"):
        raise CommandError("Workers cannot share the store memory://. Give --store a SQLite file or PostgreSQL")
    _with_store(url, lambda store: store.check())


def prune(url: str | None, days: float) -> int:
    return _with_store(url, lambda store: store.prune(days * SECONDS_A_DAY))


def _with_store(url: str | None, action: Callable[[Store], Awaitable[T]]) -> T:
    async def use() -> T:
        store = open_store(url)
        try:
            return await action(store)
        finally:
            await store.close()

    try:
        return asyncio.run(use())
    except StoreError as error:
        raise CommandError(str(error)) from error
