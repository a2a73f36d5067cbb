"""Fixtures for the three stores, and a PostgreSQL of the tests' own on loopback."""

import os
import secrets
import shutil
import signal
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.support.programs import require_program
from tests.support.servers import START_SECONDS, free_port


class PostgresServer:
    """As a context manager it makes a cluster, starts it, and removes it at the end."""

    def __init__(self):
        self._psycopg = pytest.importorskip("psycopg", reason="the postgres extra is not installed")
        debian = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
        self.programs = Path(require_program("initdb", *debian)).resolve().parent
        self.port = free_port()
        self.password = secrets.token_hex(8)
        self._process = None
        # PostgreSQL refuses to run as root.
        self._user = {"user": "nobody", "extra_groups": []} if os.geteuid() == 0 else {}

    def __enter__(self):
        self._folder = Path(tempfile.mkdtemp(prefix="kaboo-agui-postgres-"))
        try:
            (self._folder / "password").write_text(self.password)
            if self._user:
                shutil.chown(self._folder, self._user["user"])
            options = ["-U", "kaboo", "-A", "scram-sha-256", "--pwfile=password", "-E", "UTF8", "--no-locale", "-N"]
            assert self._launch("initdb", *options).wait() == 0, self._log
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *error):
        self.stop()
        shutil.rmtree(self._folder)

    def url(self, database):
        return f"postgresql://kaboo:{self.password}@127.0.0.1:{self.port}/{database}"

    def start(self):
        options = ["-h", "127.0.0.1", "-p", str(self.port), "-k", "", "-c", "shared_buffers=32MB"]
        self._process = self._launch("postgres", *options)
        deadline = time.monotonic() + START_SECONDS
        while True:
            try:
                return self.execute("SELECT 1")
            except self._psycopg.OperationalError:
                assert self._process.poll() is None and time.monotonic() < deadline, self._log
                time.sleep(0.05)

    def stop(self):
        """As in a crash: no checkpoint, and no goodbye to clients."""
        if self._process and self._process.poll() is None:
            self._process.send_signal(signal.SIGQUIT)
            self._process.wait()

    def execute(self, statement, database="postgres"):
        with self._psycopg.connect(self.url(database), autocommit=True) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else None

    @contextmanager
    def database(self):
        """The URL of an empty database, for the length of the block."""
        name = f"test_{secrets.token_hex(6)}"
        self.execute(f"CREATE DATABASE {name}")
        try:
            yield self.url(name)
        finally:
            if self._process.poll() is not None:
                self.start()
            self.execute(f"DROP DATABASE {name} WITH (FORCE)")

    @property
    def _log(self):
        return (self._folder / "log").read_text()

    def _launch(self, program, *options):
        with (self._folder / "log").open("ab") as log:
            command = [self.programs / program, "-D", self._folder / "data", *options]
            return subprocess.Popen(command, cwd=self._folder, stdout=log, stderr=log, **self._user)


@pytest.fixture(scope="session")
def postgres():
    with PostgresServer() as server:
        yield server


@pytest.fixture
def postgres_url(postgres):
    with postgres.database() as url:
        yield url


@pytest.fixture
def sqlite_url(tmp_path):
    return f"sqlite:///{tmp_path / 'threads.db'}"


@pytest.fixture(params=["memory", "sqlite", "postgres"])
def store_url(request):
    """An empty store of each kind."""
    return "memory://" if request.param == "memory" else request.getfixturevalue(f"{request.param}_url")


@pytest.fixture(params=["sqlite", "postgres"])
def shared_store_url(request):
    """An empty store of each kind that several apps or processes can share."""
    return request.getfixturevalue(f"{request.param}_url")
