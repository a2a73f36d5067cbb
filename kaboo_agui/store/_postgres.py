"""PostgreSQL, for processes on any number of machines."""

from __future__ import annotations

import asyncio
import secrets
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg_pool import ConnectionPool

from ._database import Database, Row, Sql, StoreError, StoreUnavailable, T, check_version, create_schema

_CONNECTIONS = 8
_WAIT_SECONDS = 3
_ANSWER_SECONDS = 15
_SCHEMA_LOCK = int.from_bytes(b"kaboo")
# A machine that vanishes must be noticed in seconds. The URL can set each of these otherwise.
_DEFAULTS = {"connect_timeout": _WAIT_SECONDS, "tcp_user_timeout": 10_000, "keepalives_idle": 5}
_FIXED = {"autocommit": True, "client_encoding": "utf8"}
# psycopg counts a full disk and an oversized row among the passing faults.
_LASTING = (psycopg.errors.DiskFull, psycopg.errors.ProgramLimitExceeded)
_PASSING = (psycopg.OperationalError, psycopg.errors.IdleInTransactionSessionTimeout)
_END_HOLDER = (
    "SELECT pg_terminate_backend(pid) FROM pg_locks WHERE locktype = 'advisory' AND mode = 'ExclusiveLock' "
    "AND objsubid = 1 AND (classid::bigint << 32 | objid::bigint) = ?"
)


class Postgres(Database):
    def __init__(self, url: str, lease_seconds: float) -> None:
        try:
            self._settings: dict[str, Any] = {**_DEFAULTS, **conninfo_to_dict(url), **_FIXED}
        except psycopg.ProgrammingError:
            raise StoreError("The store's URL is not a valid PostgreSQL URL.") from None  # Its text holds the URL.
        self.process = secrets.randbits(62)
        self._name = f"{self._settings.get('dbname', '')!r} on {self._settings.get('host', 'this machine')}"
        self._lease_ms = int(lease_seconds * 1000)
        self._threads = ThreadPoolExecutor(_CONNECTIONS, "kaboo-agui-store")
        self._lock = threading.Lock()
        self._pool: ConnectionPool[Any] | None = None
        self._presence: psycopg.Connection[Any] | None = None

    async def write(self, work: Callable[[Sql], T]) -> T:
        return await self._submit(self._transact, "BEGIN ISOLATION LEVEL READ COMMITTED", work)

    async def read(self, work: Callable[[Sql], T]) -> T:
        return await self._submit(self._transact, "BEGIN ISOLATION LEVEL REPEATABLE READ", work)

    async def close(self) -> None:
        with suppress(StoreUnavailable):
            await self._submit(self._disconnect)

    async def _submit(self, function: Callable[..., T], *arguments: object) -> T:
        """A frozen server still acknowledges packets, so no TCP timeout ends the wait for it."""
        try:
            async with asyncio.timeout(_ANSWER_SECONDS):
                return await asyncio.get_running_loop().run_in_executor(self._threads, function, *arguments)
        except TimeoutError:
            raise StoreUnavailable(f"The store {self._name} gave no answer in {_ANSWER_SECONDS} seconds.") from None

    def _transact(self, begin: str, work: Callable[[Sql], T]) -> T:
        try:
            with self._connect().connection() as connection:
                sql = _Transaction(connection)
                sql(begin)
                return work(sql)
        except psycopg.Error as error:
            kind = StoreUnavailable if isinstance(error, _PASSING) and not isinstance(error, _LASTING) else StoreError
            raise kind(f"The store {self._name} cannot be used: {str(error).partition(chr(10))[0]}") from error

    def _connect(self) -> ConnectionPool[Any]:
        """The pool, made afresh if the session that shows us alive has ended, as after a restart of the server."""
        if not self._lock.acquire(timeout=_WAIT_SECONDS):
            raise psycopg.OperationalError("the server does not answer")
        try:
            if self._presence and _has_ended(self._presence):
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
            self._configure(connection)
            with connection.transaction():
                sql("SET TRANSACTION ISOLATION LEVEL READ COMMITTED")
                sql("SELECT pg_advisory_xact_lock(?)", [_SCHEMA_LOCK])
                if sql("SELECT to_regclass('kaboo_meta')") == [(None,)]:
                    create_schema(sql, serial="BIGINT GENERATED ALWAYS AS IDENTITY", blob="BYTEA", keyed="")
                check_version(sql("SELECT version FROM kaboo_meta"), self._name)
            sql("SELECT set_config(name, '0', false) FROM pg_settings WHERE name = 'idle_session_timeout'")
            # After a network fault our own last session may linger, with the lock.
            sql(_END_HOLDER, [self.process])
            sql("SELECT pg_advisory_lock(?)", [self.process])
        except BaseException:
            connection.close()
            raise
        return connection

    def _disconnect(self) -> None:
        if self._pool and self._presence:
            self._pool.close(timeout=0.1)
            self._presence.close()
        self._pool = self._presence = None


def _has_ended(connection: psycopg.Connection[Any]) -> bool:
    """Costs no round trip. The first read may get the server's last words, and only the second the end."""
    try:
        connection.pgconn.consume_input()
        connection.pgconn.consume_input()
    except psycopg.OperationalError:
        return True
    return False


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
        # The probe is shared, or two that ask at once would take each other for the process.
        statement = "SELECT pg_postmaster_start_time() < to_timestamp(?) AND pg_try_advisory_xact_lock_shared(?)"
        return bool(self(statement, [last_seen, process])[0][0])
