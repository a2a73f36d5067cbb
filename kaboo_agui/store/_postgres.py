"""PostgreSQL, for processes on any number of machines."""

from __future__ import annotations

import asyncio
import secrets
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg_pool import ConnectionPool

from ._database import Database, Row, Sql, StoreError, StoreUnavailable, T, check_version, create_schema

_CONNECTIONS = 8
_WAIT_SECONDS = 3
_SCHEMA_LOCK = int.from_bytes(b"kaboo")
# A machine that vanishes must be noticed in seconds. The URL can set each of these otherwise.
_DEFAULTS = {"connect_timeout": _WAIT_SECONDS, "tcp_user_timeout": 10_000, "keepalives_idle": 5}


class Postgres(Database):
    def __init__(self, url: str, lease_seconds: float) -> None:
        try:
            self._settings: dict[str, Any] = {**_DEFAULTS, **conninfo_to_dict(url), "autocommit": True}
        except psycopg.ProgrammingError:
            raise StoreError("The store's URL is not a valid PostgreSQL URL.") from None  # Its text holds the URL.
        self.process = secrets.randbits(62)
        self._name = f"{self._settings.get('dbname', '')!r} on {self._settings.get('host', 'this machine')}"
        self._lease_ms = int(lease_seconds * 1000)
        self._threads = ThreadPoolExecutor(_CONNECTIONS, "kaboo-agui-store")
        self._lock = threading.Lock()
        self._pool: ConnectionPool[Any] | None = None
        self._presence: psycopg.Connection[Any] | None = None
        self._checked_at = 0.0

    async def write(self, work: Callable[[Sql], T]) -> T:
        return await self._submit("BEGIN", work)

    async def read(self, work: Callable[[Sql], T]) -> T:
        return await self._submit("BEGIN ISOLATION LEVEL REPEATABLE READ", work)

    async def close(self) -> None:
        await asyncio.get_running_loop().run_in_executor(self._threads, self._disconnect)

    async def _submit(self, begin: str, work: Callable[[Sql], T]) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._threads, self._transact, begin, work)

    def _transact(self, begin: str, work: Callable[[Sql], T]) -> T:
        try:
            pool = self._connect()
            with pool.connection() as connection:
                sql = _Transaction(connection)
                sql(begin)
                return work(sql)
        except psycopg.Error as error:
            self._checked_at = 0
            is_passing = isinstance(error, psycopg.OperationalError | psycopg.errors.IdleInTransactionSessionTimeout)
            kind = StoreUnavailable if is_passing and not isinstance(error, psycopg.errors.DiskFull) else StoreError
            raise kind(f"The store {self._name} cannot be used: {str(error).partition(chr(10))[0]}") from error

    def _connect(self) -> ConnectionPool[Any]:
        """The pool, made afresh if the session that shows us alive has ended, as after a restart of the server."""
        if not self._lock.acquire(timeout=_WAIT_SECONDS):
            raise psycopg.OperationalError("the server does not answer")
        try:
            if self._presence and time.monotonic() - self._checked_at > 1:
                try:
                    self._presence.execute("")
                    self._checked_at = time.monotonic()
                except psycopg.OperationalError:
                    self._disconnect()
            if self._pool is None:
                self._presence = self._announce()
                self._pool = ConnectionPool(
                    kwargs=self._settings,
                    min_size=1,
                    max_size=_CONNECTIONS,
                    timeout=_WAIT_SECONDS,
                    configure=self._configure,
                    check=ConnectionPool.check_connection,
                    open=True,
                )
            return self._pool
        finally:
            self._lock.release()

    def _configure(self, connection: psycopg.Connection[Any]) -> None:
        # A process that freezes inside a transaction must not keep its locks.
        for name in ("idle_in_transaction_session_timeout", "lock_timeout"):
            connection.execute("SELECT set_config(%s, %s, false)", (name, str(self._lease_ms)))

    def _announce(self) -> psycopg.Connection[Any]:
        """Check the format, then hold an advisory lock for as long as we live."""
        connection = psycopg.connect(**self._settings)
        sql = _Transaction(connection)
        try:
            with connection.transaction():
                sql("SELECT pg_advisory_xact_lock(?)", [_SCHEMA_LOCK])
                if sql("SELECT to_regclass('kaboo_meta')") == [(None,)]:
                    create_schema(sql, serial="BIGINT GENERATED ALWAYS AS IDENTITY", blob="BYTEA", keyed="")
                check_version(sql("SELECT version FROM kaboo_meta"), self._name)
            sql("SELECT pg_advisory_lock_shared(?)", [self.process])
        except BaseException:
            connection.close()
            raise
        return connection

    def _disconnect(self) -> None:
        if self._pool and self._presence:
            self._pool.close(timeout=0.1)
            self._presence.close()
        self._pool = self._presence = None


class _Transaction:
    now = "EXTRACT(EPOCH FROM clock_timestamp())::float8"
    for_update = "FOR UPDATE"

    def __init__(self, connection: psycopg.Connection[Any]) -> None:
        self._connection = connection

    def __call__(self, statement: str, parameters: Sequence[Any] = (), /) -> list[Row]:
        cursor = self._connection.execute(statement.replace("?", "%s").encode(), parameters or None, binary=True)
        return cursor.fetchall() if cursor.description else []

    def has_died(self, process: int, last_seen: float) -> bool:
        # A restart of the server drops every lock, so a missing one says nothing until its process has been back.
        statement = "SELECT pg_postmaster_start_time() < to_timestamp(?) AND pg_try_advisory_xact_lock(?)"
        return bool(self(statement, [last_seen, process])[0][0])
