from __future__ import annotations

import inspect
from collections.abc import Sequence
from contextlib import aclosing
from typing import Any

from ..capture import Executor
from ._backlog import EntryStream
from ._callbacks import StreamHandlers
from ._dispatch import Dispatcher


async def ask(
    agent: Executor, prompt: Any, *, handlers: StreamHandlers | None = None, approve: Sequence[str] = ()
) -> Any:
    """Run an Agent, Swarm or Graph, drive `handlers` with its turn, and return Strands' own result.

    Each callback is over before the next begins. If one raises, the run stops and `ask` raises, as it does the
    agent's own exception. Nobody can be asked, so a tool that matches `approve`, or any other pause, is refused.
    """
    stream = EntryStream(agent, prompt, approve=approve)
    dispatcher = Dispatcher(handlers or StreamHandlers())
    async with aclosing(aiter(stream)) as events:
        async for event in events:
            for returned in dispatcher.dispatch(event):
                if inspect.isawaitable(returned):
                    await returned
    assert stream.outcome
    if failure := stream.outcome.failure:
        raise failure.exception or RuntimeError(failure.message)
    return stream.outcome.result
