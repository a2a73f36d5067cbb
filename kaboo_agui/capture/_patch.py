"""The points where we enter Strands. Each looks up the run by its place, and does nothing outside one."""

from __future__ import annotations

import functools
import sys
import weakref
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from typing import Any

from strands import Agent
from strands.handlers import PrintingCallbackHandler, null_callback_handler
from strands.hooks import AfterToolCallEvent, BeforeToolCallEvent, MessageAddedEvent
from strands.middleware import ExecuteToolContext, ExecuteToolStage, InvokeModelContext, InvokeModelStage
from strands.multiagent import Swarm
from strands.multiagent.graph import Graph
from strands.telemetry import get_tracer
from strands.tools import ToolProvider

from . import _model, _tools
from ._frontend import stand_in
from ._handoffs import equip_swarm
from ._invocation import Call, Invocation
from ._place import current_place
from ._placement import place
from ._pool import widen_thread_pool
from ._scope import Scope
from ._turn import Executor
from ._watch import watch

_FIRST, _LAST = -1000, 1000
_equipped: weakref.WeakSet[Agent] = weakref.WeakSet()


@functools.cache
def install() -> None:
    get_tracer()  # Turns on the instrumentation that carries the place into other threads.
    for kind in (Agent, Swarm, Graph):
        setattr(kind, "stream_async", _wrap(kind.stream_async))  # noqa: B010
    setattr(Swarm, "_inject_swarm_tools", _wrap_injection(Swarm._inject_swarm_tools))  # noqa: B010
    setattr(ToolProvider, "__new__", staticmethod(_new_provider))  # noqa: B010


def current_scope() -> Scope | None:
    at = current_place()
    at = at.invocation if isinstance(at, Call) else at
    scope: Scope | None = at.scope if isinstance(at, Invocation) else at
    return scope


def _wrap(original: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(original)
    def stream_async(executor: Executor, *args: Any, **kwargs: Any) -> Any:
        at = current_place()
        if at is None:
            return original(executor, *args, **kwargs)
        prompt = args[0] if args else kwargs.pop("prompt" if isinstance(executor, Agent) else "task", None)
        # Whoever calls this from outside Strands means to read the events.
        is_read = not sys._getframe(1).f_globals.get("__name__", "").startswith(("strands.", f"{__package__}."))
        is_read = is_read or "callback_handler" in kwargs

        def stream(prompt: Any) -> Any:
            return original(executor, prompt, *args[1:], **kwargs)

        if isinstance(at, Scope) and at.starting and at.starting[0].executor is executor:
            (entry, pause), at.starting = at.starting, None
            return _watch(entry, pause, stream, prompt, is_read, None)
        return _place_and_watch(at, executor, stream, prompt, is_read, kwargs.get("structured_output_model"))

    return stream_async


async def _place_and_watch(
    at: Any, executor: Executor, stream: Any, prompt: Any, is_read: bool, output_model: Any
) -> AsyncGenerator[Any, None]:
    invocation, record = await place(at, executor, prompt)
    async with aclosing(_watch(invocation, record, stream, prompt, is_read, output_model)) as events:
        async for event in events:
            yield event


def _watch(invocation: Invocation, record: Any, stream: Any, prompt: Any, is_read: bool, output_model: Any) -> Any:
    executor, parent = invocation.executor, invocation.parent
    invocation.listened = is_read or (parent is not None and parent.listened)
    if isinstance(executor, Agent):
        invocation.listened = invocation.listened or _has_listener(executor)
        _equip(executor)
    return watch(invocation, record, stream, prompt, output_model)


def _has_listener(agent: Agent) -> bool:
    """Whether the user's code would see the merging. Strands' default handler only prints."""
    handler = agent.callback_handler
    if handler is not null_callback_handler and type(handler) is not PrintingCallbackHandler:
        return True
    has_delegates = any(tool.tool_type == "agent" for tool in agent.tool_registry.registry.values())
    return any(
        tagged.phase != "input" and not _is_built_in(tagged.handler, tagged.phase)
        for stage, handlers in agent._middleware_registry._handlers.items()
        if has_delegates or stage is not ExecuteToolStage
        for tagged in handlers
    )


def _is_built_in(handler: Any, phase: str) -> bool:
    module = getattr(handler, "__module__", None) or ""
    return phase == "wrap" and module in (__name__, "strands.agent._agent_delegation")


def _equip(agent: Agent) -> None:
    """Middleware and hooks cannot be removed, so each is added once. Added last, middleware runs innermost."""
    if agent not in _equipped:
        _equipped.add(agent)
        agent.add_middleware(InvokeModelStage, _on_model)
        agent.add_middleware(ExecuteToolStage, _on_tool)
        agent.add_hook(_on_message, MessageAddedEvent, order=_FIRST)
        agent.add_hook(_before_tool, BeforeToolCallEvent, order=_FIRST)
        agent.add_hook(_after_tool, AfterToolCallEvent, order=_LAST)


def _invocation_of(agent: object) -> Invocation | None:
    at = current_place()
    return at if isinstance(at, Invocation) and at.executor is agent else None


def _call_of(agent: object, tool_use: Any) -> Call | None:
    invocation = _invocation_of(agent)
    return invocation.calls.get(tool_use.get("toolUseId")) if invocation else None


def _on_model(context: InvokeModelContext, next_fn: Any) -> Any:
    invocation = _invocation_of(context.agent)
    return next_fn(_model.prepare(invocation, context) if invocation else context)


def _on_tool(context: ExecuteToolContext, next_fn: Any) -> Any:
    if call := _call_of(context.agent, context.tool_use):
        return _tools.execute(call, context, next_fn)
    # A direct or background call cannot pause, and must not be a way around the gate.
    scope, name = current_scope(), context.tool_use["name"]
    if scope and scope.is_gated(name) and name not in scope.turn.grants:
        return _tools.refuse(context)
    return next_fn(context)


def _on_message(event: MessageAddedEvent) -> None:
    if (invocation := _invocation_of(event.agent)) is None:
        return
    invocation.has_messages = True
    if event.message["role"] == "assistant":
        invocation.reader.take_message(event.message)
        if len(invocation.calls) > 4:
            widen_thread_pool()
        return
    # Calls that Strands or a hook ended for the whole batch reach no tool hook.
    for block in event.message["content"]:
        if "toolResult" in block and (call := invocation.calls.get(block["toolResult"]["toolUseId"])):
            _tools.report(call, block["toolResult"])


def _before_tool(event: BeforeToolCallEvent) -> None:
    if event.selected_tool is None and (call := _call_of(event.agent, event.tool_use)) and call.is_frontend:
        event.selected_tool = stand_in(call.name)


def _after_tool(event: AfterToolCallEvent) -> None:
    if not event.retry and (call := _call_of(event.agent, event.tool_use)):
        _tools.report(call, event.result, event.exception)


def _wrap_injection(original: Callable[[Swarm], None]) -> Callable[[Swarm], None]:
    return lambda swarm: original(swarm) if current_place() is None else equip_swarm(swarm, original)


def _new_provider(kind: type[ToolProvider], *args: Any, **kwargs: Any) -> ToolProvider:
    provider = object.__new__(kind)
    if scope := current_scope():
        scope.providers.made_in_run.append(provider)
    return provider
