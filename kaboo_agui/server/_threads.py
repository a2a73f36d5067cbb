"""The routes behind CopilotKit's `useThreads`, and the caller's "always" grants."""

from __future__ import annotations

import re
from typing import Any

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route

from .._time import iso
from ..runs import InvalidInput, check_id
from ..store import Key, Summary, Thread
from ._agui import key_of
from ._body import agent_of, caller_of, read_json, runs_of
from ._errors import json_response

_PAGE, _MAX_PAGE = 50, 500
_CURSOR = re.compile(r"([0-9]{1,18})-([0-9]{1,18})")


def routes() -> list[BaseRoute]:
    return [
        Route("/threads", list_threads),
        Route("/threads/{thread_id:path}/archive", archive, methods=["POST"]),
        Route("/threads/{thread_id:path}", update, methods=["PATCH"]),
        Route("/threads/{thread_id:path}", delete, methods=["DELETE"]),
        Route("/grants", list_grants),
        Route("/grants/{agent}/{tool:path}", revoke, methods=["DELETE"]),
    ]


async def list_threads(request: Request) -> Response:
    if not request.app.state.options.lists_threads:
        raise HTTPException(403, "Threads are listed only with auth, `list_threads=True` or `serve --dev`.")
    query = request.query_params
    agent, given = agent_of(request, query.get("agentId")), query.get("limit") or str(_PAGE)
    if not re.fullmatch(r"[1-9][0-9]{0,17}", given):
        raise InvalidInput("limit must be a whole number above 0.")
    cursor, limit = _CURSOR.fullmatch(query.get("cursor", "")), min(int(given), _MAX_PAGE)
    if query.get("cursor") and not cursor:
        raise InvalidInput("cursor must be the nextCursor of an earlier page.")
    found = await runs_of(request).store.threads(
        caller_of(request) or "",
        agent,
        limit=limit + 1,
        before=(int(cursor[1]), int(cursor[2])) if cursor else None,
        archived=query.get("includeArchived") in ("true", "1"),
    )
    page = found[:limit]
    next_cursor = f"{page[-1].updated_at}-{page[-1].id}" if len(found) > limit else None
    return json_response({"threads": [_thread(agent, thread) for thread in page], "nextCursor": next_cursor})


def _thread(agent: str, thread: Summary) -> dict[str, Any]:
    times = {"createdAt": _date(thread.created_at), "updatedAt": _date(thread.updated_at)}
    return {"id": thread.thread_id, "agentId": agent, "name": thread.name, "archived": bool(thread.archived), **times}


def _date(milliseconds: int) -> str:
    return iso(milliseconds / 1000)


async def _target(request: Request) -> tuple[Key, dict[str, Any]]:
    body = await read_json(request, optional=True) or {}
    if not isinstance(body, dict) or not isinstance(agent := body.get("agentId"), str | None):
        raise InvalidInput("The body must be a JSON object whose agentId is a string.")
    agent = agent_of(request, agent or request.query_params.get("agentId"))
    return key_of(request, agent, request.path_params["thread_id"]), body


async def update(request: Request) -> Response:
    key, body = await _target(request)
    name, archived = body.get("name"), body.get("archived")
    if not isinstance(name, str | None) or not isinstance(archived, bool | None):
        raise InvalidInput("name must be a string, and archived true or false.")
    if name:
        check_id("name", name, runs_of(request).policy.limits)
    return await _change(request, key, name, archived)


async def archive(request: Request) -> Response:
    key, _ = await _target(request)
    return await _change(request, key, None, True)


async def _change(request: Request, key: Key, name: str | None, archived: bool | None) -> Response:
    def change(thread: Thread) -> bool:
        if name is not None:
            thread.rename(name or None)
        if archived is not None:
            thread.archive(archived)
        return bool(thread.id)

    if not await runs_of(request).store.write(key, change):
        raise HTTPException(404, f"There is no thread {key.thread_id!r}.")
    return Response(status_code=204)


async def delete(request: Request) -> Response:
    key, _ = await _target(request)
    await runs_of(request).delete(key)
    return Response(status_code=204)


async def list_grants(request: Request) -> Response:
    found = await runs_of(request).store.grants(caller_of(request) or "")
    grants = [
        {"id": f"{agent}/{tool}", "agentId": agent, "tool": tool, "scope": "always", "createdAt": _date(created_at)}
        for agent, tool, created_at in found
    ]
    return json_response({"grants": grants})


async def revoke(request: Request) -> Response:
    runs = runs_of(request)
    agent, tool = (check_id(name, request.path_params[name], runs.policy.limits) for name in ("agent", "tool"))
    if not await runs.store.revoke(caller_of(request) or "", agent, tool):
        raise HTTPException(404, f"You have no grant for {tool!r} of the agent {agent!r}.")
    return Response(status_code=204)
