"""The routes that kaboo-react, CopilotKit and AWS AgentCore call."""

from __future__ import annotations

import inspect
from functools import partial
from importlib.metadata import version

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route

from .._json import sse
from ..capture import suggester
from ..converters import AGUIStreamConverter
from ..events import StreamEvent
from ..runs import InvalidInput, RunRequest, check_id, read_request, unstored_turn
from ..store import Key, StoreError
from ._body import agent_of, caller_of, read_json, runs_of
from ._errors import json_response
from ._streams import FeedResponse, unstored_feed

_SUGGESTION_TOOL = "copilotkitSuggest"


def routes() -> list[BaseRoute]:
    return [
        Route("/invocations", run, methods=["POST"]),
        Route("/agent/{agent_id}/run", run, methods=["POST"]),
        Route("/agent/{agent_id}/connect", connect, methods=["POST"]),
        Route("/agent/{agent_id}/stop/{thread_id:path}", stop, methods=["POST"]),
        Route("/agent/{agent_id}/suggest", suggest, methods=["POST"]),
        Route("/info", info),
        Route("/ping", ping),
    ]


def key_of(request: Request, agent: str, thread_id: str) -> Key:
    return Key(caller_of(request) or "", agent, check_id("threadId", thread_id, runs_of(request).policy.limits))


async def read_input(request: Request) -> RunRequest:
    return read_request(await read_json(request), runs_of(request).policy.limits)


async def run(request: Request) -> Response:
    agent, given = agent_of(request), await read_input(request)
    return FeedResponse(runs_of(request).run(key_of(request, agent, given.thread_id), given))


async def connect(request: Request) -> Response:
    agent, body = agent_of(request), await read_json(request)
    if not isinstance(body, dict) or not isinstance(thread_id := body.get("threadId", body.get("thread_id")), str):
        raise InvalidInput("The body must be a JSON object whose threadId is a string.")
    return FeedResponse(await runs_of(request).connect(key_of(request, agent, thread_id)))


async def stop(request: Request) -> Response:
    key = key_of(request, agent_of(request), request.path_params["thread_id"])
    body = await read_json(request, optional=True) or {}
    if not isinstance(body, dict) or not isinstance(run_id := body.get("runId"), str | None):
        raise InvalidInput("The body must be empty, or a JSON object whose runId is a string.")
    return json_response({"stopped": await runs_of(request).stop(key, run_id or None)})


async def suggest(request: Request) -> Response:
    runs, agent, given = runs_of(request), agent_of(request), await read_input(request)
    name = next(iter(given.tools)) if len(given.tools) == 1 else _SUGGESTION_TOOL
    if name not in given.tools:
        raise InvalidInput(f"tools must hold the suggestion tool, {_SUGGESTION_TOOL}.")
    turn = unstored_turn(given, caller_of(request))
    turn.tools, turn.can_ask = {name: given.tools[name]}, True
    converter = AGUIStreamConverter(thread_id=given.thread_id, run_id=given.run_id, entry_agent_name=agent)

    def encode(events: list[StreamEvent]) -> bytes:
        return sse(chunk for event in events for chunk in converter.convert(event))

    return FeedResponse(
        unstored_feed(request, agent, turn, encode, runs.new_feed(), suggester(runs.agents[agent], name))
    )


async def info(request: Request) -> Response:
    agents, lists = runs_of(request).agents, request.app.state.options.lists_threads
    return json_response(
        {
            "version": version("kaboo-agui"),
            "agents": {id: {"name": id, "description": _description(factory)} for id, factory in agents.items()},
            "mode": "sse",
            "telemetryDisabled": True,
            "suggestions": True,
            "threadEndpoints": {"list": lists, "inspect": False, "mutations": True, "realtimeMetadata": False},
        }
    )


def _description(factory: object) -> str:
    """The docstring of the user's function. Any other callable would give that of its class."""
    function = factory.func if isinstance(factory, partial) else factory
    return (inspect.isroutine(function) and inspect.getdoc(function)) or ""


async def ping(request: Request) -> Response:
    """AgentCore keeps a session alive while its status is HealthyBusy. This route is open, so it names no cause."""
    runs = runs_of(request)
    try:
        await runs.store.check()
    except StoreError:
        return json_response({"status": "Unhealthy", "reason": "The store cannot be used."}, 503)
    if runs.slots.is_closed:
        return json_response({"status": "Unhealthy", "reason": "The server is shutting down."}, 503)
    return json_response({"status": "HealthyBusy" if runs.slots.taken else "Healthy"})
