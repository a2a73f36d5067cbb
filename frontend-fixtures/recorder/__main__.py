"""Record the fixtures: `python frontend-fixtures/recorder [FOLDER]`."""

import argparse
import asyncio
import json
import logging
from pathlib import Path

from scenarios import SCENARIOS, replay
from stable import stable

from kaboo_agui.activity import fold

PATIENCE_SECONDS = 60


async def record(scenario):
    runs = await asyncio.wait_for(scenario(), PATIENCE_SECONDS)
    events = stable([event for run in runs for event in run.events], live=scenario is not replay)
    # One event a line, so that a change reads well in a diff.
    lines = ",\n".join(f"  {json.dumps(event, separators=(',', ':'))}" for event in events)
    fields = {
        "about": json.dumps(scenario.__doc__),
        "events": f"[\n{lines}\n ]",
        "activity": _indented(fold(events).asdict()),
        "state": _indented(runs[-1].state),
    }
    return "{\n" + ",\n".join(f' "{key}": {text}' for key, text in fields.items()) + "\n}\n"


def _indented(value):
    return json.dumps(value, indent=1).replace("\n", "\n ")


def main():
    parser = argparse.ArgumentParser(description="Record the frontend fixtures.")
    parser.add_argument("folder", nargs="?", type=Path, default=Path(__file__).parents[1])
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    logging.disable(logging.ERROR)  # The failures are scripted.
    for name, scenario in SCENARIOS.items():
        (folder / f"{name}.json").write_text(asyncio.run(record(scenario)), newline="\n")
    print(f"Wrote {len(SCENARIOS)} fixtures to {folder}")


main()
