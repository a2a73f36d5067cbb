"""Errors before a stream opens. They have OpenAI's shape on every route."""

from __future__ import annotations

from collections.abc import Mapping
from http import HTTPStatus

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, HTTPConnection
from starlette.responses import Response

from .._json import dumps
from ..converters import error_object
from ..limits import LimitExceeded
from ..runs import InvalidInput, Overloaded, ShuttingDown, store_failure
from ..store import StoreError

_RETRY = {"Retry-After": "1"}
_TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}

HANDLED = (HTTPException, InvalidInput, LimitExceeded, Overloaded, ShuttingDown, StoreError, ClientDisconnect)


def json_response(value: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(dumps(value), status, headers, "application/json")


def error_response(
    status: int, message: str, code: str = "", headers: Mapping[str, str] | None = None, param: str | None = None
) -> Response:
    type = "server_error" if status >= 500 else _TYPES.get(status, "invalid_request_error")
    error = error_object(message, type, code or HTTPStatus(status).name.lower(), param)
    return json_response({"error": error}, status, headers)


async def handle(connection: HTTPConnection, error: Exception) -> Response:
    match error:
        case HTTPException():
            return error_response(error.status_code, error.detail, headers=error.headers)
        case LimitExceeded():
            return error_response(422, str(error), "limit_exceeded")
        case Overloaded():
            return error_response(429, str(error), "limit_exceeded", _RETRY)
        case ShuttingDown():
            return error_response(503, str(error), "shutting_down", _RETRY)
        case StoreError():
            failure = store_failure(error, debug=connection.app.state.options.debug)
            return error_response(503, failure.message, failure.code.lower(), _RETRY)
    return error_response(422, str(error), "invalid_input")
