"""Each case prepares for a size, and returns the step to measure."""

from __future__ import annotations

import asyncio
import base64
import json
import os
import sqlite3
import subprocess
import sys
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from functools import cache, partial

from websockets.sync.client import connect

from kaboo_agui import ask, stream_events
from kaboo_agui.activity import fold
from kaboo_agui.handlers import StreamHandlers

from ..yardstick.workloads import solo
from .server import Server, new_id

Step = Callable[[], object]
SHORT = {"tokens": 20}


@dataclass
class Case:
    name: str
    unit: str
    sizes: tuple[int, ...]
    prepare: Callable[[Server, int], Step]
    in_server: bool = True
    """Otherwise the CPU is this process's and its children's."""


def tokens(agent: str, route: str = "run") -> Callable[[Server, int], Step]:
    return lambda server, size: partial(server.run, agent, {"tokens": size}, route=route)


def sized(agent: str) -> Callable[[Server, int], Step]:
    return lambda server, size: partial(server.run, agent, {"tokens": 100}, size=size)


def openai(server: Server, size: int) -> Step:
    body = {"model": "solo", "stream": True, "messages": [{"role": "user", "content": json.dumps({"tokens": size})}]}
    return partial(server.request, "/v1/chat/completions", body)


def websocket(server: Server, size: int) -> Step:
    def step() -> None:
        with connect(f"ws://127.0.0.1:{server.port}/agent/solo/ws", max_size=None) as socket:
            socket.send(json.dumps({"prompt": json.dumps({"tokens": size})}))
            while json.loads(socket.recv(timeout=60))["t"] != "complete":
                pass

    return step


_threads: dict[tuple[int, int], str] = {}


def long_thread(server: Server, turns: int) -> str:
    if (server.pid, turns) not in _threads:
        thread = _threads[server.pid, turns] = new_id()
        for _ in range(turns):
            server.run("solo", {"tokens": 100}, thread=thread)
    return _threads[server.pid, turns]


def replay(server: Server, turns: int) -> Step:
    return partial(server.run, "solo", None, thread=long_thread(server, turns), route="connect")


def turn(server: Server, turns: int) -> Step:
    return partial(server.run, "solo", {"tokens": 100}, thread=long_thread(server, turns))


def turn_with_history(server: Server, turns: int) -> Step:
    """A list as long as the transcript, which is what kaboo-react sends."""
    thread, words = long_thread(server, turns), "word " * 100
    earlier = [{"id": new_id(), "role": role, "content": words} for _ in range(turns) for role in ("user", "assistant")]

    def step() -> None:
        new = {"id": new_id(), "role": "user", "content": json.dumps({"tokens": 100})}
        server.run("solo", None, thread=thread, messages=[*earlier, new])

    return step


def attachment(server: Server, size: int) -> Step:
    source = {"type": "data", "mimeType": "application/pdf", "value": base64.b64encode(os.urandom(size)).decode()}
    parts = [{"type": "text", "text": json.dumps(SHORT)}, {"type": "document", "source": source}]
    server.run("solo", parts, thread=(thread := new_id()))
    return partial(server.run, "solo", SHORT, thread=thread)


def state(server: Server, size: int) -> Step:
    step = partial(server.run, "count", "go", thread=new_id(), size=size)
    step()
    return step


def resume(server: Server, turns: int) -> Step:
    def step(thread: str = new_id()) -> None:
        last = json.loads(server.run("pay", "go", thread=thread).rpartition(b"data: ")[2])
        answer = {"interruptId": last["outcome"]["interrupts"][0]["id"], "status": "resolved"}
        server.run("pay", None, thread=thread, resume=[{**answer, "payload": {"status": "approved"}}])

    for _ in range(turns - 1):
        step()
    return step


