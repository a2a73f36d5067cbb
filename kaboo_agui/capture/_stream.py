"""A run as an async iterator."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncGenerator, Iterable, Sequence
from contextlib import aclosing
from typing import Any

from ..events import StreamEvent
from ._capture import Capture
from ._patch import current_scope
from ._placement import name_of
from ._turn import Executor, Outcome, Policy, Turn, listed


class EventStream:
    """Iterate it for the events; `outcome` is set after the last. Closing it early stops the run."""

    def __init__(self, agent: Executor, prompt: Any, *, approve: Sequence[str] = (), debug: bool = False) -> None:
        """A run of the user's own object, which keeps its own history."""
        if not isinstance(agent, Executor):
            raise TypeError(f"expected an Agent, Swarm or Graph, not {type(agent).__name__}")

        async def factory() -> Executor:
            return agent

        # Inside a served run, this must not be a way around its approvals.
        outer = current_scope()
        policy = Policy((*listed("approve", approve), *(outer.policy.approve if outer else ())), debug=debug)
        self._batches: asyncio.Queue[list[StreamEvent] | None] = asyncio.Queue()
        self._capture = Capture(factory, Turn(memory=None, prompt=prompt), policy, self._deliver, name_of(agent))
        self.outcome: Outcome | None = None

    def _deliver(self, events: list[StreamEvent]) -> None:
        self._batches.put_nowait(events)

    def _unpack(self, batch: list[StreamEvent]) -> Iterable[StreamEvent]:
        return batch

    async def __aiter__(self) -> AsyncGenerator[StreamEvent, None]:
        task = asyncio.create_task(self._capture.run())
        task.add_done_callback(lambda _: self._batches.put_nowait(None))
        try:
            while batch := await self._batches.get():
                for event in self._unpack(batch):
                    yield event
        finally:
            self._capture.stop()
            self.outcome = await asyncio.shield(task)


async def stream_events(
    agent: Executor, prompt: Any, *, approve: Sequence[str] = (), debug: bool = False
) -> AsyncGenerator[StreamEvent, None]:
    """Run an Agent, Swarm or Graph, and yield what happens in its whole tree.

    A failure is an ERROR event, whose text holds the exception's only with `debug`. Nobody can be asked, so a tool
    that matches `approve`, or any other pause, is refused. Closing the iterator stops the run.
    """
    async with aclosing(EventStream(agent, prompt, approve=approve, debug=debug).__aiter__()) as events:
        async for event in events:
            yield event
