"""Put a target behind uvicorn, with the command line's safe defaults."""

from __future__ import annotations

import ipaddress
import json
import logging
import os
import socket
import sys
from contextlib import suppress
from dataclasses import asdict, dataclass
from typing import Any

import uvicorn
from starlette.types import ASGIApp

from .._terminal import printable
from ..server import Options
from . import _store
from ._apps import as_app, mount_paths
from ._environment import JWKS_URL, JWT_SECRET, TOKENS, auth_from
from ._errors import CommandError
from ._target import load_target

LOOPBACK_NAMES = ("localhost", "127.0.0.1", "[::1]")
_WORKER_VARIABLE = "_KABOO_AGUI_WORKER"
_CLOSING_SECONDS = 5


@dataclass(frozen=True)
class Settings:
    """The options that `demo` and `serve` share."""

    host: str
    port: int
    dev: bool
    store: str | None
    approve: list[str]
    origins: list[str]
    allowed_hosts: list[str]
    no_auth: bool

    @property
    def is_loopback(self) -> bool:
        try:
            return ipaddress.ip_address(self.host).is_loopback
        except ValueError:
            return self.host == "localhost"

    @property
    def url_host(self) -> str:
        return f"[{self.host}]" if ":" in self.host else self.host


def serve_target(target: str, settings: Settings, workers: int) -> None:
    if workers > 1:
        # Workers are new interpreters, which inherit nothing but the environment.
        os.environ[_WORKER_VARIABLE] = json.dumps([target, asdict(settings)])
    serve(load_target(target), settings, workers=workers)


def worker_app() -> ASGIApp:
    target, settings = json.loads(os.environ[_WORKER_VARIABLE])
    return _prepare(load_target(target), Settings(**settings))[0]


def serve(target: Any, settings: Settings, *, workers: int = 1, note: str = "") -> None:
    app, options = _prepare(target, settings)
    with _bind(settings) as listener:
        for each in options:
            _store.check(each.store, shared=workers > 1)
        port = listener.getsockname()[1]
        config: dict[str, Any] = {
            "log_level": "warning",
            "ws_max_size": max(each.limits.body_bytes for each in options),
            "timeout_graceful_shutdown": int(max(each.limits.shutdown_seconds for each in options)) + _CLOSING_SECONDS,
        }
        listener.listen()
        _announce(f"http://{settings.url_host}:{port}", mount_paths(target), note)
        if workers == 1:
            with suppress(KeyboardInterrupt):
                uvicorn.Server(uvicorn.Config(app, **config)).run([listener])
            return
    uvicorn.run(f"{__name__}:worker_app", factory=True, host=settings.host, port=port, workers=workers, **config)


def _announce(url: str, paths: list[str], note: str) -> None:
    mounts = [f"The agents and their playground are under {url}{path}/" for path in paths]
    print("\n".join([f"kaboo-agui is at {url} (Ctrl+C stops it)", *mounts, note]).strip(), flush=True)


def _prepare(target: Any, settings: Settings) -> tuple[ASGIApp, list[Options]]:
    _start_logging()
    app, options = as_app(target, settings.store)
    for each in options:
        _apply(settings, each)
    return app, options


class _PrintableFormatter(logging.Formatter):
    """Strands quotes a model's text in some warnings. It must neither drive the terminal nor pass for a line."""

    def format(self, record: logging.LogRecord) -> str:
        return printable(super().format(record)).replace("\n", "\n ")


def _start_logging() -> None:
    """Log to the terminal, unless the target has set up logging of its own."""
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_PrintableFormatter("%(asctime)s %(levelname)s %(name)s: %(message)s"))
    logging.basicConfig(handlers=[handler])
    if (logger := logging.getLogger("kaboo_agui")).level == logging.NOTSET:
        logger.setLevel(logging.INFO)


def _apply(settings: Settings, options: Options) -> None:
    """Add the command line's options to the app's own. Its auth, approvals and Host check stay on."""
    if auth := auth_from(os.environ):
        if options.auth:
            raise CommandError("The app has auth= and the environment sets up auth too; keep one of them")
        options.auth = auth
    if not (settings.is_loopback or options.auth or settings.no_auth):
        raise CommandError(
            f"Anyone who can reach {settings.host or 'this machine'} could use the agents. "
            f"Set {TOKENS}, {JWT_SECRET} or {JWKS_URL}, or pass --no-auth"
        )
    own_names = [*LOOPBACK_NAMES, settings.url_host]
    if settings.is_loopback or settings.allowed_hosts or options.hosts is not None:
        options.hosts = [*own_names, *settings.allowed_hosts, *(options.hosts or ())]
    options.store = settings.store or options.store
    options.approve = [*options.approve, *settings.approve]
    options.origins = [*options.origins, *settings.origins]
    try:
        options.check()
    except ValueError as error:
        raise CommandError(f"--origin: {error}") from error
    options.playground = True
    if settings.dev:
        options.debug = options.list_threads = True


def _bind(settings: Settings) -> socket.socket:
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    # asyncio turns off Nagle's delay only on a socket that names its protocol.
    listener = socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP)
    if os.name == "posix":  # Windows would take this as leave to share a busy port.
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    try:
        listener.bind((settings.host, settings.port))
    except OSError as error:
        listener.close()
        place = f"{settings.url_host}:{settings.port}"
        raise CommandError(f"Cannot listen on {place}: {error.strerror}. Try another --port or --host") from error
    return listener
