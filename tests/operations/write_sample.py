"""python -m tests.operations.write_sample writes the sample of the current store format, if there is none.

A sample is never written again: it stands for the stores that people already have.
"""

import asyncio
import json
import shutil
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from strands import Agent, tool

from kaboo_agui import Limits, create_app, current_run
from kaboo_agui.store._database import FORMAT_VERSION
from kaboo_agui.testing import ScriptedModel, call, think
from tests.operations.helpers import by_header, tab
from tests.support import ROOT

SAMPLES = ROOT / "tests" / "data" / "store"
THREADS = ("history", "paused", "granted")
PICTURE = b"\x89PNG\r\n\x1a\n\x00\xff"


class Shop:
    """The sample's app, with what its models were sent and its gated tools did."""

    def __init__(self, store):
        self.done = []
        self.lead = ScriptedModel(self._reply, "Done.")
        self.clerk = ScriptedModel([think("Rent is due.", signature="clerk's"), call("pay", amount=700)], "Paid.")
        for_ever = Limits(approval_seconds=1000 * 365 * 24 * 3600)
        self.app = create_app(self._team, store=store, approve=["pay", "ship"], auth=by_header, limits=for_ever)

    def _reply(self, messages):
        return {
            "draw": [think("A chart will do.", signature="lead's"), call("draw")],
            "pay": call("clerk", input="Pay the rent."),
            "ship": call("ship"),
        }.get(messages[-1]["content"][0]["text"], "Hello.")

    def _team(self):
        @tool
        def draw() -> dict:
            """Draw a chart."""
            current_run().state.append("/kaboo_workspace/widgets", {"title": "Tea é😀"})
            return {"status": "success", "content": [{"image": {"format": "png", "source": {"bytes": PICTURE}}}]}

        @tool
        def pay(amount: int) -> str:
            """Pay."""
            self.done.append(f"pay {amount}")
            return "paid"

        @tool
        def ship() -> str:
            """Ship."""
            self.done.append("ship")
            return "shipped"

        clerk = Agent(name="clerk", description="Pays", model=self.clerk, tools=[pay], callback_handler=None)
        return Agent(name="lead", model=self.lead, tools=[draw, ship, clerk.as_tool()], callback_handler=None)


async def write(path):
    """Fill a store, and return each thread's replay."""
    app = Shop(f"sqlite:///{path}").app
    history, paused, granted = (tab(app, thread, "ann") for thread in THREADS)
    attachment = {"type": "document", "source": {"type": "data", "value": "AP8=", "mimeType": "application/pdf"}}
    await history.send([{"type": "text", "text": "read this"}, attachment], state={"page": "home"})
    await history.send("draw")
    await paused.send("pay")
    for prompt, scope in [("pay", "thread"), ("ship", "always")]:
        await granted.send(prompt)
        await granted.approve(scope=scope)
    replays = {thread: (await tab(app, thread, "ann").connect()).events for thread in THREADS}
    await app.state.service.shutdown()
    return replays


def main():
    sample = SAMPLES / f"version-{FORMAT_VERSION}.sqlite"
    if sample.exists():
        sys.exit(f"{sample} exists. A change of format needs a new version.")
    SAMPLES.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        replays = asyncio.run(write(path := Path(folder, "sample.db")))
        with closing(sqlite3.connect(path)) as database:
            database.execute("VACUUM")
        shutil.copyfile(path, sample)
    sample.with_suffix(".json").write_text(json.dumps(replays, indent=1) + "\n")


if __name__ == "__main__":
    main()
