"""A run's own events, one to a line."""

from __future__ import annotations

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route

from .._json import dumps
from ..converters import RawStreamConverter
from ..events import EventType, StreamEvent
from ..runs import unstored_turn
from ._agui import read_input
from ._body import agent_of, caller_of, runs_of
from ._streams import FeedResponse, unstored_feed

_CONVERTER = RawStreamConverter()


def routes() -> list[BaseRoute]:
    return [Route("/agent/{agent_id}/events", events, methods=["POST"])]


async def events(request: Request) -> Response:
    agent = agent_of(request)
    turn = unstored_turn(await read_input(request), caller_of(request))

    def cut_off(text: str, code: str) -> bytes:
        data = {"inline_chat_owner": True, "text": text, "code": code}
        return _lines([StreamEvent(EventType.ERROR, agent, data=data)])

    feed = runs_of(request).new_feed(cut_off)
    # A space before the next line is still JSON. An empty line would break a reader that parses each one.
    return FeedResponse(unstored_feed(request, agent, turn, _lines, feed), _CONVERTER.content_type(), heartbeat=b" ")


def _lines(events: list[StreamEvent]) -> bytes:
    return b"".join([dumps(chunk) + b"\n" for event in events for chunk in _CONVERTER.convert(event)])
