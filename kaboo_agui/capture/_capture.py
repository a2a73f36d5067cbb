"""One run of a tree of agents, as one ordered stream of events."""

from __future__ import annotations

import asyncio
from contextlib import aclosing, suppress
from dataclasses import dataclass
from typing import Any

from opentelemetry import context as otel
from opentelemetry import trace
from strands import Agent

from ..context import RUN_KEY, RunContext
from ..events import EventType, StreamEvent
from ..state import State
from . import _history as history
from . import _pauses as pauses
from ._closing import close_pause
from ._factories import build
from ._failures import Failure
from ._invocation import Invocation
from ._memory import next_prompt, save_slot
from ._outbox import Deliver, Outbox
from ._patch import install
from ._place import PLACE_KEY
from ._placement import name_of, task_of
from ._pool import widen_thread_pool
from ._records import Record
from ._scope import Scope
from ._turn import ENTRY, UNHEARD, Executor, Factory, Outcome, Policy, Turn
from ._usage import by_model, total

# A tool can swallow its cancellation. The run ends without it after this long.
_STOP_GRACE_SECONDS = 0.5
_SECOND_CANCEL_SECONDS = 0.05
_tracer = trace.get_tracer("kaboo_agui")


@dataclass
class _Voice:
    """Speaks for the run as a whole. Tools hold on to it, so it must not lead back to the agents."""

    outbox: Outbox
    name: str
    tags: dict[str, Any]

    def send(self, type: str, **data: Any) -> None:
        self.outbox.put(StreamEvent(type, self.name, data={**self.tags, **data}))

    def send_delta(self, delta: Any) -> None:
        self.send(EventType.STATE_DELTA, delta=delta)

    def send_custom(self, name: str, value: Any) -> None:
        self.send(EventType.CUSTOM, name=name, value=value)


