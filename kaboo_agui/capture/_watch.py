"""One invocation of an Agent, Swarm or Graph, from its start to its result, failure or pause."""

from __future__ import annotations

from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from typing import Any

from strands import Agent
from strands.agent import AgentResult
from strands.multiagent import Swarm
from strands.multiagent.base import MultiAgentResult
from strands.multiagent.graph import Graph

from ..events import EventType
from . import _results as results
from . import _snapshots as snapshots
from ._failures import Failure
from ._handoffs import own_handoffs
from ._invocation import Invocation, Paused
from ._memory import close_session_turn, load_slot, save_slot
from ._pauses import to_asks, to_responses
from ._place import Within
from ._records import Record
from ._sharing import until
from ._usage import total

Stream = Callable[[Any], AsyncGenerator[Any, None]]
"""Strands' own `stream_async`, with all but the prompt filled in."""


async def watch(
    invocation: Invocation, record: Record | None, stream: Stream, prompt: Any, output_model: Any = None
) -> AsyncGenerator[Any, None]:
    """Yields what Strands yields, or only the result if nobody listens."""
    scope, call = invocation.scope, invocation.call
    agents = [agent for _, agent in snapshots.members(invocation.executor)]
    if call:
        call.running.add(invocation)
    try:
        await until(lambda: scope.claims.try_claim(agents))
        try:
            scope.live.add(invocation)
            scope.refuse_if_stopped()
            await scope.providers.adopt(invocation.executor)
            if record and "result" in record:
                yield {"result": _recall(invocation, record, output_model)}
                return
            async with aclosing(_run(invocation, record, stream, prompt)) as events:
                async for event in events:
                    yield event
        finally:
            scope.live.discard(invocation)
            scope.claims.release(agents)
    finally:
        if call:
            call.running.discard(invocation)
    if call and invocation.pause:
        # Its siblings get to finish or pause first: unwinding would cancel or orphan them.
        await until(lambda: not call.running)
        raise Paused


def _recall(invocation: Invocation, record: Record, output_model: Any) -> Any:
    """The result of an agent that had finished before its caller paused."""
    assert invocation.call
    invocation.call.children[invocation.key] = record
    if "error" in record["result"]:
        raise snapshots.load_error(record["result"])
    snapshots.load(invocation.executor, record["saved"], paused=False)
    return snapshots.load_result(invocation.executor, record["result"], output_model)


async def _run(invocation: Invocation, record: Record | None, stream: Stream, prompt: Any) -> AsyncGenerator[Any, None]:
    ended = False
    try:
        prompt = _begin(invocation, record, prompt)
        await close_session_turn(invocation)
        while True:
            interrupted = None
            async with aclosing(Within(invocation, stream(prompt))) as events:
                async for event in events:
                    result = event.get("result")
                    if not isinstance(result, AgentResult | MultiAgentResult) or invocation.busy_tools:
                        if _read(invocation, event):
                            await invocation.reader.let_write()
                        if invocation.listened:
                            yield event
                    elif result.interrupts:
                        interrupted = event
                    else:
                        ended = True
                        _complete(invocation, result)
                        yield event
            if interrupted is None:
                return
            asks = to_asks(invocation, interrupted["result"].interrupts)
            if any(ask is None or "answer" not in ask for ask in asks.values()):
                break
            prompt = to_responses(invocation, asks)
        ended = True
        _pause(invocation, asks)
        if not invocation.call:
            yield interrupted
    except BaseException as error:
        if not ended and isinstance(error, Exception) and not invocation.scope.stopped:
            _journal(invocation, error)
            _end(invocation, "error", invocation.scope.failure(error, "agent"))
        elif not ended:
            _end(invocation, "cancelled")
        raise


