"""The store's logic, the same on every database."""

from __future__ import annotations

import os
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import NamedTuple

from .._time import milliseconds
from ..limits import Limits
from ._database import Database, Sql, StoreError, T
from ._sqlite import SQLite
from ._thread import Entry, Hold, Key, Kind, Signal, Thread, append, delete, release

_PRUNE_BATCH = 200


class Summary(NamedTuple):
    id: int
    thread_id: str
    name: str | None
    archived: int
    created_at: int
    updated_at: int


class Store:
    """Threads by caller and agent. It connects on first use, and raises StoreError."""

    def __init__(self, database: Database, lease_seconds: float) -> None:
        self._database = database
        self.path, self.is_in_memory = database.path, database.is_in_memory
        self._lease_seconds = lease_seconds
        self._holders: set[str] = set()
        self._numbers = count()

    @contextmanager
    def holder(self) -> Iterator[str]:
        """A name to hold a thread under. Once the block is left, a thread still held under it is abandoned."""
        holder = f"{self._database.process}:{next(self._numbers)}"
        self._holders.add(holder)
        try:
            yield holder
        finally:
            self._holders.discard(holder)

    async def write(self, key: Key, work: Callable[[Thread], T]) -> T:
        """Run `work` while nobody else can change the thread."""
        return await self._database.write(lambda sql: work(self._open(sql, key, sql.for_update)))

    async def read(self, key: Key, work: Callable[[Thread], T]) -> T:
        return await self._database.read(lambda sql: work(self._open(sql, key, "")))

    def _open(self, sql: Sql, key: Key, lock: str) -> Thread:
        columns = f"id, run, run_id, latest_mark, holder, signal, renewed_at, {sql.now}"
        rows = sql(f"SELECT {columns} FROM kaboo_threads WHERE caller = ? AND agent = ? AND thread_id = ? {lock}", key)
        if not rows:
            return Thread(sql, key)
        *fields, renewed_at, now = rows[0]
        thread = Thread(sql, key, *fields)
        if thread.holder and thread.holder not in self._holders:
            process = int(thread.holder.partition(":")[0])
            thread.is_abandoned = (
                process == self._database.process
                or now - renewed_at > self._lease_seconds
                or sql.has_died(process, renewed_at)
            )
        return thread

    async def signals(self, holds: Collection[Hold]) -> dict[Hold, Signal]:
        """What others want of each live run. A hold that was lost is left out."""
        return await self._database.read(lambda sql: _signals(sql, holds, ""))

    async def save_progress(self, progress: Mapping[Hold, Sequence[Entry]]) -> dict[Hold, Signal]:
        """Add to many live runs at once and renew their leases. Returns what `signals` does."""

        def work(sql: Sql) -> dict[Hold, Signal]:
            if held := _signals(sql, progress, sql.for_update):
                sql(f"UPDATE kaboo_threads SET renewed_at = {sql.now} WHERE id IN ({_ids(held)})")
                append(sql, [(hold.thread, entry) for hold in held for entry in progress[hold]])
            return held

        return await self._database.write(work)

    async def finish(self, hold: Hold, entries: Sequence[Entry], *, had_progress: bool, unname: bool = False) -> bool:
        """Write a run's end and free its thread. False if the hold was lost. Safe to call again."""

        def work(sql: Sql) -> bool:
            if release(sql, hold, entries, had_progress=had_progress):
                if unname:
                    sql("UPDATE kaboo_threads SET name = NULL WHERE id = ?", [hold.thread])
                return True
            # An earlier try may have committed just before its connection broke.
            events = next(entry for entry in entries if entry.kind == Kind.EVENTS)
            statement = "SELECT body FROM kaboo_log WHERE thread = ? AND kind = ? AND n = ?"
            return sql(statement, [hold.thread, int(events.kind), events.n]) == [(events.body,)]

        return await self._database.write(work)

    async def threads(
        self, caller: str, agent: str, *, limit: int, before: tuple[int, int] | None, archived: bool
    ) -> list[Summary]:
        """The latest first. `before` is the `updated_at` and `id` of the last one on the previous page."""
        statement = (
            "SELECT id, thread_id, name, archived, created_at, updated_at FROM kaboo_threads "
            "WHERE caller = ? AND agent = ? AND archived <= ? AND (updated_at, id) < (?, ?) "
            "ORDER BY updated_at DESC, id DESC LIMIT ?"
        )
        values = [caller, agent, int(archived), *(before or (2**62, 0)), limit]
        return [Summary(*row) for row in await self._database.read(lambda sql: sql(statement, values))]

    async def grants(self, caller: str) -> list[tuple[str, str, int]]:
        """The agent, tool and time of each "always" of the caller."""
        statement = "SELECT agent, tool, created_at FROM kaboo_grants WHERE thread = 0 AND caller = ? ORDER BY 1, 2"
        return await self._database.read(lambda sql: sql(statement, [caller]))

    async def revoke(self, caller: str, agent: str, tool: str) -> bool:
        statement = "DELETE FROM kaboo_grants WHERE thread = 0 AND caller = ? AND agent = ? AND tool = ? RETURNING 1"
        return bool(await self._database.write(lambda sql: sql(statement, [caller, agent, tool])))

    async def prune(self, older_than_seconds: float) -> int:
        """Delete the threads with no run for that long, a few at a time so that live runs can write in between."""
        cutoff, after, pruned = milliseconds() - int(older_than_seconds * 1000), 0, 0

        def work(sql: Sql) -> list[int]:
            rows = sql(
                "SELECT id FROM kaboo_threads WHERE id > ? AND updated_at < ? "
                f"AND (holder IS NULL OR renewed_at < {sql.now} - ?) ORDER BY id LIMIT {_PRUNE_BATCH} {sql.for_update}",
                [after, cutoff, self._lease_seconds],
            )
            if ids := [row[0] for row in rows]:
                delete(sql, ids)
            return ids

        while ids := await self._database.write(work):
            after, pruned = ids[-1], pruned + len(ids)
        return pruned

    async def check(self) -> None:
        await self._database.read(lambda sql: sql("SELECT 1 FROM kaboo_threads LIMIT 1"))

    async def close(self) -> None:
        await self._database.close()


