"""What every request and WebSocket passes, in this order: the Host check, the origin check, CORS, and auth."""

from __future__ import annotations

import asyncio
import inspect
from typing import Any

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware
from starlette.middleware.exceptions import ExceptionMiddleware
from starlette.requests import HTTPConnection
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from ..capture import describe
from ..runs import check_id
from ._body import CALLER
from ._errors import error_response
from ._options import Options
from ._streams import DIRECT_SEND

_LOOPBACK = r"https?://(([a-z0-9-]+\.)*localhost|127(\.\d{1,3}){3}|\[::1\])(:\d+)?"


class Guard:
    def __init__(self, app: ASGIApp, options: Options) -> None:
        self._app = app
        self._options = options
        self._hosts = options.hosts and {_name(host.lower()) for host in options.hosts}
        self._cors = CORSMiddleware(
            self._authenticate,
            allow_origins=[origin.rstrip("/").lower() for origin in options.origins],
            allow_origin_regex=_LOOPBACK,
            allow_methods=["GET", "POST", "PATCH", "DELETE"],
            allow_headers=["*"],
            allow_credentials="*" not in options.origins,
            expose_headers=["Retry-After"],
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        if type(self._app) is ExceptionMiddleware:  # No middleware of the user's is inside.
            scope[DIRECT_SEND] = send
        try:
            return await self._check(scope, receive, send)
        finally:
            scope.pop(DIRECT_SEND, None)  # It leads back to the scope.

    async def _check(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = Headers(scope=scope)
        host, origin = headers.get("host", "").lower(), headers.get("origin")
        if self._hosts is not None and _name(host) not in self._hosts:
            refusal = error_response(400, f"The Host header {host!r:.100} does not name this server.", "unknown_host")
        elif origin is None:
            return await self._authenticate(scope, receive, send)
        elif self._cors.is_allowed_origin(origin) or self._is_own(origin, host):
            return await self._cors(scope, receive, send)
        else:
            cause = f"The origin {origin!r:.100} is not allowed. Name it in create_app(origins=...) or with --origin."
            refusal = error_response(403, cause, "unknown_origin")
        return await _refuse(refusal, scope, receive, send)

    def _is_own(self, origin: str, host: str) -> bool:
        """A page of this very server. Any site can point its own name here, so the name alone proves nothing."""
        is_address = host.startswith("[") or _name(host).replace(".", "").isdecimal()
        return origin.partition("://")[2] == host and bool(is_address or self._hosts or self._options.auth)

    async def _authenticate(self, scope: Scope, receive: Receive, send: Send) -> None:
        if self._options.auth is None or self._is_open(scope):
            return await self._app(scope, receive, send)
        try:
            scope[CALLER] = await self._caller(HTTPConnection(scope))
        except HTTPException as error:
            refusal = error_response(error.status_code, str(error.detail), headers=error.headers)
        except Exception as error:
            refusal = error_response(500, describe(error, "authentication", debug=self._options.debug).message)
        else:
            return await self._app(scope, receive, send)
        return await _refuse(refusal, scope, receive, send)

    async def _caller(self, connection: HTTPConnection) -> str:
        auth: Any = self._options.auth
        caller = auth(connection) if inspect.iscoroutinefunction(auth) else await asyncio.to_thread(auth, connection)
        caller = await caller if inspect.isawaitable(caller) else caller
        if not caller:
            raise HTTPException(401, "The request has no valid credentials.", {"WWW-Authenticate": "Bearer"})
        if not isinstance(caller, str):
            raise TypeError(f"auth must return the caller's id as a str, or None, not {type(caller).__name__}")
        try:
            return check_id("The caller's id", caller, self._options.limits)
        except ValueError as error:
            raise HTTPException(401, str(error)) from None

    def _is_open(self, scope: Scope) -> bool:
        path = scope["path"].removeprefix(scope.get("root_path", ""))
        is_playground = self._options.playground and (path in ("", "/") or path.startswith("/playground/"))
        return scope.get("method") in ("GET", "HEAD") and (path == "/ping" or is_playground)


def _name(host: str) -> str:
    """Without its port, and an IPv6 address without its brackets."""
    if host.startswith("["):
        return host[1:].partition("]")[0]
    return host.partition(":")[0] if host.count(":") == 1 else host


async def _refuse(response: Response, scope: Scope, receive: Receive, send: Send) -> None:
    if scope["type"] == "websocket" and "websocket.http.response" not in scope.get("extensions", {}):
        await send({"type": "websocket.close", "code": 1008})
    else:
        await response(scope, receive, send)
