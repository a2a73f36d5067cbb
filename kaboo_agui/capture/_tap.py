"""The tap on a model's stream.

Strands makes two events of each delta, and both climb some ten generators. So the tap sends each delta to the run
itself, and gives Strands one merged chunk per block. An agent that someone listens to gets every chunk instead.
"""

from __future__ import annotations

import asyncio
from collections.abc import AsyncGenerator, AsyncIterable, Callable
from contextlib import aclosing
from contextvars import copy_context
from time import monotonic
from typing import Any

from strands.models import Model
from strands.models._provider_name import _model_key

from ._invocation import Invocation
from ._reader import Reader
from ._usage import counted

Chunks = AsyncIterable[Any]

_INNER_KEYS = {"toolUse": "input", "reasoningContent": "text"}


async def tap(invocation: Invocation, model: Model, *args: Any, **kwargs: Any) -> AsyncGenerator[Any, None]:
    chunks, reader = model.stream(*args, **kwargs), invocation.reader
    cancelled = kwargs.get("cancel_signal") or asyncio.Event()
    tapped = _plain(chunks, reader) if invocation.listened else _merged(chunks, reader, cancelled.is_set)
    usage = None
    try:
        async with aclosing(tapped):
            async for chunk in tapped:
                if "metadata" in chunk:
                    usage = chunk["metadata"].get("usage") or usage
                yield chunk
    finally:
        if usage:
            entry = counted(usage, *_model_key(model))
            invocation.usage.append(entry)
            invocation.scope.usage.append(entry)


async def _close(chunks: Chunks) -> None:
    if isinstance(chunks, AsyncGenerator):
        await chunks.aclose()


async def _plain(chunks: Chunks, reader: Reader) -> AsyncGenerator[Any, None]:
    try:
        async for chunk in chunks:
            if "contentBlockDelta" in chunk and (text := chunk["contentBlockDelta"]["delta"].get("text")):
                reader.unfiltered.append(text)
            yield chunk
    finally:
        await _close(chunks)


async def _merged(chunks: Chunks, reader: Reader, is_cancelled: Callable[[], bool]) -> AsyncGenerator[Any, None]:
    """The model is read in a task of its own. Here, each wait for a token would resume all the generators above."""
    queue: asyncio.Queue[Any] = asyncio.Queue()
    before = copy_context()
    context = before.copy()
    task = asyncio.create_task(_merge(chunks, reader, is_cancelled, queue.put_nowait), context=context)
    task.add_done_callback(queue.put_nowait)
    try:
        while (chunk := await queue.get()) is not task:
            yield chunk
    finally:
        if task.cancel():
            await asyncio.wait([task])
        # What the model sets is there for the hooks after it, as it would be without the task.
        for variable, value in context.items():
            if variable not in before or before[variable] is not value:
                variable.set(value)
    if error := task.result():
        raise error


async def _merge(
    chunks: Chunks, reader: Reader, is_cancelled: Callable[[], bool], give: Callable[[Any], None]
) -> BaseException | None:
    """Returns what the model raised, as SystemExit in a task would end the loop. The first half runs per token."""
    held: list[str] = []
    outer = inner = ""
    block = None
    begun = False
    try:
        async for chunk in chunks:
            if outer and (body := chunk.get("contentBlockDelta")):
                delta = body["delta"]
                text = delta.get(outer) if len(delta) == 1 else None
                if inner and text:
                    text = text.get(inner) if len(text) == 1 else None
                if text:
                    held.append(text)
                    if block:
                        block.parts.append(text)
                        if block.waiting and monotonic() < block.due:
                            continue
                    if not is_cancelled():
                        if block.added() if block else reader.read_chunk(chunk):
                            await asyncio.sleep(0)
                        continue
            if held:
                give(_chunk(outer, inner, "".join(held)))
            if is_cancelled():
                give(chunk)  # Strands notices a cancellation only when it gets a chunk.
                return None
            outer, inner, text = _fragment(chunk)
            was_sent = reader.read_chunk(chunk)
            outer, block = outer if text else "", reader.open_block(outer)
            # Strands times the first byte, so that one is never held.
            held = [text] if text and begun else []
            if not held:
                begun = begun or "contentBlockStart" in chunk or "contentBlockDelta" in chunk
                give(chunk)
            if was_sent:
                await asyncio.sleep(0)
        if held:
            give(_chunk(outer, inner, "".join(held)))
    except (Exception, SystemExit) as error:
        return error
    finally:
        await _close(chunks)
    return None


def _chunk(outer: str, inner: str, text: str) -> dict[str, Any]:
    return {"contentBlockDelta": {"delta": {outer: {inner: text} if inner else text}}}


def _fragment(chunk: dict[str, Any]) -> tuple[str, str, str]:
    """The keys and text of a delta that holds nothing else, such as a signature or a call's name."""
    if "contentBlockDelta" in chunk and len(delta := chunk["contentBlockDelta"]["delta"]) == 1:
        [(outer, value)] = delta.items()
        if outer == "text":
            return outer, "", value
        if (inner := _INNER_KEYS.get(outer)) and value.keys() == {inner}:
            return outer, inner, value[inner]
    return "", "", ""