def _ids(holds: Collection[Hold]) -> str:
    return ",".join(str(hold.thread) for hold in holds)


def _signals(sql: Sql, holds: Collection[Hold], lock: str) -> dict[Hold, Signal]:
    rows = sql(f"SELECT id, holder, signal FROM kaboo_threads WHERE id IN ({_ids(holds)}) ORDER BY id {lock}")
    return {hold: Signal(signal) for id, holder, signal in rows if (hold := Hold(id, holder)) in holds}


def open_store(url: str | None = None, lease_seconds: float = Limits.lease_seconds) -> Store:
    """`memory://`, `sqlite:///PATH` or `postgresql://…`. By default KABOO_AGUI_STORE, else a file here."""
    url = url or os.environ.get("KABOO_AGUI_STORE") or "sqlite:///kaboo-agui.db"
    scheme, _, rest = url.partition("://")
    if url in ("memory://", "sqlite:///:memory:"):
        return Store(SQLite(None), lease_seconds)
    if scheme == "sqlite" and rest.startswith("/") and len(rest) > 1:
        return Store(SQLite(Path(rest[1:]).expanduser().resolve()), lease_seconds)
    if scheme in ("postgresql", "postgres"):
        try:
            from ._postgres import Postgres
        except ImportError as error:
            raise StoreError("A PostgreSQL store needs the extra: install kaboo-agui[postgres].") from error
        return Store(Postgres(url, lease_seconds), lease_seconds)
    raise StoreError("The store must be memory://, sqlite:///PATH or postgresql://HOST/DATABASE.")
