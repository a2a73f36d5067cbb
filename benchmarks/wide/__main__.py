from __future__ import annotations

import os
import resource
import sys
import time
from collections.abc import Callable
from statistics import median

from .cases import CASES, Step
from .server import serving

MIN_STEPS, MAX_STEPS, SECONDS = 3, 15, 0.5


def own_cpu_seconds() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def milliseconds(step: Step, cpu_seconds: Callable[[], float]) -> float:
    """The median CPU of one step, after one to warm up."""
    step()
    costs: list[float] = []
    while len(costs) < MIN_STEPS or (len(costs) < MAX_STEPS and sum(costs) < SECONDS):
        before = cpu_seconds()
        step()
        time.sleep(0.003)  # The server may still be tidying up.
        costs.append(cpu_seconds() - before)
    return median(costs) * 1000


def main() -> None:
    os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
    words = sys.argv[1:] or [""]
    print("| Case | Sizes | CPU, ms |\n|---|---|---|")
    with serving() as server:
        for case in (case for case in CASES if any(word in case.name for word in words)):
            clock = server.cpu_seconds if case.in_server else own_cpu_seconds
            costs = " / ".join(f"{milliseconds(case.prepare(server, size), clock):,.1f}" for size in case.sizes)
            sizes = f"{' / '.join(f'{size:,}' for size in case.sizes)} {case.unit}" if case.unit else ""
            print(f"| {case.name} | {sizes} | {costs} |", flush=True)


main()
