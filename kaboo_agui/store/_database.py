"""What the store's logic needs of a database, and the format that it keeps there."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Protocol, TypeVar

T = TypeVar("T")
Row = tuple[Any, ...]

FORMAT_VERSION = 1

# A thread's `holder` is set while a run is live, and every write of that run must name it.
_SCHEMA = """
CREATE TABLE kaboo_meta (version INTEGER NOT NULL);
CREATE TABLE kaboo_threads (
    id {serial} PRIMARY KEY, caller TEXT NOT NULL, agent TEXT NOT NULL, thread_id TEXT NOT NULL,
    name TEXT, archived INTEGER NOT NULL DEFAULT 0, created_at BIGINT NOT NULL, updated_at BIGINT NOT NULL,
    run BIGINT NOT NULL, run_id TEXT NOT NULL, latest_mark BIGINT NOT NULL,
    holder TEXT, renewed_at DOUBLE PRECISION NOT NULL, signal INTEGER NOT NULL DEFAULT 0,
    UNIQUE (caller, agent, thread_id));
CREATE INDEX kaboo_threads_recent ON kaboo_threads (caller, agent, updated_at, id);
CREATE TABLE kaboo_marks (
    thread BIGINT NOT NULL, mark BIGINT NOT NULL, run BIGINT NOT NULL, PRIMARY KEY (thread, mark)) {keyed};
CREATE TABLE kaboo_log (
    thread BIGINT NOT NULL, kind INTEGER NOT NULL, n BIGINT NOT NULL, run BIGINT NOT NULL, body {blob} NOT NULL,
    PRIMARY KEY (thread, kind, n));
CREATE TABLE kaboo_grants (
    thread BIGINT NOT NULL, caller TEXT NOT NULL, agent TEXT NOT NULL, tool TEXT NOT NULL, created_at BIGINT NOT NULL,
    PRIMARY KEY (thread, caller, agent, tool)) {keyed};
INSERT INTO kaboo_meta VALUES ({version})
"""


class StoreError(Exception):
    """The store cannot be used. The message names the cause, and is for the operator."""


class StoreUnavailable(StoreError):
    """The database is unreachable or busy, so the same call may work later."""


class Sql(Protocol):
    """One transaction. Statements mark their parameters with `?`."""

    now: str
    """An expression for the database's clock, in seconds."""
    for_update: str
    """What makes a SELECT lock its rows, where the transaction has not locked them all."""

    def __call__(self, statement: str, parameters: Sequence[Any] = (), /) -> list[Row]: ...

    def has_died(self, process: int, last_seen: float) -> bool:
        """Whether that process is known to be gone, so that nobody need wait out its lease."""


class Database(ABC):
    """Runs work in a transaction on a thread of its own. Work may be run twice, so it changes nothing else."""

    process: int
    """This process, as `Sql.has_died` knows it."""
    path: Path | None = None
    is_in_memory: bool = False

    @abstractmethod
    async def write(self, work: Callable[[Sql], T]) -> T: ...

    @abstractmethod
    async def read(self, work: Callable[[Sql], T]) -> T:
        """The work sees one moment of the database."""

    @abstractmethod
    async def close(self) -> None:
        """The next use opens it again."""


def create_schema(sql: Callable[[str], object], *, serial: str, blob: str, keyed: str) -> None:
    for statement in _SCHEMA.format(serial=serial, blob=blob, keyed=keyed, version=FORMAT_VERSION).split(";"):
        sql(statement)


def check_version(rows: list[Row], where: str) -> None:
    if rows != [(FORMAT_VERSION,)]:
        found = rows[0][0] if rows else "none"
        raise StoreError(
            f"The store {where} has format version {found}, and this kaboo-agui reads version {FORMAT_VERSION}. "
            "It was left untouched. Upgrade kaboo-agui."
        )


def insert(sql: Sql, head: str, rows: Sequence[Row], tail: str = "") -> None:
    """Many rows to a statement: each one costs a round trip, or a wait for the GIL."""
    for start in range(0, len(rows), 500):
        batch = rows[start : start + 500]
        values = ",".join([f"({','.join('?' * len(batch[0]))})"] * len(batch))
        sql(f"{head} VALUES {values} {tail}", [value for row in batch for value in row])
