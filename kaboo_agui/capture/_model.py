"""The tap on a model's stream.

Strands makes two events of each delta, and both climb some ten generators. So the tap sends each delta to the run
itself, and gives Strands one merged chunk per block. An agent that someone listens to gets every chunk instead.
"""

from __future__ import annotations

import asyncio
import logging
from collections.abc import AsyncGenerator, AsyncIterable
from functools import partial
from typing import Any

from strands.middleware import InvokeModelContext
from strands.models import Model
from strands.models._provider_name import _model_key

from ..events import EventType
from ._invocation import Invocation
from ._usage import counted

logger = logging.getLogger("kaboo_agui")


def prepare(invocation: Invocation, context: InvokeModelContext) -> InvokeModelContext:
    """The model call with the tap, the browser's tools and the run's context. None of them stays on the agent."""
    scope = invocation.scope
    scope.refuse_if_stopped()
    invocation.reader.start_over()
    # A twin of the same class, as Strands names the provider in its reports by class.
    twin = object.__new__(type(context.model))
    vars(twin).update(vars(context.model), stream=partial(_stream, invocation, context.model))
    return context.replace(
        model=twin,
        tool_specs=context.tool_specs + _frontend_specs(invocation),
        messages=_with_context(context.messages, scope.turn.context if invocation.hears_user else ""),
    )


def _frontend_specs(invocation: Invocation) -> list[Any]:
    scope, specs = invocation.scope, []
    for name, spec in scope.turn.tools.items():
        if invocation.is_frontend_tool(name):
            specs.append(spec)
        elif name not in scope.clashes:
            scope.clashes.add(name)
            logger.warning(
                "The client's tool %r is left out: the agent %r has one of that name.", name, invocation.name
            )
    return specs


def _with_context(messages: list[Any], context: str) -> list[Any]:
    for index in range(len(messages) - 1, -1, -1) if context else ():
        message = messages[index]
        if message["role"] == "user" and (index == 0 or not any("toolResult" in block for block in message["content"])):
            told = {**message, "content": [*message["content"], {"text": context}]}
            return [*messages[:index], told, *messages[index + 1 :]]
    return messages


async def _stream(invocation: Invocation, model: Model, *args: Any, **kwargs: Any) -> AsyncGenerator[Any, None]:
    chunks: AsyncIterable[Any] = model.stream(*args, **kwargs)
    reader, merge = invocation.reader, not invocation.listened
    is_cancelled = (kwargs.get("cancel_signal") or asyncio.Event()).is_set
    held: list[str] = []
    held_type = usage = None
    begun = False
    try:
        async for chunk in chunks:
            type, text = _fragment(chunk) if merge else (None, "")
            if type is not None and type is held_type and not is_cancelled():
                held.append(text)
                block = reader.block
                if block.add(text) if text and block and block.type is type else reader.read_chunk(chunk):
                    await asyncio.sleep(0)
                continue
            if merge and reader.read_chunk(chunk):
                await asyncio.sleep(0)
            if held:
                yield _merged(held_type, "".join(held))
            usage = chunk.get("metadata", {}).get("usage") or usage
            # Strands times the first byte, so that one is never held.
            held_type, held = type, [text] if type and begun and not is_cancelled() else []
            begun = begun or "contentBlockStart" in chunk or "contentBlockDelta" in chunk
            if not held:
                yield chunk
        if held:
            yield _merged(held_type, "".join(held))
    finally:
        if usage:
            entry = counted(usage, *_model_key(model))
            invocation.usage.append(entry)
            invocation.scope.usage.append(entry)
        if close := getattr(chunks, "aclose", None):
            await close()


def _fragment(chunk: dict[str, Any]) -> tuple[str | None, str]:
    """The type and text of a delta that holds nothing else, such as a signature or a call's name."""
    if "contentBlockDelta" in chunk and len(chunk) == 1 and len(delta := chunk["contentBlockDelta"]["delta"]) == 1:
        if "text" in delta:
            return _TOKEN, delta["text"]
        if (inner := delta.get("toolUse")) and len(inner) == 1 and "input" in inner:
            return _TOOL_INPUT, inner["input"]
        if (inner := delta.get("reasoningContent")) and len(inner) == 1 and "text" in inner:
            return _REASONING, inner["text"]
    return None, ""


def _merged(type: str | None, text: str) -> dict[str, Any]:
    delta: dict[str, Any] = {"text": text}
    if type is not _TOKEN:
        delta = {"toolUse": {"input": text}} if type is _TOOL_INPUT else {"reasoningContent": delta}
    return {"contentBlockDelta": {"delta": delta}}


# Looking up an enum's member is slow enough to show, once per token.
_TOKEN, _TOOL_INPUT, _REASONING = EventType.TOKEN, EventType.TOOL_INPUT, EventType.REASONING
