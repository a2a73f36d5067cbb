"""python -m benchmarks.trials [NAME...] [--small] [--seed N] prints one Markdown table row for each trial."""

from __future__ import annotations

import argparse
import asyncio
import os
import resource
import sys
import tempfile
from pathlib import Path
from random import Random

from . import crashes, growth, limits, malformed, soak, streams
from .trial import Setting

TRIALS = {
    "streams": streams.run,
    "crashes": crashes.run,
    "soak": soak.run,
    "malformed": malformed.run,
    "limits": limits.run,
    "growth": growth.run,
}


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.trials")
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"{', '.join(TRIALS)}. Default: all")
    parser.add_argument("--small", action="store_true", help="the size that the tests run, with no check of speed")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    if unknown := set(options.names) - set(TRIALS):
        parser.error(f"there is no trial {', '.join(unknown)}")
    os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
    most_files = min(resource.getrlimit(resource.RLIMIT_NOFILE)[1], 10_000)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    has_failed = False
    for name in options.names or TRIALS:
        with tempfile.TemporaryDirectory() as folder:
            setting = Setting(options.small, Random(options.seed), Path(folder))
            trial, result = asyncio.run(TRIALS[name](setting))
        verdict = f"**{len(setting.faults)} faults.** " if setting.faults else ""
        print(f"| `{name}` | {trial} | {verdict}{result} |", flush=True)
        for fault in setting.faults[:20]:
            print(f"{name}: {fault:.1000}", file=sys.stderr)
        has_failed |= bool(setting.faults)
    return int(has_failed)


if __name__ == "__main__":
    sys.exit(main())
