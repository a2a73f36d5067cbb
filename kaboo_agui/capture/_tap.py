"""The tap on a model's stream.

Strands makes two events of each delta, and both climb some ten generators. So the tap sends each delta to the run
itself, and gives Strands one merged chunk per block. An agent that someone listens to gets every chunk instead.
"""

from __future__ import annotations

import asyncio
from collections.abc import AsyncGenerator, AsyncIterable, AsyncIterator, Callable
from contextlib import aclosing
from contextvars import copy_context
from time import monotonic
from typing import Any

from strands.models import Model
from strands.models._provider_name import _model_key

from ._chunks import Kind, Merged
from ._invocation import Invocation
from ._outbox import Block
from ._reader import Reader
from ._usage import counted

Chunks = AsyncIterable[Any]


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
    merged, before = Merged(), copy_context()
    context = before.copy()
    task = asyncio.create_task(_read(chunks, reader, is_cancelled, merged), context=context)
    try:
        while merged.ready or not task.done():
            await merged.is_wanted.wait()
            merged.is_wanted.clear()
            while merged.ready:
                yield merged.ready.popleft()
    finally:
        if task.cancel():
            await asyncio.wait([task])
        # What the model sets is there for the hooks after it, as it would be without the task.
        for variable, value in context.items():
            if variable not in before or before[variable] is not value:
                variable.set(value)
    if error := task.result():
        raise error


async def _read(
    source: Chunks, reader: Reader, is_cancelled: Callable[[], bool], merged: Merged
) -> BaseException | None:
    """Returns what the model raised, as SystemExit in a task would end the loop."""
    try:
        try:
            chunks = aiter(source)
            chunk = await anext(chunks, None)
            while chunk is not None and not is_cancelled():
                kind = merged.add(chunk)
                if reader.read_chunk(chunk):
                    await reader.let_write()
                if kind and (block := reader.open_block(kind.outer)):
                    start = len(block.parts)
                    chunk = await _read_block(chunks, block, kind, is_cancelled)
                    merged.texts += block.parts[start:]
                else:
                    chunk = await anext(chunks, None)
            merged.end_block()
            if chunk is not None:
                merged.ready.append(chunk)  # Strands notices a cancellation only when it gets a chunk.
        finally:
            await _close(source)
    except (Exception, SystemExit) as error:
        return error
    finally:
        merged.is_wanted.set()
    return None


async def _read_block(chunks: AsyncIterator[Any], block: Block, kind: Kind, is_cancelled: Callable[[], bool]) -> Any:
    """Returns the first chunk that is not more of the block. This is all that runs for most tokens."""
    (outer, inner), parts = kind, block.parts
    async for chunk in chunks:
        try:
            delta = chunk["contentBlockDelta"]["delta"]
            text = delta[outer][inner] if inner else delta[outer]
        except KeyError:
            return chunk
        if not text or len(delta) > 1 or (inner and len(delta[outer]) > 1):
            return chunk
        parts.append(text)
        if monotonic() >= block.due:
            if is_cancelled():
                parts.pop()
                return chunk
            if block.added():
                await block.let_write()
    return None
