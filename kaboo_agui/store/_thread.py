"""One thread inside a transaction: its row, its marks and its log."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from hashlib import blake2b
from typing import NamedTuple

from .._time import milliseconds
from ._database import Sql, insert


class Key(NamedTuple):
    caller: str
    """Empty without auth."""
    agent: str
    thread_id: str


class Kind(IntEnum):
    """What an entry of the log holds, and what its `n` counts."""

    INPUT = 1
    """The frames that open a run, with the messages that it took. By run."""
    EVENTS = 2
    """The rest of a finished run's frames, compacted. By run."""
    PROGRESS = 3
    """A live run's frames since the last save, compacted. In order, until the run ends."""
    MEMORY = 4
    """The agents' state after a run, with the numbers of their messages. By run."""
    MESSAGE = 5
    """One of the models' own messages. By number."""
    STATE = 6
    """Changes to the shared state, one JSON Patch a line. In order."""
    STATE_BASE = 7
    """The whole state, which spares a reader the changes before it. In the same order."""


class Entry(NamedTuple):
    kind: int
    n: int
    run: int
    body: bytes


class Signal(IntEnum):
    """What other processes want of a live run."""

    NONE = 0
    FOLLOWED = 1
    STOP = 2


class Hold(NamedTuple):
    """A live run's right to write to its thread."""

    thread: int
    holder: str


DROPPED = 0
"""The run of a mark whose turn was regenerated away."""


def mark(kind: str, name: str) -> int:
    """A run's or message's id in the fixed size that the store keeps."""
    return int.from_bytes(blake2b(f"{kind}:{name}".encode(), digest_size=8).digest(), signed=True)


def append(sql: Sql, entries: Iterable[tuple[int, Entry]]) -> None:
    rows = [(thread, int(kind), n, run, body) for thread, (kind, n, run, body) in entries]
    insert(sql, "INSERT INTO kaboo_log", rows, "ON CONFLICT (thread, kind, n) DO UPDATE SET body = excluded.body")


def release(sql: Sql, hold: Hold, entries: Sequence[Entry], *, had_progress: bool) -> bool:
    """Write a run's end and free its thread. False if the hold was lost, and then nothing is written."""
    if not sql("UPDATE kaboo_threads SET holder = NULL, signal = 0 WHERE id = ? AND holder = ? RETURNING 1", hold):
        return False
    if had_progress:
        sql("DELETE FROM kaboo_log WHERE thread = ? AND kind = ?", [hold.thread, int(Kind.PROGRESS)])
    append(sql, [(hold.thread, entry) for entry in entries])
    return True


@dataclass
class Thread:
    """One that is not stored yet has the id 0, and reads as empty."""

    sql: Sql
    key: Key
    id: int = 0
    run: int = 0
    """The number of its latest run. Numbers only grow."""
    run_id: str = ""
    latest_mark: int = 0
    """The mark of its latest user message."""
    holder: str | None = None
    signal: int = 0
    is_abandoned: bool = False
    """It has a live run that nobody will finish."""

    def marks(self, wanted: Sequence[int]) -> dict[int, int]:
        """The run that took each of these that the thread knows."""
        listed = ",".join(map(str, wanted))
        statement = f"SELECT mark, run FROM kaboo_marks WHERE thread = ? AND mark IN ({listed})"
        return {row[0]: row[1] for row in self.sql(statement, [self.id])} if self.id else {}

    def entries(self, kind: Kind, start: int = 0, stop: int = 2**62) -> list[Entry]:
        return self._select(kind, "AND n >= ? AND n < ? ORDER BY n", start, stop)

    def last(self, kind: Kind) -> Entry | None:
        return next(iter(self._select(kind, "ORDER BY n DESC LIMIT 1")), None)

    def _select(self, kind: Kind, rest: str, *values: int) -> list[Entry]:
        statement = f"SELECT kind, n, run, body FROM kaboo_log WHERE thread = ? AND kind = ? {rest}"
        return [Entry(*row) for row in self.sql(statement, [self.id, int(kind), *values])] if self.id else []

    def rewind(self, run: int) -> None:
        """Forget that run and all after it. Their marks stay, so that a stale tab cannot bring them back."""
        self.sql("DELETE FROM kaboo_log WHERE thread = ? AND run >= ?", [self.id, run])
        self.sql("UPDATE kaboo_marks SET run = ? WHERE thread = ? AND run >= ?", [DROPPED, self.id, run])

    def begin(self, holder: str, run_id: str, name: str | None, marks: Iterable[int], entries: Sequence[Entry]) -> bool:
        """Take the thread for its next run. False if another process has just created it."""
        sql, now = self.sql, milliseconds()
        self.run, self.run_id, self.holder = self.run + 1, run_id, holder
        values = [now, self.run, run_id, self.latest_mark, holder]
        if self.id:
            columns = f"updated_at = ?, run = ?, run_id = ?, latest_mark = ?, holder = ?, renewed_at = {sql.now}"
            sql(f"UPDATE kaboo_threads SET {columns} WHERE id = ?", [*values, self.id])
        elif created := sql(
            "INSERT INTO kaboo_threads (caller, agent, thread_id, name, created_at, updated_at, run, run_id, "
            f"latest_mark, holder, renewed_at) VALUES (?,?,?,?,?,?,?,?,?,?,{sql.now}) "
            "ON CONFLICT DO NOTHING RETURNING id",
            [*self.key, name, now, *values],
        ):
            self.id = created[0][0]
        else:
            return False
        rows = [(self.id, value, self.run) for value in sorted(set(marks))]
        insert(sql, "INSERT INTO kaboo_marks", rows, "ON CONFLICT (thread, mark) DO UPDATE SET run = excluded.run")
        append(sql, [(self.id, entry) for entry in entries])
        return True

    def end_abandoned_run(self, entries: Sequence[Entry]) -> None:
        assert self.holder
        release(self.sql, Hold(self.id, self.holder), entries, had_progress=True)
        self.holder, self.signal, self.is_abandoned = None, Signal.NONE, False

    def send(self, signal: Signal) -> None:
        if self.holder and signal > self.signal:
            self.sql("UPDATE kaboo_threads SET signal = ? WHERE id = ?", [int(signal), self.id])

    def grants(self) -> set[str]:
        """The tools allowed for this thread, or for all of the caller's, which are kept under thread 0."""
        statement = "SELECT tool FROM kaboo_grants WHERE thread IN (0, ?) AND caller = ? AND agent = ?"
        return {row[0] for row in self.sql(statement, [self.id, *self.key[:2]])}

    def grant(self, tool: str, *, always: bool) -> None:
        row = (0 if always else self.id, *self.key[:2], tool, milliseconds())
        insert(self.sql, "INSERT INTO kaboo_grants", [row], "ON CONFLICT DO NOTHING")

    def rename(self, name: str | None) -> None:
        self.sql("UPDATE kaboo_threads SET name = ? WHERE id = ?", [name, self.id])

    def archive(self, archived: bool) -> None:
        self.sql("UPDATE kaboo_threads SET archived = ? WHERE id = ?", [int(archived), self.id])

    def delete(self) -> None:
        if self.id:
            delete(self.sql, [self.id])


def delete(sql: Sql, ids: Sequence[int]) -> None:
    listed = ",".join(map(str, ids))
    for table in ("kaboo_log", "kaboo_marks", "kaboo_grants"):
        sql(f"DELETE FROM {table} WHERE thread IN ({listed})")
    sql(f"DELETE FROM kaboo_threads WHERE id IN ({listed})")
