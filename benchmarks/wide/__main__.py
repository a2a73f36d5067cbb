"""Print the table: python -m benchmarks.wide OURS_PYTHON PEERS_PYTHON [WORD ...]"""

from __future__ import annotations

import argparse
import resource
import signal
import time
from collections.abc import Callable
from functools import partial
from statistics import median

from .cases import CASES, Case
from .server import ALL, OURS, Server
from .steps import Step

MIN_STEPS, MAX_STEPS, SECONDS = 3, 15, 0.5
SLOW_SECONDS, LIMIT_SECONDS = 3, 15


class TooSlow(Exception):
    pass


def give_up(*_: object) -> None:
    raise TooSlow


def own_cpu_seconds() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def cost(step: Step, cpu_seconds: Callable[[], float], remarks: set[str]) -> float:
    before = cpu_seconds()
    signal.alarm(LIMIT_SECONDS)
    try:
        if isinstance(remark := step(), str):
            remarks.add(remark)
    finally:
        signal.alarm(0)
    time.sleep(0.003)  # The server may still be tidying up.
    return cpu_seconds() - before


def median_seconds(measure: Callable[[], float], *, may_skip: bool) -> float:
    """The first step only warms up, unless it is too slow to repeat."""
    if (first := measure()) > SLOW_SECONDS and may_skip:
        return first
    costs: list[float] = []
    while len(costs) < MIN_STEPS or (len(costs) < MAX_STEPS and sum(costs) < SECONDS):
        costs.append(measure())
    return median(costs)


def cell(case: Case, server: Server) -> str:
    figures: list[str] = []
    remarks: set[str] = set()
    for size in case.sizes:
        server.start()
        clock = server.cpu_seconds if case.in_server else own_cpu_seconds
        try:
            measure = partial(cost, case.prepare(server, size), clock, remarks)
            # A command's first run may be slow only because it writes the bytecode.
            figures.append(f"{median_seconds(measure, may_skip=case.in_server) * 1000:,.1f}")
        except TooSlow:
            figures.append(f"over {LIMIT_SECONDS} s")
            server.stop()
    return " ".join([" / ".join(figures), *remarks]).strip()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ours_python")
    parser.add_argument("peers_python")
    parser.add_argument("words", nargs="*", default=[""], help="only the cases with one of these in their name")
    options = parser.parse_args()
    signal.signal(signal.SIGALRM, give_up)
    servers = [Server(name, options.ours_python if name == OURS else options.peers_python) for name in ALL]
    print(f"| Case | Sizes | {' | '.join(ALL)} |\n|---|---|---|---|---|")
    try:
        for case in (case for case in CASES if any(word in case.name for word in options.words)):
            sizes = f"{' / '.join(f'{size:,}' for size in case.sizes)} {case.unit}" if case.unit else ""
            cells = [cell(case, server) if server.name in case.servers else "" for server in servers]
            print(f"| {' | '.join([case.name, sizes, *cells])} |", flush=True)
    finally:
        for server in servers:
            server.stop()


main()
