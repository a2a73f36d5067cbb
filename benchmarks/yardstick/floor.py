"""An estimate of the least that a stored, streamed run costs on this stack: floor.py floor solo|team PORT.

It is no bridge. It has no checks, events, threads or timers, sends no tool calls, and blocks its loop freely. What is
left is the agents on one merged chunk per block, two synced commits, and a write when a token finds one waiting that
is 10 ms old. It leaves Strands' copies of the history as they are, so a server can come in below it.
"""

from __future__ import annotations

import json
import logging
import sqlite3
import sys
import time
from collections import defaultdict
from collections.abc import AsyncIterator
from contextvars import ContextVar
from typing import Any

import uvicorn
import workloads

HOLD_SECONDS = 0.01

output: ContextVar[Output] = ContextVar("output")


class Output:
    def __init__(self, send: Any) -> None:
        self.send = send
        self.waiting: dict[int | None, list[str]] = defaultdict(list)
        self.due = 0.0

    async def write(self, *last: dict[str, str]) -> None:
        events = [
            {"type": "TEXT_MESSAGE_CONTENT", "subagentRunId": card, "delta": "".join(texts)}
            for card, texts in self.waiting.items()
        ]
        self.waiting.clear()
        body = "".join(f"data: {json.dumps(event)}\n\n" for event in [*events, *last]).encode()
        await self.send({"type": "http.response.body", "body": body, "more_body": not last})


class Merging(workloads.Chosen):
    async def stream(self, messages: Any, *args: Any, **kwargs: Any) -> AsyncIterator[Any]:
        out, texts, arguments = output.get(), [], []
        card = id(self) if workloads._order(messages).get("fanout") == 0 else None
        async for chunk in super().stream(messages, *args, **kwargs):
            if "contentBlockDelta" not in chunk:
                if texts or arguments:
                    delta = {"text": "".join(texts)} if texts else {"toolUse": {"input": "".join(arguments)}}
                    yield {"contentBlockDelta": {"delta": delta}}
                    texts, arguments = [], []
                yield chunk
            elif "text" not in (delta := chunk["contentBlockDelta"]["delta"]):
                arguments.append(delta["toolUse"]["input"])
            else:
                if not out.waiting:
                    out.due = time.monotonic() + HOLD_SECONDS
                texts.append(delta["text"])
                out.waiting[card].append(delta["text"])
                if time.monotonic() >= out.due:
                    await out.write()


def floor(shape: str) -> Any:
    db = sqlite3.connect("floor.db", isolation_level=None)
    db.executescript("PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; CREATE TABLE log (body)")

    async def app(scope: Any, receive: Any, send: Any) -> None:
        parts = [await receive()]
        while parts[-1]["more_body"]:
            parts.append(await receive())
        db.execute("INSERT INTO log VALUES (?)", [body := b"".join(part["body"] for part in parts)])
        await send({"type": "http.response.start", "status": 200})
        output.set(out := Output(send))
        history = [{"role": m["role"], "content": [{"text": m["content"]}]} for m in json.loads(body)["messages"]]
        agent = getattr(workloads, shape)()
        agent.messages = history[:-1]
        db.execute("INSERT INTO log VALUES (?)", [str(await agent.invoke_async(history[-1:]))])
        await out.write({"type": "RUN_FINISHED"})

    return app


if __name__ == "__main__":
    shape, port = sys.argv[2:]
    logging.disable()
    workloads.Chosen = Merging
    uvicorn.run(floor(shape), host="127.0.0.1", port=int(port), log_level="error", lifespan="off")
