"""Each function prepares a server for a size, and returns the step to measure. A step may return a remark."""

from __future__ import annotations

import base64
import json
import os
import re
import sqlite3
import subprocess
from collections.abc import Callable
from contextlib import closing
from functools import cache, partial

from websockets.sync.client import connect

from kaboo_agui.activity import fold

from .agents import TOKENS
from .chat import Chat, answer, check, frames, message, order, results, texts
from .server import ENVIRONMENT, OURS, STRANDS, Server

Step = Callable[[], object]
Prepare = Callable[[Server, int], Step]


def tokens(plan: str) -> Prepare:
    return lambda server, size: lambda: Chat(server, plan).turn(size)


def reasoning(server: Server, size: int) -> Step:
    return lambda: check([*texts(Chat(server, "reasoning").run(order(size)), "REASONING").values()], [answer(size)])


def library(name: str) -> Prepare:
    return lambda server, size: lambda: check(server.request(f"/call/{name}", order(size)).decode(), answer(size))


def openai(server: Server, size: int) -> Step:
    body = {"model": "solo", "stream": True, "messages": [{"role": "user", "content": order(size)}]}
    request = ("/v1/chat/completions", body) if server.name == OURS else ("/call/openai", order(size))

    def step() -> None:
        choices = [choice for chunk in frames(server.request(*request)) for choice in chunk["choices"]]
        check("".join(choice["delta"].get("content") or "" for choice in choices), answer(size))

    return step


def ndjson(server: Server, size: int) -> Step:
    def step() -> None:
        if server.name == OURS:
            reply = Chat(server, "solo").post("events", messages=[message("user", order(size))])
        else:
            reply = server.request("/call/ndjson", order(size))
        events = map(json.loads, reply.splitlines())
        check("".join(event["data"]["text"] for event in events if event["type"] == "token"), answer(size))

    return step


def websocket(server: Server, size: int) -> Step:
    def step() -> None:
        with connect(f"ws://127.0.0.1:{server.port}/agent/solo/ws", max_size=None, proxy=None) as socket:
            socket.send(json.dumps({"prompt": order(size)}))
            while (last := json.loads(socket.recv()))["t"] != "complete":
                pass
        check(last["data"]["text"], answer(size))

    return step


def tools(server: Server, size: int) -> Step:
    return lambda: Chat(server, f"tools-{size}").turn()


def team(shape: str, leads: int = 0) -> Prepare:
    def step(server: Server, size: int) -> str:
        said = [*texts(Chat(server, f"{shape}-{size}").turn()).values()]
        return "(no cards)" if said.count(answer(TOKENS)) < size + leads else ""

    return lambda server, size: partial(step, server, size)


def tool_result(server: Server, size: int) -> Step:
    return lambda: check(results(Chat(server, f"fetch-{size}").turn()).count("0123456789"), size // 10)


def attachment(server: Server, size: int, *, whole: bool = False) -> Step:
    source = {"type": "data", "mimeType": "application/pdf", "value": base64.b64encode(os.urandom(size)).decode()}
    chat = Chat(server, "reader")
    chat.run([{"type": "text", "text": order(20)}, {"type": "document", "source": source}])
    # The peers' models see only what the request holds.
    return partial(chat.turn, 20, whole=whole or server.name != OURS)


def state(server: Server, size: int, *, whole: bool = False) -> Step:
    rows = [{"id": i, "text": "x" * 80} for i in range(size // 100)]
    chat = Chat(server, "count")

    def step(whole: bool = whole) -> None:
        chat.state = {"canvas": {"rows": rows, "count": 0}}
        deltas = [event["delta"] for event in chat.turn(20, whole=whole) if event["type"] == "STATE_DELTA"]
        check(sum(change["path"] == "/canvas/count" for delta in deltas for change in delta), 10)
        check(chat.state["canvas"], {"rows": rows, "count": 10})

    step(whole=True)
    return step


def lengthen(chat: Chat, step: Step, turns: int) -> None:
    """A peer takes the history from the request, so copies of one turn will do for it, and save minutes."""
    for _ in range(turns if chat.server.name == OURS else min(turns, 1)):
        step()
    if chat.server.name != OURS:
        one = json.dumps(chat.messages)
        chat.messages = [
            m for i in range(turns) for m in json.loads(re.sub('"(id|toolCallId)": "', rf"\g<0>{i}-", one))
        ]


@cache
def long_chat(server: Server, port: int, turns: int) -> Chat:
    """The port is in the key because a restarted server has lost its threads."""
    chat = Chat(server, "solo")
    lengthen(chat, partial(chat.turn, whole=False), turns)
    return chat


def replay(server: Server, turns: int) -> Step:
    chat = long_chat(server, server.port, turns)
    return lambda: check(chat.post("connect").count(answer(TOKENS).encode()) >= turns, True)


def turn(server: Server, turns: int, *, whole: bool = False) -> Step:
    return partial(long_chat(server, server.port, turns).turn, whole=whole)


def resume(server: Server, turns: int) -> Step:
    chat = Chat(server, "pay")
    approval = {"approved": True} if server.name == STRANDS else {"status": "approved"}

    def step() -> None:
        [pause] = chat.run(order(20))[-1]["outcome"]["interrupts"]
        events = chat.run(resume=[{"interruptId": pause["id"], "status": "resolved", "payload": approval}])
        check(("paid" in results(events), [*texts(events).values()]), (True, [answer(20)]))

    lengthen(chat, step, turns - 1)
    return step


def thread_list(server: Server, count: int) -> Step:
    """The rows are copies of a real thread's, as running 100,000 turns would take minutes."""
    Chat(server, "printing").turn()
    with closing(sqlite3.connect(f"{server.folder.name}/kaboo-agui.db")) as db, db:
        db.execute(
            "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ?) "
            "INSERT INTO kaboo_threads (caller, agent, thread_id, name, created_at, updated_at, run, run_id, "
            "latest_mark, renewed_at) SELECT caller, agent, hex(randomblob(16)), name, created_at, updated_at - i, "
            "run, run_id, latest_mark, renewed_at "
            "FROM n, (SELECT * FROM kaboo_threads WHERE agent = 'printing' LIMIT 1)",
            [count],
        )
    return partial(server.request, "/threads?agentId=printing")


def folding(server: Server, cards: int) -> Step:
    events = Chat(server, f"fan-{cards}").turn()
    return lambda: fold(events).asdict()


def python(arguments: dict[str, list[str]]) -> Prepare:
    def step(server: Server) -> None:
        subprocess.run([server.python, *arguments[server.name]], env=ENVIRONMENT, check=True, capture_output=True)

    return lambda server, size: partial(step, server)
