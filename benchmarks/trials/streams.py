"""Many runs stream at once on one process."""

from __future__ import annotations

import asyncio
import statistics

from . import client
from .server import Server
from .team import words
from .trial import Row, Setting

_PACE = 0.1
_RAMP_SECONDS_A_RUN = 0.01


async def run(setting: Setting) -> Row:
    count, tokens = (20, 10) if setting.is_small else (1000, 300)

    async def stream(number: int) -> client.Reply:
        await asyncio.sleep(number * _RAMP_SECONDS_A_RUN)
        return await client.run(server.port, client.turn("thread", f"say {tokens} {_PACE}"), f"caller{number}")

    async with Server(setting.sqlite_url, setting.folder) as server:
        streams, most_runs, most_megabytes = asyncio.gather(*map(stream, range(count))), 0, 0
        while not (await asyncio.wait([streams], timeout=0.5))[0]:
            gauges = await server.gauges()
            most_runs, most_megabytes = max(most_runs, gauges["runs"]), max(most_megabytes, gauges["megabytes"])
    replies = streams.result()
    setting.expect(setting.is_small or most_runs == count, f"only {most_runs} runs were live at once")
    whole = sum(
        setting.expect(reply.text == words(tokens) and reply.outcome == "success", f"stream {number} is not whole")
        and setting.expect_valid(reply.events, f"stream {number}")
        for number, reply in enumerate(replies)
    )
    rates = [tokens / (reply.seconds - reply.first_seconds) for reply in replies]
    waits = [reply.first_seconds * 1000 for reply in replies]
    return (
        f"{count:,} runs of {tokens} tokens on one process and SQLite, each paced at 10 tokens a second",
        f"{whole:,} whole and valid, {most_runs:,} at once. Tokens a second: median {statistics.median(rates):.1f}, "
        f"slowest {min(rates):.1f}. First event: median {statistics.median(waits):,.0f} ms, "
        f"slowest {max(waits):,.0f} ms. Memory {most_megabytes} MB",
    )
