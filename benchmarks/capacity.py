"""How many paced streams one process holds: python -m benchmarks.capacity OURS_PYTHON PEERS_PYTHON

Each stream is the yardstick's solo agent on a model that writes 50 tokens a second, however busy the server is. Fifty
streams start each second, and all go on to the end. A count holds if every token arrives, and in a window of 3 seconds
in which all are live, the 95th percentile from model to client is within 100 ms.
"""

from __future__ import annotations

import asyncio
import json
import os
import re
import sys
import time
import uuid

from .goals import PEERS
from .yardstick.run import listening

PACE, STARTS_PER_SECOND = 0.02, 50
SETTLE_SECONDS, WINDOW_SECONDS = 2.0, 3.0
MAX_LAG_SECONDS = 0.1
STAMP = re.compile(rb"@([\d.]+);")


class Reader(asyncio.Protocol):
    """Only notes what arrives and when, so that the client is never the bottleneck."""

    def __init__(self) -> None:
        self.arrivals: list[tuple[float, bytes]] = []
        self.closed = asyncio.get_running_loop().create_future()

    def data_received(self, data: bytes) -> None:
        self.arrivals.append((time.monotonic(), data))

    def connection_lost(self, error: Exception | None) -> None:
        self.closed.set_result(None)


async def stream(port: int, delay: float, tokens: int) -> list[tuple[float, bytes]]:
    await asyncio.sleep(delay)
    message = {"id": "u", "role": "user", "content": json.dumps({"tokens": tokens, "pace": PACE})}
    ids = {"threadId": uuid.uuid4().hex, "runId": uuid.uuid4().hex}
    body = json.dumps({**ids, "messages": [message], "state": {}, "tools": [], "context": [], "forwardedProps": {}})
    head = "POST /invocations HTTP/1.1\r\nhost: 127.0.0.1\r\ncontent-type: application/json\r\nconnection: close"
    transport, reader = await asyncio.get_running_loop().create_connection(Reader, "127.0.0.1", port)
    transport.write(f"{head}\r\naccept: text/event-stream\r\ncontent-length: {len(body)}\r\n\r\n{body}".encode())
    await reader.closed
    return reader.arrivals


async def holds(port: int, count: int) -> bool:
    await stream(port, 0, 2)
    opens = count / STARTS_PER_SECOND + SETTLE_SECONDS
    delays = [i / STARTS_PER_SECOND for i in range(count)]
    # They outlast the window, so that their ends fall outside it.
    lengths = [int((opens + WINDOW_SECONDS + 0.5 - delay) / PACE) for delay in delays]
    opens += time.monotonic()
    streams = await asyncio.gather(*(stream(port, *plan) for plan in zip(delays, lengths, strict=True)))
    lags = []
    for tokens, arrivals in zip(lengths, streams, strict=True):
        arrived: dict[float, float] = {}
        for at, data in arrivals:
            for written in STAMP.findall(data):
                arrived.setdefault(float(written), at)  # A final snapshot may repeat the text.
        if len(arrived) != tokens or min(arrived) > opens:
            return False
        lags += [at - written for written, at in arrived.items() if 0 <= written - opens <= WINDOW_SECONDS]
    return sorted(lags)[len(lags) * 95 // 100] <= MAX_LAG_SECONDS


def capacity(name: str, python: str) -> int:
    """Doubles until it fails, then bisects to within a tenth. Each try has a fresh server."""
    good, bad = 0, None
    while bad is None or bad - good > max(good // 10, 5):
        count = (good + bad) // 2 if bad else good * 2 or 100
        with listening(python, "steady.py", name) as (_, port):
            good, bad = (count, bad) if asyncio.run(holds(port, count)) else (good, count)
    return good


def main() -> None:
    ours_python, peers_python = sys.argv[1:]
    os.environ["PYTHONWARNINGS"] = "ignore"
    print("| Server | Streams |\n|---|---|")
    for name, python in [("ours", ours_python), *((peer, peers_python) for peer in PEERS)]:
        print(f"| {name} | {capacity(name, python)} |", flush=True)


if __name__ == "__main__":
    main()
