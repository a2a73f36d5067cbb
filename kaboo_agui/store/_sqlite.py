"""SQLite, in a file that several processes may share, or in memory."""

from __future__ import annotations

import secrets
import sqlite3
import time
import weakref
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from ._database import Database, Row, Sql, StoreError, StoreUnavailable, T, check_version, create_schema
from ._worker import Work, Worker

_BUSY_SECONDS = 10


class SQLite(Database):
    def __init__(self, path: Path | None) -> None:
        self.process = secrets.randbits(62)
        self.path, self.is_in_memory = path, path is None
        self._writer = self._worker(_Connection(path, self.process, "BEGIN IMMEDIATE"))
        # A long replay must not keep new runs waiting. In memory there is only the one connection.
        self._reader = self._worker(_Connection(path, None, "BEGIN")) if path else self._writer
        self._is_ready = False

    def _worker(self, connection: _Connection) -> Worker:
        worker = Worker(connection.transact, connection.close)
        weakref.finalize(self, worker.end)
        return worker

    async def write(self, work: Callable[[Sql], T]) -> T:
        result: T = await self._writer.submit(work)
        self._is_ready = True
        return result

    async def read(self, work: Callable[[Sql], T]) -> T:
        if not self._is_ready:
            await self.write(lambda sql: None)
        result: T = await self._reader.submit(work)
        return result

    async def close(self) -> None:
        if self._reader is not self._writer:
            self._is_ready = False
            await self._reader.submit(None)
            await self._writer.submit(None)


class _Connection:
    now = "((julianday('now') - 2440587.5) * 86400.0)"
    for_update = ""

    def __init__(self, path: Path | None, process: int | None, begin: str) -> None:
        self._path = path
        self._process = process
        self._begin = begin
        self._db: sqlite3.Connection | None = None
        self._presence: sqlite3.Connection | None = None

    def __call__(self, statement: str, parameters: Sequence[Any] = (), /) -> list[Row]:
        assert self._db
        return self._db.execute(statement, parameters).fetchall()

    def transact(self, works: Sequence[Work]) -> list[Any]:
        try:
            db = self._db or self._open()
            with db:
                db.execute(self._begin)
                return [work(self) for work in works]
        except (sqlite3.Error, OSError) as error:
            kind = StoreUnavailable if _is_busy(error) else StoreError
            raise kind(f"The store {self._path or 'in memory'} cannot be used: {error}") from error

    def _open(self) -> sqlite3.Connection:
        if self._path and not self._path.exists():
            self._path.touch(0o600)
        db = sqlite3.connect(self._path or ":memory:", timeout=_BUSY_SECONDS, isolation_level=None)
        try:
            if self._process is not None:
                self._prepare(db)
                self._announce()
        except BaseException:
            db.close()
            raise
        self._db = db
        return db

    def _prepare(self, db: sqlite3.Connection) -> None:
        """Nothing is written before the file is known to be ours, or empty."""
        with db:
            db.execute("BEGIN IMMEDIATE")
            tables = db.execute("SELECT name FROM sqlite_master").fetchall()
            if not tables:
                create_schema(db.execute, serial="INTEGER", blob="BLOB", keyed="WITHOUT ROWID")
            elif ("kaboo_meta",) not in tables:
                raise StoreError(f"{self._path} is a database of another program. It was left untouched.")
            check_version(db.execute("SELECT version FROM kaboo_meta").fetchall(), str(self._path))
        deadline = time.monotonic() + _BUSY_SECONDS
        while True:
            try:
                db.executescript("PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA secure_delete=ON")
                return
            except sqlite3.OperationalError as error:  # Changing the journal mode does not wait for a lock.
                if not _is_busy(error) or time.monotonic() > deadline:
                    raise
                time.sleep(0.02)

    def _presence_file(self, process: object) -> Path:
        return Path(f"{self._path}-processes", str(process))

    def _announce(self) -> None:
        """Lock a file of our own for as long as we live. The system lets go of it however we die."""
        if self._path is None:
            return
        file = self._presence_file(self._process)
        file.parent.mkdir(exist_ok=True)
        for other in file.parent.iterdir():
            with suppress(FileNotFoundError):
                if time.time() - other.stat().st_mtime > 60 and self.has_died(other.name, 0):
                    other.unlink()
        self._presence = sqlite3.connect(file, isolation_level=None)
        self._presence.executescript("PRAGMA journal_mode=OFF; BEGIN EXCLUSIVE")

    def has_died(self, process: object, last_seen: float) -> bool:
        file = self._presence_file(process)
        try:
            with closing(sqlite3.connect(f"{file.absolute().as_uri()}?mode=ro", uri=True, timeout=0)) as probe:
                probe.execute("SELECT 1 FROM sqlite_master")
        except sqlite3.OperationalError:
            return not file.exists()
        return True

    def close(self) -> None:
        if self._db:
            self._db.close()
        if self._presence:
            self._presence.close()
            with suppress(OSError):
                self._presence_file(self._process).unlink()
        self._db = self._presence = None


def _is_busy(error: Exception) -> bool:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF == sqlite3.SQLITE_BUSY
