"""The yardstick's model, with what the wide cases add. The peers load it too, so it imports only Strands."""

from __future__ import annotations

import json
import uuid
from collections.abc import AsyncIterator
from typing import Any

from ..yardstick.workloads import ScriptedModel


class WideModel(ScriptedModel):
    """Makes its `calls`, if any, and then answers.

    `tokens` stands in for the user's order, which a team's members do not get as it was sent. With `thinks` the answer
    is reasoning. With `reads` the model fails unless the conversation holds a file.
    """

    def stream(self, messages: Any, *args: Any, **kwargs: Any) -> AsyncIterator[Any]:
        if self.config.get("reads") and not any("document" in block for m in messages for block in m["content"]):
            raise ValueError("the file did not reach the model")
        if self.config.get("calls") and not any("toolResult" in block for block in messages[-1]["content"]):
            return _calling(self.config["calls"])
        if tokens := self.config.get("tokens"):
            messages = [{"role": "user", "content": [{"text": json.dumps({"tokens": tokens})}]}]
        chunks = super().stream(messages)
        return _thinking(chunks) if self.config.get("thinks") else chunks


async def _calling(calls: dict[str, Any]) -> AsyncIterator[Any]:
    yield {"messageStart": {"role": "assistant"}}
    for name, arguments in calls.items():
        yield {"contentBlockStart": {"start": {"toolUse": {"name": name, "toolUseId": uuid.uuid4().hex}}}}
        yield {"contentBlockDelta": {"delta": {"toolUse": {"input": json.dumps(arguments)}}}}
        yield {"contentBlockStop": {}}
    yield {"messageStop": {"stopReason": "tool_use"}}
    yield {
        "metadata": {"usage": {"inputTokens": 10, "outputTokens": 5, "totalTokens": 15}, "metrics": {"latencyMs": 1}}
    }


async def _thinking(chunks: AsyncIterator[Any]) -> AsyncIterator[Any]:
    async for chunk in chunks:
        delta = chunk.get("contentBlockDelta", {}).get("delta")
        yield {"contentBlockDelta": {"delta": {"reasoningContent": delta}}} if delta else chunk
