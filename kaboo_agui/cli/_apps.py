"""The apps from `create_app` that a target is, or holds."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import AsyncExitStack
from typing import Any

from starlette.applications import Starlette
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ..server import Options, create_app
from ..store import StoreError
from ._errors import CommandError


def as_app(target: Any, store: str | None) -> tuple[ASGIApp, list[Options]]:
    """What to serve, and the options of each of our apps in it."""
    if ours := [app for _, app in _our_apps(target)]:
        return target if ours == [target] else _with_lifespans(target, ours), [app.state.options for app in ours]
    if isinstance(target, Starlette):
        raise CommandError("TARGET is an app, but it is not from create_app() and mounts none that is")
    try:
        app = create_app(target, store=store)
    except (TypeError, ValueError, StoreError) as error:
        raise CommandError(str(error)) from error
    return app, [app.state.options]


def mount_paths(target: Any) -> list[str]:
    """The paths that our apps are mounted under, if not the root."""
    return [path for path, _ in _our_apps(target) if path]


def _our_apps(app: Any, path: str = "") -> Iterator[tuple[str, Starlette]]:
    """Look through mounts and middleware."""
    if isinstance(app, Starlette) and isinstance(getattr(app.state, "options", None), Options):
        yield path, app
    elif hasattr(app, "routes"):
        for route in app.routes:
            yield from _our_apps(getattr(route, "app", None), path + getattr(route, "path", ""))
    elif hasattr(app, "app"):
        yield from _our_apps(app.app, path)


def _with_lifespans(outer: ASGIApp, inner: list[Starlette]) -> ASGIApp:
    """A mounted app gets no lifespan events, and without them its live runs would be cut off at SIGTERM."""

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "lifespan":
            return await outer(scope, receive, send)

        async def receive_in_turn() -> Message:
            message = await receive()
            if message["type"] == "lifespan.shutdown":
                await lifespans.aclose()  # First, as the runs may use what the outer app is about to close.
            return message

        async with AsyncExitStack() as lifespans:
            for each in inner:
                await lifespans.enter_async_context(each.router.lifespan_context(each))
            return await outer(scope, receive_in_turn, send)

    return app