def _begin(invocation: Invocation, record: Record | None, prompt: Any) -> Any:
    executor, parent = invocation.executor, invocation.parent
    if not record and not invocation.is_entry:
        _tell_team(invocation, EventType.NODE_START)
        invocation.scope.emit(EventType.STREAM_GROUP_START, invocation.name, dict(invocation.start))
    if isinstance(executor, Agent):
        invocation.emit(EventType.AGENT_START)
        team = parent.executor if parent and invocation.is_node else None
        resets_nodes = isinstance(team, Swarm) or (isinstance(team, Graph) and team.reset_on_revisit)
        tool = call.tool if (call := invocation.call) and call.runs(executor) else None
        if getattr(tool, "_preserve_context", False):
            invocation.slot = invocation.path
        elif resets_nodes or tool:
            invocation.scope.claims.redo_reset(executor)
        if not record and not results.is_resume(prompt):
            snapshots.drop_interrupts(executor)
    else:
        invocation.emit(EventType.MULTIAGENT_START, multiagent_type=results.team_type(executor))
        if isinstance(executor, Swarm):
            own_handoffs(executor)
    prompt = load_slot(invocation, prompt)
    if record is None:
        return prompt
    invocation.resume(record)
    snapshots.load(executor, record["saved"], paused=True)
    return to_responses(invocation, record["interrupts"])


def _read(invocation: Invocation, event: dict[str, Any]) -> bool:
    if event.get("type") == "multiagent_handoff" and not invocation.busy_tools:
        invocation.node_task = event.get("message")
        ids = {key: event[key] for key in ("from_node_ids", "to_node_ids")}
        invocation.emit(EventType.HANDOFF, **ids, message=invocation.node_task)
    # While a tool runs, the events are a delegate's.
    return invocation.listened and not invocation.busy_tools and invocation.reader.read_event(event)


def _journal(invocation: Invocation, result: AgentResult | MultiAgentResult | Exception) -> None:
    """The function that called it may yet pause, and will then ask for the same again."""
    if (call := invocation.call) and not call.delegate and invocation.can_ask:
        record = invocation.record(snapshots.save(invocation.executor, paused=False), {})
        call.children[invocation.key] = {**record, "result": snapshots.save_result(result)}


def _complete(invocation: Invocation, result: AgentResult | MultiAgentResult) -> None:
    executor, invocation.result = invocation.executor, result
    _journal(invocation, result)
    if failure := results.team_failure(invocation, result):
        _end(invocation, "error", failure)
        return
    if isinstance(result, AgentResult) and result.stop_reason == "cancelled" and not invocation.is_entry:
        _end(invocation, "cancelled")
        return
    # Read now: once this invocation is over, another run may take a shared team and reset it.
    type, data = invocation.completion = results.completion(executor, result)
    if not invocation.is_entry:
        invocation.emit(type, **data, usage=total(invocation.usage) if invocation.usage else None)
    _end(invocation, "completed")


def _end(invocation: Invocation, status: str, failure: Failure | None = None) -> None:
    invocation.failure = failure
    save_slot(invocation, status)
    invocation.reader.start_over()
    if invocation.is_entry:
        return
    if failure:
        invocation.emit(EventType.ERROR, text=failure.message, code=failure.code)
        if invocation.call:
            invocation.call.masks[str(failure.exception or "")] = failure.message
        elif invocation.parent and invocation.is_node:
            invocation.parent.failure = failure
    invocation.emit(EventType.STREAM_GROUP_END, status=status)
    if invocation.is_node:
        text = failure.message if failure else invocation.answer
        _tell_team(invocation, EventType.NODE_STOP, status=status, text=text)
    if invocation.call:
        invocation.call.running.discard(invocation)


def _tell_team(node: Invocation, type: str, **data: Any) -> None:
    if node.is_node and (team := node.parent):
        kind = results.team_type(team.executor)
        team.emit(type, node_id=node.key, multiagent_type=kind, node_group=node.tags["stream_group"], **data)


def _pause(invocation: Invocation, asks: Any) -> None:
    for call in invocation.calls.values():
        call.start()
    slot = invocation.slot
    save_slot(invocation, "interrupted")
    saved = snapshots.save(invocation.executor, paused=True)
    if invocation.is_entry:
        saved = snapshots.without_lists(saved)
    record = invocation.pause = invocation.record(saved, asks)
    if slot is not None:
        record["slot"] = slot
    if invocation.call:
        invocation.call.children[invocation.key] = record
        invocation.call.paused = True
    elif invocation.parent:
        invocation.parent.nodes[invocation.key] = record
