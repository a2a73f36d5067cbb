"""What the commands do with a store."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar

from ..store import Store, StoreError, open_store
from ._errors import CommandError

T = TypeVar("T")

SECONDS_A_DAY = 24 * 3600


def check(url: str | None, *, shared: bool) -> None:
    async def act(store: Store) -> None:
        if shared and store.is_in_memory:
            raise CommandError("Workers cannot share the store memory://. Give --store a SQLite file or PostgreSQL")
        await store.check()

    _with_store(url, act)


def prune(url: str | None, days: float) -> int:
    async def act(store: Store) -> int:
        if store.path and not store.path.exists():
            raise CommandError(f"There is no store at {store.path}")
        return await store.prune(days * SECONDS_A_DAY)

    return _with_store(url, act)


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
