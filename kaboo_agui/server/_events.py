"""A run's own events, one to a line."""

from __future__ import annotations

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route

from .._json import dumps
from ..converters import RawStreamConverter
from ..events import EventType, StreamEvent
from ..runs import Feed, too_slow, unstored_turn
from ._agui import read_input
from ._body import agent_of, caller_of, runs_of
from ._streams import FeedResponse, unstored_feed

_CONVERTER = RawStreamConverter()


def routes() -> list[BaseRoute]:
    return [Route("/agent/{agent_id}/events", events, methods=["POST"])]


async def events(request: Request) -> Response:
    agent, limits = agent_of(request), runs_of(request).policy.limits
    turn = unstored_turn(await read_input(request), caller_of(request))
    slow = too_slow(limits)
    cut_off = {"inline_chat_owner": True, "text": slow.message, "code": slow.code}
    feed = Feed(limits.reader_bytes, _lines([StreamEvent(EventType.ERROR, agent, data=cut_off)]))
    # A space before the next line is still JSON. An empty line would break a reader that parses each one.
    return FeedResponse(unstored_feed(request, agent, turn, _lines, feed), _CONVERTER.content_type(), heartbeat=b" ")


def _lines(events: list[StreamEvent]) -> bytes:
    return b"".join([dumps(chunk) + b"\n" for event in events for chunk in _CONVERTER.convert(event)])
