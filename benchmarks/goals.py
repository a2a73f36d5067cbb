"""The yardstick beside the peers, as one table."""

from __future__ import annotations

import argparse
import os
from statistics import median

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


def row(workload: str, ours_python: str, peers_python: str, count: int) -> str:
    pythons = {"ours": ours_python, **dict.fromkeys([*PEERS, "bare-strands", "floor"], peers_python)}
    runs = [{name: measure(name, python, workload, ROUNDS) for name, python in pythons.items()} for _ in range(count)]

    def middle(name: str, figure: str = "cpu_ms") -> float:
        return median(run[name][figure] for run in runs)

    # A peer counts only if it delivers what we deliver.
    rivals = [name for name in PEERS if middle(name, "cards") >= middle("ours", "cards")]
    ratios = sorted(min(run[name]["cpu_ms"] for name in rivals) / run["ours"]["cpu_ms"] for run in runs)
    cells = [
        workload,
        *(f"{middle(name):,.1f}{' (no cards)' if name in PEERS and name not in rivals else ''}" for name in pythons),
        f"{median(ratios):.2f}x" + (f" ({ratios[0]:.2f} to {ratios[-1]:.2f})" if count > 1 else ""),
        f"{GOALS[workload]}x",
        f"{lag:.0f}" if (lag := middle("ours", "lag_ms")) else "",
        f"{middle('ours', 'peak_MB'):.0f} / {middle(min(rivals, key=middle), 'peak_MB'):.0f}",
    ]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ours_python")
    parser.add_argument("peers_python")
    parser.add_argument("--only", default=",".join(WORKLOADS))
    parser.add_argument("--runs", type=int, default=1, help="take the median of this many")
    options = parser.parse_args()
    os.environ["PYTHONWARNINGS"] = "ignore"
    heads = ["Workload", "kaboo-agui", *PEERS, "Strands alone", "Floor", "Best peer / ours", "Goal", "p95 lag, ms"]
    print(f"| {' | '.join(heads)} | Peak MB, ours / best peer |\n{'|---' * (len(heads) + 1)}|")
    for workload in options.only.split(","):
        print(row(workload, options.ours_python, options.peers_python, options.runs), flush=True)


if __name__ == "__main__":
    main()
