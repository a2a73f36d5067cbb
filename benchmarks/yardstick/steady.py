"""A server of servers.py whose model keeps to its schedule: steady.py NAME PORT.

A real provider does not slow down for a busy server. Its tokens wait in the socket, and that wait is part of the lag.
The yardstick's model sleeps anew for each token, so on a full server it slows down and hides the delay.
"""

from __future__ import annotations

import asyncio
import logging
import sys
import time
from collections.abc import AsyncIterator
from typing import Any

import servers
import uvicorn
import workloads


class SteadyModel(workloads.ScriptedModel):
    async def stream(self, messages: Any, *args: Any, **kwargs: Any) -> AsyncIterator[Any]:
        order, start = workloads._order(messages), time.monotonic()
        yield {"messageStart": {"role": "assistant"}}
        yield {"contentBlockStart": {"start": {}}}
        for i in range(order["tokens"]):
            written = start + (i + 1) * order["pace"]
            if (wait := written - time.monotonic()) > 0:
                await asyncio.sleep(wait)
            yield {"contentBlockDelta": {"delta": {"text": f"w{i} @{written:.4f};"}}}
        yield {"contentBlockStop": {}}
        yield {"messageStop": {"stopReason": "end_turn"}}


if __name__ == "__main__":
    name, port = sys.argv[1:]
    logging.disable()
    workloads.Chosen = SteadyModel
    app = getattr(servers, name.replace("-", "_"))("solo")
    uvicorn.run(app, host="127.0.0.1", port=int(port), log_level="error")
