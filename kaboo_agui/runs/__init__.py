"""A thread's life: admit a request, run it, fan out, pause, stop and replay."""

from ._feed import Feed
from ._frames import read_frames, store_failure
from ._messages import to_history, unstored_turn
from ._request import InvalidInput, RunRequest, check_id, read_request
from ._service import Runs
from ._slots import Overloaded, ShuttingDown

__all__ = [
    "Feed",
    "InvalidInput",
    "Overloaded",
    "RunRequest",
    "Runs",
    "ShuttingDown",
    "check_id",
    "read_frames",
    "read_request",
    "store_failure",
    "to_history",
    "unstored_turn",
]