class Capture:
    """Runs `turn` and hands its events to `deliver`, in batches, on the event loop that made it.

    If the turn has state, `deliver` must be done with the snapshot when it returns.
    """

    def __init__(self, factory: Factory, turn: Turn, policy: Policy, deliver: Deliver, name: str) -> None:
        install()
        self._factory = factory
        self._scope = scope = Scope(turn, policy, deliver)
        self._voice = _Voice(scope.outbox, name, {"stream_group": scope.new_id("group"), "inline_chat_owner": True})
        self.state = State(turn.state, policy.limits, self._voice.send_delta, turn.state_size)
        self.flush = scope.outbox.flush
        self._entry: Invocation | None = None
        self._task: asyncio.Task[Outcome] | None = None
        self._over: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._stop_cause: Failure | None = None

    async def run(self) -> Outcome:
        """Ends with SESSION_END and an Outcome, whatever fails."""
        scope, turn = self._scope, self._scope.turn
        widen_thread_pool()
        attributes = {"gen_ai.conversation.id": turn.thread_id, "kaboo_agui.run_id": turn.run_id}
        span = _tracer.start_span(f"kaboo_agui.run {self._voice.name}", attributes=attributes)
        if trace_id := span.get_span_context().trace_id:
            scope.trace_id = trace.format_trace_id(trace_id)
        seconds = scope.policy.limits.run_seconds
        too_long = Failure(f"The run passed the limit of {seconds:g} seconds (Limits.run_seconds)", "RUN_TIMEOUT")
        deadline = asyncio.get_running_loop().call_later(seconds, self.stop, too_long)
        try:
            self._begin()
            self._task = asyncio.create_task(self._drive(span))
            self._task.add_done_callback(self._set_over)
            await self._over
            outcome = self._finish(self._task)
            span.set_attribute("kaboo_agui.outcome", outcome.status)
            if outcome.failure:
                span.set_status(trace.StatusCode.ERROR, outcome.failure.code)
            return outcome
        except asyncio.CancelledError:
            self.stop()
            raise
        finally:
            deadline.cancel()
            scope.can_ask = False
            scope.outbox.close()
            scope.providers.close()
            span.end()

    def stop(self, cause: Failure | None = None) -> None:
        """End the run as cancelled, or as failed with `cause`. No model is called afterwards."""
        scope = self._scope
        if scope.stopped or (self._task and self._task.done()):
            return
        self._stop_cause, scope.stopped = cause, True
        self._cancel_agents()
        if self._task:
            self._task.cancel()
            self._task.get_loop().call_later(_STOP_GRACE_SECONDS, self._set_over)

    def _cancel_agents(self) -> None:
        asyncio.get_running_loop().call_later(_SECOND_CANCEL_SECONDS, self._cancel_survivors)
        for invocation in list(self._scope.live):
            if isinstance(invocation.executor, Agent):
                invocation.executor.cancel()
            # Cancelling our task does not reach an agent that a sync tool runs on a loop of its own.
            task, above = invocation.task, invocation.parent and invocation.parent.task
            if task and not invocation.is_entry and (not above or above.get_loop() is not task.get_loop()):
                _cancel(task)

    def _cancel_survivors(self) -> None:
        """On Python 3.11 a Graph can swallow a cancellation. A second one for all would break into clean-up code."""
        for invocation in list(self._scope.live):
            if invocation.task and not invocation.task.cancelling():
                _cancel(invocation.task)

    def _set_over(self, _: object = None) -> None:
        if not self._over.done():
            self._over.set_result(None)

    def _begin(self) -> None:
        scope, turn = self._scope, self._scope.turn
        self._voice.send(EventType.SESSION_START, session_id=turn.thread_id, unique_ids=True)
        # A large state is not copied: it is delivered before any agent can change it.
        self._voice.send(EventType.STATE_SNAPSHOT, snapshot=turn.state or {})
        self.flush()
        if (memory := turn.memory) is None:
            return
        if turn.messages:
            memory.histories[UNHEARD] = memory.histories.get(UNHEARD, []) + turn.messages
        if memory.pause:
            self._voice.tags["stream_group"] = memory.pause["start"]["stream_group"]
            pauses.reopen(scope, memory.pause)
            if not pauses.needs_agents(memory.pause, has_new_message=bool(turn.messages)):
                pauses.end_calls(scope, memory.pause)
                close_pause(memory)

    async def _drive(self, span: trace.Span) -> Outcome:
        scope, turn = self._scope, self._scope.turn
        otel.attach(self._context(span))  # Never detached: the context is this task's own copy.
        scope.refuse_if_stopped()
        pause = turn.memory.pause if turn.memory else None
        has_prompt = turn.memory is None or history.ends_with_user(turn.messages)
        if not pause and not has_prompt:
            return Outcome("completed")
        try:
            executor = await build(self._factory)
        except (Exception, SystemExit) as error:
            return Outcome("error", failure=scope.failure(error, "factory"))
        self._voice.name = name_of(executor)
        if pause:
            # With a new message waiting, the old turn must end without another question.
            scope.can_ask = turn.can_ask and not has_prompt
            outcome = await self._invoke(executor, pause)
            if not has_prompt or outcome.failure:
                return outcome
            scope.can_ask = turn.can_ask
        return await self._invoke(executor, None)

    def _context(self, span: trace.Span) -> otel.Context:
        turn, emit = self._scope.turn, self._voice.send_custom
        run = RunContext(
            turn.thread_id, turn.run_id, turn.caller, turn.forwarded_props, turn.references, self.state, emit
        )
        return otel.Context({**trace.set_span_in_context(span), RUN_KEY: run, PLACE_KEY: self._scope})

    async def _invoke(self, executor: Executor, pause: Record | None) -> Outcome:
        scope, turn = self._scope, self._scope.turn
        start = {**self._voice.tags, "task": task_of(turn.messages or turn.prompt)}
        entry = self._entry = Invocation(scope, executor, self._voice.name, pause["start"] if pause else start)
        entry.slot, scope.starting = ENTRY, (entry, pause)
        try:
            # Called as a user would call it, so that a subclass's own version runs too.
            stream: Any = executor.stream_async("" if pause else next_prompt(turn))
            async with aclosing(stream) as events:
                async for _ in events:
                    pass
        except Exception as error:
            entry.failure = entry.failure or scope.failure(error, "agent")
        if entry.pause:
            return Outcome("interrupted")
        if entry.failure:
            return Outcome("error", failure=entry.failure)
        return Outcome("completed", entry.result)

    def _finish(self, task: asyncio.Task[Outcome]) -> Outcome:
        scope, entry, memory = self._scope, self._entry, self._scope.turn.memory
        if scope.stopped or task.cancelled():
            outcome = Outcome("error" if self._stop_cause else "cancelled", failure=self._stop_cause)
        elif error := task.exception():
            outcome = Outcome("error", failure=scope.failure(error, "agent"))
        else:
            outcome = task.result()
        if entry:
            save_slot(entry, outcome.status)
        if memory:
            memory.pause = entry.pause if entry and entry.pause else memory.pause
            if memory.pause and outcome.status == "interrupted":
                pauses.announce(scope, memory.pause)
            else:
                close_pause(memory)
            history.close_turn(memory.histories.get(UNHEARD, []), {})
        usage = total(scope.usage)
        if outcome.failure:
            scope.stopped = True
            self._cancel_agents()
            self._voice.send(EventType.ERROR, text=outcome.failure.message, code=outcome.failure.code)
        elif entry and entry.completion and outcome.status == "completed":
            type, data = entry.completion
            if type is EventType.MULTIAGENT_COMPLETE:
                self._voice.send(EventType.TOKEN, text=data["text"])
            self._voice.send(type, **data, usage=usage, trace_id=scope.trace_id)
        self._voice.send(
            EventType.SESSION_END,
            session_id=scope.turn.thread_id,
            status=outcome.status,
            usage=usage,
            usage_by_model=by_model(scope.usage),
            trace_id=scope.trace_id,
        )
        outcome.total_tokens = usage["total_tokens"]
        return outcome


def _cancel(task: asyncio.Task[Any]) -> None:
    with suppress(RuntimeError):  # Its loop has just closed.
        task.get_loop().call_soon_threadsafe(task.cancel)
