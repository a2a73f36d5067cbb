"""An app whose runs wait at chosen points, to be killed there."""

import os
from pathlib import Path

from strands import tool
from strands.session import SnapshotSessionManager
from strands.storage import LocalFileStorage

from kaboo_agui import current_run
from kaboo_agui.testing import call
from tests.threads.kit import QUESTION, agent, app_of, by_prompt, note, released, report


async def wait(messages=None):
    current_run().emit("waiting", None)
    await released()


@tool
async def linger() -> None:
    """Take long."""
    await wait()


@tool
async def pay_slowly() -> str:
    """Pay, and take long to confirm it."""
    note("pay", 5)
    await wait()
    return "paid"


KEEP = call("remember", key="kept", value="yes")
SCRIPTS = {
    "before_the_first_word": [wait],
    "in_the_text": [["Once upon ", wait]],
    "in_the_arguments": [[call("look").with_raw('{"what": "ar'), wait]],
    "in_a_tool": [KEEP, call("linger")],
    "in_the_approved_tool": [call("pay_slowly"), report],
    "after_the_approved_tool": [call("pay", amount=5), ["Paid, and ", wait]],
    "after_an_answer": [QUESTION, ["Thanks, and ", wait]],
    "approval": [call("pay", amount=5), report],
    "question": [QUESTION, report],
}


def session():
    storage = LocalFileStorage(str(Path(os.environ["LEDGER"]).with_name("sessions")))
    return SnapshotSessionManager(current_run().thread_id, storage=storage, save_latest_on="message")


async def team():
    wanted = current_run().forwarded_props
    if wanted.get("wait"):
        await wait()
    child = agent("child", *by_prompt(**SCRIPTS), tools=[pay_slowly, linger])
    delegated = {f"deep_{word}": [call("child", input=word), report] for word in SCRIPTS}
    steps, tools = by_prompt(**SCRIPTS, **delegated), [pay_slowly, linger, child.as_tool()]
    return agent("lead", *steps, tools=tools, session_manager=session() if wanted.get("session") else None)


app = app_of(team, None, approve=["pay*"])
