"""A tool call's way: through the gate, to the browser or into its function, and out as a result."""

from __future__ import annotations

import asyncio
import time
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Any, NoReturn

from strands.middleware import ExecuteToolContext, ToolResultEvent

from .._time import iso
from ._failures import masked
from ._frontend import argument_error
from ._history import text_of, tool_result
from ._invocation import Call, Paused
from ._place import Within
from ._records import Ask
from ._sharing import until

NOBODY_TO_ASK = "Declined: this needs a person's approval or answer, and nobody can be asked here."
# An MCP client turns an exception of its own into this text.
_MCP_EXCEPTION = "Tool execution failed: "
_BAD_ARGUMENTS = "Error: Validation failed for input parameters"


def refusal(context: ExecuteToolContext, text: str) -> ToolResultEvent:
    return ToolResultEvent(tool_result(context.tool_use["toolUseId"], text))


async def refuse(context: ExecuteToolContext) -> AsyncGenerator[Any, None]:
    yield refusal(context, NOBODY_TO_ASK)


async def execute(call: Call, context: ExecuteToolContext, next_fn: Any) -> AsyncGenerator[Any, None]:
    invocation = call.invocation
    invocation.scope.refuse_if_stopped()
    call.start()
    if call.refusal is None and call.is_frontend:
        yield await _from_browser(call, context)
        return
    if call.refusal is None:
        context = _through_gate(call, context)
    if call.refusal is not None:
        yield refusal(context, call.refusal)
        return
    claims = invocation.scope.claims
    delegate: Any = getattr(context.tool, "agent", None) if call.delegate else None
    # An agent that calls itself would wait for ever, so that one gets Strands' own error.
    if queued := delegate is not None and not invocation.is_inside(delegate):
        await until(lambda: claims.try_call(delegate))
    call.enter(context.tool)
    invocation.busy_tools += 1
    try:
        async with aclosing(Within(call, next_fn(context))) as events:
            async for event in events:
                # A function may have swallowed Paused, and then its result is built on nothing.
                if not call.paused:
                    yield event
    except (Paused, BaseExceptionGroup):
        if not call.paused:
            raise
    finally:
        invocation.busy_tools -= 1
        if queued:
            claims.end_call(delegate)
    if call.paused:
        _interrupt(call, context)
    call.children, call.earlier = {}, {}


def _through_gate(call: Call, context: ExecuteToolContext) -> ExecuteToolContext:
    """Returns the call as it may run, or sets its refusal, or pauses to ask."""
    scope, tool = call.invocation.scope, context.tool
    ask, call.ask = call.ask, None
    if ask is None:
        if tool is None or not call.shown or not (scope.is_gated(tool.tool_name) or scope.is_gated(call.name)):
            return context
        call.sealed = not call.delegate
        # A delegate that has paused inside was approved on its way in.
        if tool.tool_name in scope.turn.grants or (call.delegate and call.children):
            return _with_input(context, call.input) if call.delegate else context
        if not call.invocation.can_ask:
            call.refusal = NOBODY_TO_ASK
            return context
        ask = _approval(call, tool.tool_name, context.tool_use["input"])
    if "answer" not in ask:
        call.ask, call.sealed = ask, False
        _interrupt(call, context)
    answer = ask["answer"]
    call.refusal, call.sealed = answer.get("refusal"), not call.delegate
    if call.refusal is None:
        call.input = answer["payload"]
        if call.input != ask["reason"]["tool_input"]:
            _tell_of_edit(call, context)
    return _with_input(context, call.input)


def _with_input(context: ExecuteToolContext, arguments: Any) -> ExecuteToolContext:
    return context.replace(tool_use={**context.tool_use, "input": arguments})


def _tell_of_edit(call: Call, context: ExecuteToolContext) -> None:
    """The model should read the call that ran, not the one that it proposed."""
    for block in context.agent.messages[-1]["content"]:
        if "toolUse" in block and block["toolUse"]["toolUseId"] == call.use_id:
            block["toolUse"]["input"] = call.input


def _approval(call: Call, name: str, arguments: Any) -> Ask:
    scope = call.invocation.scope
    expires_at = time.time() + scope.policy.limits.approval_seconds
    reason = {
        "type": "approval",
        "message": f"Allow {name}?",
        "tool_name": name,
        "tool_input": arguments,
        "scopes": ["once", "thread"] if scope.turn.caller is None else ["once", "thread", "always"],
        "subject": {"key": name, "label": scope.label(name) or name},
        "expiresAt": iso(expires_at),
    }
    return Ask(id=scope.new_id("ask"), kind="approval", name=name, reason=reason, call=call.id, expires_at=expires_at)


async def _from_browser(call: Call, context: ExecuteToolContext) -> ToolResultEvent:
    invocation = call.invocation
    if call.ask and (answer := call.ask.get("answer")):
        call.echo, call.refusal = answer.get("echo"), answer.get("refusal")
        if call.refusal is None:
            result: Any = {**answer["payload"], "toolUseId": call.use_id}
            return ToolResultEvent(result)
    if call.refusal is not None or not invocation.can_ask:
        call.refusal = call.refusal or NOBODY_TO_ASK
        return refusal(context, call.refusal)
    if call.ask is None:
        call.input = context.tool_use["input"]
        spec = invocation.scope.turn.tools[call.name]
        if error := await asyncio.to_thread(argument_error, spec, call.input):
            return refusal(context, f"Invalid arguments for {call.name}: {error}")
        call.ask = Ask(id=call.id, kind="frontend", name=call.name, reason=None, call=call.id)
    return _interrupt(call, context)


def _interrupt(call: Call, context: ExecuteToolContext) -> NoReturn:
    """Make Strands pause. The name is fresh, so no earlier answer can stand for this one; ours are in the Ask."""
    context.interrupt(call.invocation.scope.new_id("kaboo"), reason=call.ask and call.ask["reason"])
    raise AssertionError("a fresh interrupt has no response")


def report(call: Call, result: Any, exception: Exception | None = None) -> None:
    """Send a call's result. The model reads an exception's text, and the client must not."""
    invocation = call.invocation
    invocation.results[call.use_id] = result
    text = text_of(result.get("content") or [], name_media=True) if isinstance(result, dict) else str(result)
    text = masked(text, call.masks)
    if call.refusal is not None:
        call.end("cancelled", call.refusal)
    elif not isinstance(result, dict) or result.get("status") != "error":
        call.end("success", text if call.echo is None else call.echo)
    else:
        if exception is None and text.startswith(_MCP_EXCEPTION):
            exception = RuntimeError(text)
        if exception and text.startswith(_BAD_ARGUMENTS):
            text = "The model's arguments were not valid."
        elif exception and call.shown and invocation.find_tool(call.name):
            text = invocation.scope.failure(exception, "tool").message
        call.end("error", text)
