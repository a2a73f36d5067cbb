"""The yardstick beside the peers, as one table: python -m benchmarks.goals OURS_PYTHON PEERS_PYTHON [WORKLOAD ...]"""

from __future__ import annotations

import os
import sys

from .yardstick.run import WORKLOADS, measure

PEERS = ("ag-ui-strands", "kaboo-workflows")
GOALS = {
    "short": 2,
    "chat": 20,
    "history": 8,
    "big-args": 80,
    "team": 7,
    "live-chat": 2.5,
    "live-team": 2.5,
    "provider": 1.4,
}
ROUNDS = 3


def row(workload: str, ours_python: str, peers_python: str) -> str:
    ours = measure("ours", ours_python, workload, ROUNDS)
    bare = measure("bare-strands", peers_python, workload, ROUNDS)
    peers = {name: measure(name, peers_python, workload, ROUNDS) for name in PEERS}
    # A peer counts only if it delivers what we deliver.
    best = min((peer for peer in peers.values() if peer["cards"] >= ours["cards"]), key=lambda peer: peer["cpu_ms"])
    costs = [
        f"{peer['cpu_ms']:,.1f}{'' if peer['cards'] >= ours['cards'] else ' (no cards)'}" for peer in peers.values()
    ]
    cells = [
        workload,
        f"{ours['cpu_ms']:.1f}",
        *costs,
        f"{bare['cpu_ms']:.1f}",
        f"{best['cpu_ms'] / ours['cpu_ms']:.2f}x",
        f"{GOALS[workload]}x",
        f"{ours['lag_ms']:.0f}" if ours["lag_ms"] else "",
        f"{ours['peak_MB']:.0f} / {best['peak_MB']:.0f}",
    ]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    ours_python, peers_python, *workloads = sys.argv[1:]
    os.environ["PYTHONWARNINGS"] = "ignore"
    heads = ["Workload", "kaboo-agui", *PEERS, "Strands alone", "Best peer / ours", "Goal", "p95 lag, ms"]
    print(f"| {' | '.join(heads)} | Peak MB, ours / best peer |\n{'|---' * (len(heads) + 1)}|")
    for workload in workloads or WORKLOADS:
        print(row(workload, ours_python, peers_python), flush=True)


if __name__ == "__main__":
    main()
