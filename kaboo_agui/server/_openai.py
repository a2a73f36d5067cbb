"""The routes that Open WebUI, LibreChat and the OpenAI SDKs call. They store nothing."""

from __future__ import annotations

import asyncio
import time
from collections import defaultdict
from typing import Any

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route

from .._json import sse
from ..capture import Turn
from ..converters import OpenAIStreamConverter, error_object
from ..events import EventType, StreamEvent
from ..limits import LimitExceeded
from ._body import agent_of, caller_of, read_json, runs_of
from ._errors import error_response, json_response
from ._openai_request import BadRequest, CompletionRequest
from ._streams import FeedResponse, disconnected, unstored_feed

_STARTED = int(time.time())
_STATUSES = {"rate_limit_exceeded": 429, "context_length_exceeded": 400, "shutdown": 503, "run_timeout": 504}


def routes() -> list[BaseRoute]:
    return [
        Route("/v1/chat/completions", completions, methods=["POST"]),
        Route("/v1/models", models),
        Route("/v1/models/{agent_id}", model),
    ]


async def models(request: Request) -> Response:
    return json_response({"object": "list", "data": [_model(id) for id in runs_of(request).agents]})


async def model(request: Request) -> Response:
    try:
        return json_response(_model(agent_of(request)))
    except HTTPException as error:
        return _no_such_model(error)


def _model(id: str) -> dict[str, Any]:
    return {"id": id, "object": "model", "created": _STARTED, "owned_by": "kaboo-agui"}


async def completions(request: Request) -> Response:
    try:
        given = CompletionRequest.read(await read_json(request))
        turn = Turn(given.history(), caller=caller_of(request))
    except BadRequest as error:
        return error_response(400, str(error), "invalid_input", param=error.param)
    except LimitExceeded as error:
        return error_response(400, str(error), "limit_exceeded")
    try:
        agent = agent_of(request, given.model)
    except HTTPException as error:
        return _no_such_model(error)
    if not given.stream:
        return await _whole(request, agent, turn)
    return _stream(request, agent, turn, bool(given.stream_options and given.stream_options.include_usage))


def _no_such_model(error: HTTPException) -> Response:
    return error_response(404, error.detail, "model_not_found", param="model")


def _stream(request: Request, agent: str, turn: Turn, include_usage: bool) -> Response:
    converter = OpenAIStreamConverter(entry_agent_name=agent, emit_usage_chunk=include_usage)
    done = converter.done_marker().encode()

    def encode(events: list[StreamEvent]) -> bytes:
        chunks = (chunk for event in events for chunk in converter.convert(event))
        # Open WebUI shows an error only if its chunk has no choices.
        frames = sse({**chunk, "choices": []} if "error" in chunk else chunk for chunk in chunks)
        return frames + done if any(event.type == EventType.SESSION_END for event in events) else frames

    def cut_off(message: str, code: str) -> bytes:
        return sse([{"error": error_object(message, "server_error", code.lower())}]) + done

    return FeedResponse(unstored_feed(request, agent, turn, encode, runs_of(request).new_feed(cut_off)))


async def _whole(request: Request, agent: str, turn: Turn) -> Response:
    events: list[StreamEvent] = []
    capture, running = runs_of(request).run_unstored(agent, turn, events.extend)
    leaving = asyncio.create_task(disconnected(request.receive))
    try:
        await asyncio.wait([running, leaving], return_when=asyncio.FIRST_COMPLETED)
    finally:
        leaving.cancel()
        capture.stop()
    await asyncio.shield(running)
    converter = OpenAIStreamConverter(entry_agent_name=agent)
    chunks = [chunk for event in _unredacted(events) for chunk in converter.convert(event)]
    if error := chunks[-1].get("error"):
        # The OpenAI SDKs would send the request again, and tools that have run would run twice.
        return json_response({"error": error}, _STATUSES.get(error["code"], 500), {"X-Should-Retry": "false"})
    return json_response(_completion(chunks))


def _unredacted(events: list[StreamEvent]) -> list[StreamEvent]:
    """The events less the text that a guardrail struck, which unlike a stream we have not sent yet."""
    kept, is_struck = [], False
    for event in reversed(events):
        if event.data.get("inline_chat_owner"):
            if event.type == EventType.MESSAGE_END:
                is_struck = False
            elif event.type == EventType.REDACTION and event.data["target"] == "output":
                is_struck = True
            elif is_struck and event.type in (EventType.TOKEN, EventType.REASONING):
                continue
        kept.append(event)
    return kept[::-1]


def _completion(chunks: list[dict[str, Any]]) -> dict[str, Any]:
    pieces: dict[str, list[str]] = defaultdict(list, content=[])
    for chunk in chunks:
        for field, text in chunk["choices"][0]["delta"].items():
            pieces[field].append(text)
    message = {field: "".join(texts) for field, texts in pieces.items()}
    choice = {"index": 0, "message": message, "finish_reason": chunks[-1]["choices"][0]["finish_reason"]}
    return {**chunks[-1], "object": "chat.completion", "choices": [choice]}
