"""What all the invocations of one run share."""

from __future__ import annotations

import asyncio
import os
from fnmatch import fnmatchcase
from itertools import count
from typing import TYPE_CHECKING, Any

from ..events import StreamEvent
from ._failures import Failure, describe
from ._outbox import Deliver, Outbox
from ._records import Record
from ._sharing import Claims
from ._tool_providers import Providers
from ._turn import Policy, Turn

if TYPE_CHECKING:
    from ._invocation import Invocation


class Scope:
    def __init__(self, turn: Turn, policy: Policy, deliver: Deliver) -> None:
        self.turn = turn
        self.policy = policy
        self.outbox = Outbox(deliver)
        self.claims = Claims(isolate=turn.memory is not None)
        self.providers = Providers()
        self.live: set[Invocation] = set()
        self.usage: list[dict[str, Any]] = []
        self.trace_id: str | None = None
        self.can_ask = turn.can_ask
        self.stopped = False
        self.starting: tuple[Invocation, Record | None] | None = None
        """The entry and what it resumes, until its `stream_async` is called."""
        self.redacted_prompt: str | None = None
        self.loaded_slots: set[str] = set()
        self.clashes: set[str] = set()
        self._failures: list[Failure] = []
        self._prefix = os.urandom(9).hex()
        self._numbers = count(1)

    def new_id(self, kind: str) -> str:
        return f"{kind}-{self._prefix}-{next(self._numbers)}"

    def made(self, id: str) -> bool:
        return self._prefix in id

    def emit(self, type: str, name: str, data: dict[str, Any]) -> None:
        # What agents say as they are torn down is not news: the converter closes what a stop leaves open.
        if not self.stopped:
            self.outbox.hold(StreamEvent(type, name, data=data))

    def refuse_if_stopped(self) -> None:
        if self.stopped:
            raise asyncio.CancelledError("the run was stopped")

    def is_gated(self, tool_name: str) -> bool:
        return any(fnmatchcase(tool_name, pattern) for pattern in self.policy.approve)

    def label(self, tool_name: str) -> str | None:
        labels = self.policy.tool_labels
        return labels.get(tool_name) or next((labels[key] for key in labels if fnmatchcase(tool_name, key)), None)

    def failure(self, error: BaseException, what: str) -> Failure:
        """An exception that climbs through several agents and tools is logged once, under one id."""
        for failure in self._failures:
            if failure.exception is error or failure.exception is (error.__cause__ or error):
                return failure
        self._failures.append(failure := describe(error, what, debug=self.policy.debug))
        return failure
