"""Runs a tree of Strands agents as a stream of events. The only package that touches Strands' internals."""

from ._capture import Capture
from ._closing import close_lost_run, spend_answers
from ._factories import suggester
from ._failures import Failure, describe
from ._history import text_of
from ._records import Answer, Ask, open_asks
from ._stream import EventStream, stream_events
from ._turn import Executor, Factory, Memory, Message, Outcome, Policy, Turn, listed

__all__ = [
    "Answer",
    "Ask",
    "Capture",
    "EventStream",
    "Executor",
    "Factory",
    "Failure",
    "Memory",
    "Message",
    "Outcome",
    "Policy",
    "Turn",
    "close_lost_run",
    "describe",
    "listed",
    "open_asks",
    "spend_answers",
    "stream_events",
    "suggester",
    "text_of",
]
