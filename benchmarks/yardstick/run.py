#!/usr/bin/env python3
"""Measure AG-UI servers side by side over loopback HTTP (Linux; standard library only).

    run.py ours=.venv/bin/python kaboo-workflows=PEERS/bin/python [--only chat,team] [--json]

Each NAME=PYTHON names a server of servers.py and the interpreter that has it.
A figure counts only if the answer arrived whole; `cards` is how many
sub-agents' text arrived whole too. `lag_ms` (paced workloads) is a run's 95th
percentile from model to client. The last column is CPU over the first server's.
`provider` goes through Strands' real OpenAI model, so each interpreter needs `openai`.
Use one Python version, 3.12 or later, for all.
The peers': pip install kaboo-workflows ag-ui-strands 'uvicorn[standard]' openai
"""

from __future__ import annotations

import argparse
import http.client
import json
import os
import re
import socket
import subprocess
import tempfile
import time
import uuid
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import median
from typing import Any

HERE = Path(__file__).resolve().parent
STAMP = re.compile(r"@([\d.]+);")

# name: (agents, the model's order, earlier messages, runs, at once)
WORKLOADS: dict[str, tuple[str, dict[str, Any], int, int, int]] = {
    "short": ("solo", {"tokens": 20}, 0, 200, 4),
    "chat": ("solo", {"tokens": 2000}, 0, 24, 4),
    "history": ("solo", {"tokens": 200, "args": 20}, 200, 20, 4),
    "big-args": ("solo", {"tokens": 20, "args": 10000}, 0, 3, 1),
    "team": ("team", {"tokens": 400, "args": 100, "fanout": 4}, 0, 16, 4),
    "live-chat": ("solo", {"tokens": 300, "pace": 0.01}, 0, 40, 40),
    "live-team": ("team", {"tokens": 150, "args": 50, "fanout": 4, "pace": 0.01}, 0, 12, 12),
    "provider": ("solo", {"tokens": 300, "pace": 0.01}, 0, 10, 10),
}


def one_run(port: int, order: dict[str, Any], earlier: int) -> dict[str, float]:
    said = [(("user", "assistant")[i % 2], f"message {i} " * 40) for i in range(earlier)]
    messages = [{"id": uuid.uuid4().hex, "role": r, "content": c} for r, c in [*said, ("user", json.dumps(order))]]
    ids = {"threadId": uuid.uuid4().hex, "runId": uuid.uuid4().hex}
    body = {**ids, "messages": messages, "state": {}, "tools": [], "context": [], "forwardedProps": {}}
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=120)
    headers = {"content-type": "application/json", "accept": "text/event-stream"}
    connection.request("POST", "/invocations", json.dumps(body), headers)
    lines = [(time.monotonic(), line) for line in connection.getresponse()]
    connection.close()
    events = [(at, json.loads(line[5:])) for at, line in lines if line.startswith(b"data:")]
    texts: dict[str | None, str] = defaultdict(str)
    lags = []
    for at, event in events:
        if event["type"] == "TEXT_MESSAGE_CONTENT":
            texts[event.get("subagentRunId")] += STAMP.sub("", event["delta"])
            lags += [at - float(written) for written in STAMP.findall(event["delta"])]
    expected = "".join(f"w{i} " for i in range(order["tokens"]))
    if texts.pop(None, "") != expected or events[-1][1]["type"] != "RUN_FINISHED":
        raise ValueError(f"the answer did not arrive whole; the stream ends {lines[-2:]!r:.300}")
    return {
        "events": len(events),
        "kB": sum(len(line) for _, line in lines) / 1e3,
        "lag_ms": sorted(lags)[len(lags) * 95 // 100] * 1e3 if lags else 0,
        "cards": sum(text == expected for text in texts.values()),
    }


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def peak_megabytes(pid: int) -> float:
    return int(Path(f"/proc/{pid}/status").read_text().partition("VmHWM:")[2].split()[0]) / 1e3


@contextmanager
def listening(python: str, *arguments: str, **settings: str) -> Iterator[tuple[int, int]]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [os.path.abspath(python), str(HERE / arguments[0]), *arguments[1:], str(port)]
    cache = f"{tempfile.gettempdir()}/yardstick-bytecode"
    env = {**os.environ, "AWS_EC2_METADATA_DISABLED": "true", "PYTHONPYCACHEPREFIX": cache, **settings}
    env.pop("PYTHONDONTWRITEBYTECODE", None)
    with (
        tempfile.TemporaryDirectory() as cwd,
        subprocess.Popen(command, cwd=cwd, env=env, stdout=subprocess.DEVNULL) as server,
    ):
        try:
            for _ in range(600):
                with socket.socket() as client:
                    if server.poll() is not None or client.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.1)
            yield server.pid, port
        finally:
            server.kill()


@contextmanager
def serving(name: str, python: str, workload: str) -> Iterator[tuple[int, int]]:
    with ExitStack() as stack:
        settings = {}
        if workload == "provider":
            settings["YARDSTICK_PROVIDER"] = str(stack.enter_context(listening(python, "provider.py"))[1])
        script = "floor.py" if name == "floor" else "servers.py"
        yield stack.enter_context(listening(python, script, name, WORKLOADS[workload][0], **settings))


def measure(name: str, python: str, workload: str, rounds: int) -> dict[str, float]:
    _, order, earlier, runs, at_once = WORKLOADS[workload]
    with serving(name, python, workload) as (pid, port), ThreadPoolExecutor(at_once) as pool:
        one_run(port, {**order, "tokens": 5, "args": 5, "pace": 0}, 0)
        costs = []
        for _ in range(rounds):
            before = cpu_seconds(pid)
            results = list(pool.map(lambda _: one_run(port, order, earlier), range(runs)))
            time.sleep(0.3)  # work put off until after the response counts too
            costs.append((cpu_seconds(pid) - before) / runs * 1e3)
        sizes = {key: median(result[key] for result in results) for key in ("events", "kB", "lag_ms")}
        cards = min(result["cards"] for result in results)
        return {"cpu_ms": median(costs), **sizes, "cards": cards, "peak_MB": peak_megabytes(pid)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("servers", nargs="+", metavar="NAME=PYTHON")
    parser.add_argument("--only", default=",".join(WORKLOADS))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    for workload in options.only.split(","):
        first = None
        for name, python in (server.split("=", 1) for server in options.servers):
            try:
                row = measure(name, python, workload, options.rounds)
            except (OSError, ValueError, http.client.HTTPException) as error:
                failure = {"workload": workload, "server": name, "error": str(error)}
                print(json.dumps(failure) if options.json else f"{workload:10} {name:16} FAILED: {error}", flush=True)
                continue
            first = first or row["cpu_ms"]
            figures = "  ".join(f"{key} {value:7.1f}" for key, value in row.items())
            line = f"{workload:10} {name:16} {figures}  x{row['cpu_ms'] / first:.2f}"
            print(json.dumps({"workload": workload, "server": name, **row}) if options.json else line, flush=True)


if __name__ == "__main__":
    main()
