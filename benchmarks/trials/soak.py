"""Many runs through one process, which must not grow."""

from __future__ import annotations

import asyncio
from collections import Counter

from . import client
from .client import Json
from .server import Server
from .trial import Row, Setting

_PEOPLE = 16
_ROUNDS = 10
_NAMES = {"megabytes": "MB", "objects": "Python objects", "tasks": "tasks", "threads": "threads", "files": "open files"}


async def run(setting: Setting) -> Row:
    total, kinds, samples = 200 if setting.is_small else 20_000, Counter[str](), []
    async with Server(setting.sqlite_url, setting.folder) as server:
        for round in range(1, _ROUNDS + 1):
            goal = total * round // _ROUNDS
            await asyncio.gather(*(_person(setting, server.port, kinds, goal) for _ in range(_PEOPLE)))
            samples.append(await _at_rest(server))
    early, middle, last = samples[1], samples[_ROUNDS // 2 - 1], samples[-1]
    # Caches fill, and a pool keeps the threads of its busiest moment.
    allowed = {
        "megabytes": middle["megabytes"] // 10,
        "objects": 500 + total // 10,
        "tasks": 0,
        "threads": _PEOPLE,
        "files": 2,
    }
    for gauge, growth in allowed.items():
        setting.expect(last[gauge] <= middle[gauge] + growth, f"{gauge} grow: {[each[gauge] for each in samples]}")
    levels = "; ".join(f"{name} {early[g]:,}, {middle[g]:,}, {last[g]:,}" for g, name in _NAMES.items())
    return (
        f"{kinds.total():,} runs on one process and SQLite: {kinds['stopped']:,} stopped, {kinds['dropped']:,} dropped "
        f"and rejoined, {kinds['paused']:,} paused, {kinds['resumed']:,} resumed",
        f"After a fifth, half and all of them: {levels}",
    )


async def _at_rest(server: Server) -> Json:
    await asyncio.sleep(0.6)  # Timers of the last runs.
    return await server.gauges(collect=True)


async def _person(setting: Setting, port: int, kinds: Counter[str], goal: int) -> None:
    thread = client.new_id()

    async def stop() -> bool:
        return bool(await client.stop(port, thread))

    async def send(kind: str, body: Json, outcome: str, on_start: client.OnStart | None = None) -> client.Reply:
        kinds[kind] += 1
        reply = await client.run(port, body, on_start=on_start)
        if on_start is client.drop:
            reply = await client.connect(port, thread)
        setting.expect(reply.outcome == outcome, f"a {kind} run ended in {reply.ending}")
        return reply

    while kinds.total() < goal:
        thread = client.new_id() if setting.random.random() < 0.2 else thread
        match setting.random.choice(["stop", "drop", "pay", "say 20", "fan 2", "fill 2000"]):
            case "stop":
                await send("stopped", client.turn(thread, "wait"), "cancelled", stop)
            case "drop":
                await send("dropped", client.turn(thread, "say 10 0.01"), "success", client.drop)
            case "pay":
                paused = await send("paused", client.turn(thread, "pay rent"), "interrupt")
                if paused.outcome == "interrupt" and setting.random.random() < 0.8:
                    await send("resumed", client.approval(thread, paused), "success")
                else:
                    thread = client.new_id()
            case prompt:
                await send("plain", client.turn(thread, prompt), "success")
