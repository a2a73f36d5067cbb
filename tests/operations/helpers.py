"""Small things that the operations tests share."""

import asyncio
import inspect
import uuid
from pathlib import Path

from kaboo_agui.testing import Driver

JSON = {"content-type": "application/json"}
CHAT = {"model": "default", "messages": [{"role": "user", "content": "hi"}]}


def run_input(text="hi", thread="thread", **more):
    message = {"id": uuid.uuid4().hex, "role": "user", "content": text}
    return {"threadId": thread, "runId": uuid.uuid4().hex, "messages": [message], **more}


def tab(target, thread="thread", caller=None):
    return Driver(target, thread_id=thread, headers={"x-caller": caller} if caller else None)


def by_header(connection):
    return connection.headers.get("x-caller")


def socket_url(url):
    return f"ws{url.removeprefix('http')}/agent/default/ws"


def payments():
    return Path("ledger").read_text().split() if Path("ledger").exists() else []


async def held(driver, name="go"):
    """A run that has stopped in its tool, until `release(name)`."""
    run = driver.send(f"hold {name}")
    await run.until("STATE_DELTA")
    return run


def release(name="go"):
    Path(name).touch()


async def eventually(condition, seconds=45):
    """The first true value of `condition()`, which may be async."""
    async with asyncio.timeout(seconds):
        while not (value := await value if inspect.isawaitable(value := condition()) else value):
            await asyncio.sleep(0.05)
    return value


async def ping(target):
    response = await Driver(target).http.get("ping")
    return response.status_code, response.json()["status"]