def thread_list(server: Server, count: int) -> Step:
    """The rows are copies of a real thread's, as running 100,000 turns would take minutes."""
    server.run("printing", SHORT)
    with closing(sqlite3.connect(server.folder / "kaboo-agui.db")) as db, db:
        db.execute(
            "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ?) "
            "INSERT INTO kaboo_threads (caller, agent, thread_id, name, created_at, updated_at, run, run_id, "
            "latest_mark, renewed_at) SELECT caller, agent, hex(randomblob(16)), name, created_at, updated_at - i, "
            "run, run_id, latest_mark, renewed_at "
            "FROM n, (SELECT * FROM kaboo_threads WHERE agent = 'printing' LIMIT 1)",
            [count],
        )
    return partial(server.request, "/threads?agentId=printing")


def in_process(run: Callable[[str], object]) -> Callable[[Server, int], Step]:
    return lambda server, size: lambda: _loop().run_until_complete(run(json.dumps({"tokens": size})))  # type: ignore


_loop = cache(asyncio.new_event_loop)


async def _stream_events(prompt: str) -> None:
    async for _ in stream_events(solo(), prompt):
        pass


async def _ask(prompt: str) -> None:
    await ask(solo(), prompt, handlers=StreamHandlers(on_text_delta=lambda text: None))


async def _strands_alone(prompt: str) -> None:
    await solo().invoke_async(prompt)


def folding(server: Server, cards: int) -> Step:
    frames = server.run("fan", "go", size=cards).split(b"\n\n")
    events = [json.loads(frame[6:]) for frame in frames if frame.startswith(b"data")]
    return lambda: fold(events).asdict()


def command(*arguments: str) -> Callable[[Server, int], Step]:
    return lambda server, size: partial(subprocess.run, [sys.executable, *arguments], check=True, capture_output=True)


TOKENS, TURNS = (20, 2000, 200_000), (20, 200, 2000)
CASES = [
    Case("`/run`", "tokens", TOKENS, tokens("solo")),
    Case("OpenAI route", "tokens", TOKENS, openai),
    Case("NDJSON", "tokens", TOKENS, tokens("solo", "events")),
    Case("WebSocket", "tokens", TOKENS, websocket),
    Case("`stream_events`", "tokens", TOKENS, in_process(_stream_events), in_server=False),
    Case("`ask`", "tokens", TOKENS, in_process(_ask), in_server=False),
    Case("Strands alone, no server", "tokens", TOKENS, in_process(_strands_alone), in_server=False),
    Case("Default callback handler", "tokens", TOKENS, tokens("printing")),
    Case("Hooks", "tokens", TOKENS, tokens("hooked")),
    Case("Reasoning", "tokens", TOKENS, tokens("reasoning")),
    Case("A listener (plain path)", "tokens", TOKENS, tokens("listened")),
    Case("Many tools", "tools", (5, 50), sized("tools")),
    Case("Swarm", "nodes", (2, 20), sized("swarm")),
    Case("Graph", "nodes", (2, 20), sized("graph")),
    Case("Nested delegates", "levels", (1, 5, 15), sized("deep")),
    Case("Delegates at once", "agents", (5, 50), sized("fan")),
    Case("Tool result", "bytes", (100_000, 1_000_000), sized("fetch")),
    Case("A turn after an attachment", "bytes", (1_000_000, 10_000_000), attachment),
    Case("Ten small changes to the state", "bytes", (500_000, 5_000_000), state),
    Case("`/connect`", "turns", TURNS, replay),
    Case("A turn, only the new message", "turns", TURNS, turn),
    Case("A turn, with the whole list", "turns", TURNS, turn_with_history),
    Case("Pause and resume", "turns", (1, 200), resume),
    Case("Thread list (SQLite only)", "threads", (1000, 100_000), thread_list),
    Case("`fold`", "cards", (5, 50), folding, in_server=False),
    Case("`--help`", "", (0,), command("-m", "kaboo_agui", "--help"), in_server=False),
    Case("Start-up: importing the server", "", (0,), command("-c", "import kaboo_agui.server"), in_server=False),
    Case("Start-up: importing Strands alone", "", (0,), command("-c", "import strands"), in_server=False),
]
