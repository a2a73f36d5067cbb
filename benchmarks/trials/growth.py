"""The server's processor time for a turn, as its message, state, history or fan-out grows tenfold."""

from __future__ import annotations

import statistics
from collections.abc import Callable
from itertools import pairwise

from . import client
from .client import Json
from .server import Server
from .trial import Row, Setting

# Timing is noisy, and a cost that grew with the square would be near 100.
_MOST_GROWTH = 13


def _message(thread: str, size: int) -> list[Json]:
    return [client.turn(thread, "x" * size)]


def _state(thread: str, size: int) -> list[Json]:
    return [client.turn(thread, f"fill {size}"), client.turn(thread, "hi")]


def _history(thread: str, turns: int) -> list[Json]:
    roles = ["user", "assistant"] * turns
    earlier = [{"id": str(n), "role": role, "content": f"{n} " + "word " * 100} for n, role in enumerate(roles)]
    first, second = client.turn(thread, "hi"), client.turn(thread, "hi")
    first["messages"][:0] = earlier
    second["messages"][:0] = first["messages"]
    return [first, second]


def _fan_out(thread: str, count: int) -> list[Json]:
    return [client.turn(thread, f"fan {count}")]


_USUAL: dict[str, tuple[Callable[[str, int], list[Json]], int]] = {
    "characters of message": (_message, 10_000),
    "bytes of state": (_state, 20_000),
    "turns of history": (_history, 20),
    "delegates": (_fan_out, 3),
}


async def run(setting: Setting) -> Row:
    scales, repeats, results = (1, 10) if setting.is_small else (1, 10, 100), 1 if setting.is_small else 7, []
    async with Server(setting.sqlite_url, setting.folder) as server:
        for name, (requests, usual) in _USUAL.items():
            await _cost(setting, server, requests("warm-up " + name, usual))
            costs = [
                statistics.median(
                    [await _cost(setting, server, requests(client.new_id(), usual * scale)) for _ in range(repeats)]
                )
                for scale in scales
            ]
            growth = max(larger / smaller for smaller, larger in pairwise(costs))
            setting.expect(setting.is_small or growth <= _MOST_GROWTH, f"ten times the {name}: {growth:.1f} times")
            results.append(f"{usual:,} {name}: {', '.join(f'{cost * 1000:,.0f}' for cost in costs)}")
    return (
        f"Processor time for the turns and a replay, at {', '.join(map(str, scales))} times the usual size",
        f"In ms, from {'; from '.join(results)}",
    )


async def _cost(setting: Setting, server: Server, bodies: list[Json]) -> float:
    before = (await server.gauges())["cpu"]
    replies = [await client.run(server.port, body) for body in bodies]
    replies.append(await client.connect(server.port, bodies[0]["threadId"]))
    after = (await server.gauges())["cpu"]
    for reply in replies:
        setting.expect(reply.outcome == "success", f"a turn ended in {reply.ending}")
    return after - before
