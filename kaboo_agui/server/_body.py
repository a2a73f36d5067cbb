"""Reading a request: its caller, its agent and its JSON."""

from __future__ import annotations

from typing import Any

from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection, Request

from .._json import NotJSON, parse
from ..limits import Limits
from ..runs import Runs

CALLER = "kaboo_agui.caller"


def runs_of(connection: HTTPConnection) -> Runs:
    runs: Runs = connection.app.state.service.runs
    return runs


def caller_of(connection: HTTPConnection) -> str | None:
    caller: str | None = connection.scope.get(CALLER)
    return caller


def agent_of(connection: HTTPConnection, wanted: str | None = None) -> str:
    """The id of the agent that `wanted` or the path names. If neither does: `default`, or else the first."""
    agents = runs_of(connection).agents
    wanted = (
        wanted or connection.path_params.get("agent_id") or ("default" if "default" in agents else next(iter(agents)))
    )
    if wanted not in agents:
        raise HTTPException(404, f"There is no agent {wanted!r:.100}. The agents are: {', '.join(agents)}.")
    return wanted


async def read_json(request: Request, *, optional: bool = False) -> Any:
    """The body, within the limits. With `optional`, an empty one is None."""
    limits: Limits = request.app.state.options.limits
    too_large = HTTPException(413, f"The body is over the limit of {limits.body_bytes} bytes (Limits.body_bytes).")
    declared = request.headers.get("content-length", "")
    if declared.isdecimal() and int(declared[:20]) > limits.body_bytes:
        raise too_large
    parts, size = [], 0
    async for part in request.stream():
        parts.append(part)
        if (size := size + len(part)) > limits.body_bytes:
            raise too_large
    if optional and not size:
        return None
    # A page on another origin can send other types without a preflight.
    if request.headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
        raise HTTPException(415, "The body must be sent as application/json.")
    try:
        return parse(b"".join(parts), limits.json_depth)
    except NotJSON as error:
        raise HTTPException(400, str(error)) from None
