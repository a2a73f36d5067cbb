"""A Strands model that says what its script says."""

from __future__ import annotations

import asyncio
import inspect
import json
import re
import uuid
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

from strands.models import Model
from strands.types.content import ContentBlockStart, Messages
from strands.types.event_loop import Usage
from strands.types.streaming import ContentBlockDelta, StreamEvent
from strands.types.tools import ToolSpec

FRAGMENT_LENGTH = 12
CHARACTERS_PER_TOKEN = 4
_WORD = re.compile(r"\S+\s*|\s+")


@dataclass(frozen=True)
class Call:
    """A tool call in a reply. Make one with `call`."""

    name: str
    arguments: str
    id: str | None = None

    def with_id(self, id: str) -> Call:
        """The same call under a fixed id, in place of a new one each time."""
        return replace(self, id=id)

    def with_raw(self, arguments: str) -> Call:
        """The same call with this text as its arguments. It need not be JSON."""
        return replace(self, arguments=arguments)


@dataclass(frozen=True)
class Thought:
    """Reasoning in a reply. Make one with `think`."""

    text: str
    signature: str | None = None


Part: TypeAlias = str | Call | Thought
Step: TypeAlias = "Part | BaseException | Sequence[Step] | Callable[[Messages], Step | Awaitable[Step]] | None"


def call(tool: str, /, **arguments: Any) -> Call:
    """Call a tool. An `as_tool()` agent takes its task as `input`."""
    return Call(tool, json.dumps(arguments))


def think(text: str, *, signature: str | None = None) -> Thought:
    """Reason aloud, with the signature that a provider would want back."""
    return Thought(text, signature)


@dataclass
class ModelRequest:
    """What the model was sent in one call, and the usage that it reported for it."""

    messages: Messages
    tools: list[ToolSpec]
    system_prompt: str | None
    tool_choice: Any = None
    usage: Usage = field(default_factory=lambda: Usage(inputTokens=0, outputTokens=0, totalTokens=0))

    @property
    def tool_names(self) -> list[str]:
        return [tool["name"] for tool in self.tools]


class ScriptedModel(Model):
    """Answers each turn with its steps in order, one step for each reply.

    A step is text, a `call`, a `think`, an exception to raise, a list of these, or a function (sync or async) from
    the messages to a step. `pace` is the seconds between chunks.

    The model keeps no position. It counts the replies since the user last spoke, so a new instance, in this process
    or another, goes on where a paused one left off.
    """

    def __init__(self, *steps: Step, pace: float = 0) -> None:
        self.steps = steps
        self.pace = pace
        self.requests: list[ModelRequest] = []
        self.config: dict[str, Any] = {"model_id": "scripted"}

    def get_config(self) -> dict[str, Any]:
        return self.config

    def update_config(self, **model_config: Any) -> None:
        self.config.update(model_config)

    def structured_output(self, *args: Any, **kwargs: Any) -> AsyncGenerator[dict[str, Any], None]:
        raise NotImplementedError("Pass structured_output_model= to the agent, and script call('ClassName', ...)")

    async def stream(
        self,
        messages: Messages,
        tool_specs: list[ToolSpec] | None = None,
        system_prompt: str | None = None,
        **kwargs: Any,
    ) -> AsyncIterator[StreamEvent]:
        request = ModelRequest(list(messages), list(tool_specs or ()), system_prompt, kwargs.get("tool_choice"))
        self.requests.append(request)
        step = self._next_step(messages)
        written, called = 0, False
        yield {"messageStart": {"role": "assistant"}}
        async for part in _parts(step, messages):
            start, deltas = _block(part)
            yield {"contentBlockStart": {"start": start}}
            for delta in deltas:
                await asyncio.sleep(self.pace)
                yield {"contentBlockDelta": {"delta": delta}}
            yield {"contentBlockStop": {}}
            written += len(deltas)
            called |= isinstance(part, Call)
        yield {"messageStop": {"stopReason": "tool_use" if called else "end_turn"}}
        read = sum(1 + len(block.get("text", "")) // CHARACTERS_PER_TOKEN for m in messages for block in m["content"])
        request.usage = Usage(inputTokens=read, outputTokens=written, totalTokens=read + written)
        yield {"metadata": {"usage": request.usage.copy(), "metrics": {"latencyMs": 0}}}

    def _next_step(self, messages: Messages) -> Step:
        replies = 0
        for message in reversed(messages):
            if message["role"] == "assistant":
                replies += 1
            elif not any("toolResult" in block for block in message["content"]):
                break
        if replies >= len(self.steps):
            raise IndexError(f"The script has {len(self.steps)} steps, but this turn needs step {replies + 1}")
        return self.steps[replies]


async def _parts(step: Step, messages: Messages) -> AsyncIterator[Part]:
    """Resolve a step lazily, so that an exception or a waiting function takes effect in mid-reply."""
    if isinstance(step, Part):
        yield step
    elif isinstance(step, BaseException):
        raise step
    elif isinstance(step, Sequence):
        for item in step:
            async for part in _parts(item, messages):
                yield part
    elif callable(step):
        chosen = step(messages)
        async for part in _parts(await chosen if inspect.isawaitable(chosen) else chosen, messages):
            yield part
    elif step is not None:
        raise TypeError(f"A step is text, call(), think(), an exception, a list or a function, got {step!r}")


def _block(part: Part) -> tuple[ContentBlockStart, list[ContentBlockDelta]]:
    if isinstance(part, str):
        return {}, [{"text": word} for word in _WORD.findall(part)]
    if isinstance(part, Thought):
        deltas: list[ContentBlockDelta] = [{"reasoningContent": {"text": word}} for word in _WORD.findall(part.text)]
        if part.signature:
            deltas.append({"reasoningContent": {"signature": part.signature}})
        return {}, deltas
    fragments = (part.arguments[at : at + FRAGMENT_LENGTH] for at in range(0, len(part.arguments), FRAGMENT_LENGTH))
    start: ContentBlockStart = {"toolUse": {"name": part.name, "toolUseId": part.id or f"call_{uuid.uuid4().hex}"}}
    return start, [{"toolUse": {"input": fragment}} for fragment in fragments]
