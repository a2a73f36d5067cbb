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

from ._invocation import Invocation
from ._reader import Reader
from ._usage import counted

logger = logging.getLogger("kaboo_agui")


def prepare(invocation: Invocation, context: InvokeModelContext) -> InvokeModelContext:
    """The model call with the tap, the browser's tools and the run's context. None of them stays on the agent."""
    scope = invocation.scope
    scope.refuse_if_stopped()
    invocation.reader.start_over()
    twin: Any = object.__new__(_twin_class(type(context.model)))
    vars(twin).update(vars(context.model), stream=partial(_stream, invocation, context.model))
    return context.replace(
        model=twin,
        tool_specs=context.tool_specs + _frontend_specs(invocation),
        messages=_with_context(context.messages, scope.turn.context if invocation.hears_user else ""),
    )


def _twin_class(kind: type) -> type:
    """Strands names the provider in its reports by class. A twin must not close what the model still uses."""
    return type(kind.__name__, (kind,), {"__del__": lambda self: None}) if hasattr(kind, "__del__") else kind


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
    cancelled = kwargs.get("cancel_signal") or asyncio.Event()
    tapped = (
        _plain(chunks, invocation.reader) if invocation.listened else _merging(chunks, invocation.reader, cancelled)
    )
    usage = None
    try:
        async for chunk in tapped:
            if "metadata" in chunk:
                usage = chunk["metadata"].get("usage") or usage
            yield chunk
    finally:
        if usage:
            entry = counted(usage, *_model_key(model))
            invocation.usage.append(entry)
            invocation.scope.usage.append(entry)
        await tapped.aclose()
        if close := getattr(chunks, "aclose", None):
            await close()


async def _plain(chunks: AsyncIterable[Any], reader: Reader) -> AsyncGenerator[Any, None]:
    async for chunk in chunks:
        if "contentBlockDelta" in chunk and (text := chunk["contentBlockDelta"]["delta"].get("text")):
            reader.unfiltered.append(text)
        yield chunk


async def _merging(chunks: AsyncIterable[Any], reader: Reader, cancelled: Any) -> AsyncGenerator[Any, None]:
    """This loop runs once per token, so its first half makes as few calls as it can."""
    is_cancelled = cancelled.is_set
    held: list[str] = []
    outer = inner = ""
    add = None
    begun = False
    async for chunk in chunks:
        if add and (body := chunk.get("contentBlockDelta")) and not is_cancelled():
            delta = body["delta"]
            if len(delta) == 1 and (text := delta.get(outer)):
                if inner:
                    text = text.get(inner) if len(text) == 1 else None
                if text:
                    held.append(text)
                    if add(text):
                        await asyncio.sleep(0)
                    continue
        if reader.read_chunk(chunk):
            await asyncio.sleep(0)
        if held:
            yield _chunk(outer, inner, "".join(held))
            held = []
        outer, inner, text = _fragment(chunk)
        add = reader.continuation(outer) if text else None
        # Strands times the first byte, and notices a cancellation only when it gets a chunk.
        if text and begun and not is_cancelled():
            held.append(text)
        else:
            begun = begun or "contentBlockStart" in chunk or "contentBlockDelta" in chunk
            yield chunk
    if held:
        yield _chunk(outer, inner, "".join(held))


def _chunk(outer: str, inner: str, text: str) -> dict[str, Any]:
    return {"contentBlockDelta": {"delta": {outer: {inner: text} if inner else text}}}


def _fragment(chunk: dict[str, Any]) -> tuple[str, str, str]:
    """The keys and text of a delta that holds nothing else, such as a signature or a call's name."""
    match chunk.get("contentBlockDelta", {}).get("delta"):
        case {"text": str(text), **rest} if not rest:
            return "text", "", text
        case {"toolUse": {"input": str(text), **more}, **rest} if not rest and not more:
            return "toolUse", "input", text
        case {"reasoningContent": {"text": str(text), **more}, **rest} if not rest and not more:
            return "reasoningContent", "text", text
    return "", "", ""
