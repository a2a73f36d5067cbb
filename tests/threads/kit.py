"""Agents that write what they do to a ledger. It is a file, so that it spans processes and survives `kill -9`."""

import asyncio
import os
import pickle
from collections import Counter
from contextlib import suppress
from pathlib import Path

from strands import Agent, tool

from kaboo_agui import create_app, current_run
from kaboo_agui.testing import Driver, ScriptedModel, call
from tests.support import ASK_USER, assert_valid

APPROVED = {"status": "approved", "scope": "once"}
QUESTION = call("ask_user", questions=[{"question": "Which city?"}])
REFUSALS = {"THREAD_ALREADY_RUNNING", "DUPLICATE_RUN", "UNKNOWN_INTERRUPT", "INCOMPLETE_RESUME", "INVALID_RESUME"}


def _ledger():
    return Path(os.environ.get("LEDGER", "ledger"))


def note(kind, value=None):
    with _ledger().open("ab", buffering=0) as file:
        file.write(pickle.dumps((current_run().thread_id, kind, value)))


def notes(driver, kind):
    found = []
    with suppress(FileNotFoundError, EOFError), _ledger().open("rb") as file:
        while True:
            found.append(pickle.load(file))
    return [value for thread_id, noted, value in found if (thread_id, noted) == (driver.thread_id, kind)]


async def noted(driver, kind, count=1):
    while len(notes(driver, kind)) < count:
        await asyncio.sleep(0.005)


def heard(driver, name="lead"):
    """The messages of each call to an agent's model."""
    return [messages for agent_name, messages in notes(driver, "model") if agent_name == name]


def model_calls(driver):
    return dict(Counter(name for name, _ in notes(driver, "model")))


def texts(messages):
    return [block["text"] for message in messages for block in message["content"] if "text" in block]


def results(messages):
    found = [block["toolResult"] for message in messages for block in message["content"] if "toolResult" in block]
    return ["".join(part.get("text", "") for part in result["content"]) for result in found]


def shown(run):
    """The tool results that the client got."""
    return [event["content"] for event in run.of_type("TOOL_CALL_RESULT")]


def outcome(run):
    return run.events[-1]["outcome"]["type"]


class StrictModel(ScriptedModel):
    """Rejects a history that a provider would reject."""

    def __init__(self, name, *steps, pace=0):
        super().__init__(*steps, pace=pace)
        self.name = name

    def stream(self, messages, *arguments, **options):
        note("model", (self.name, messages))
        assert [message["role"] for message in messages] == ["user", "assistant"] * (len(messages) // 2) + ["user"]
        waiting = []
        for message in messages:
            blocks = message["content"]
            assert blocks
            assert all(text.strip() for text in texts([message]))
            assert sorted(block["toolResult"]["toolUseId"] for block in blocks if "toolResult" in block) == waiting
            waiting = sorted({block["toolUse"]["toolUseId"] for block in blocks if "toolUse" in block})
        return super().stream(messages, *arguments, **options)


def agent(name, *steps, tools=(), pace=0, **options):
    model = StrictModel(name, *steps, pace=pace)
    return Agent(name=name, model=model, tools=[pay, look, hold, remember, *tools], callback_handler=None, **options)


def echo(messages):
    return f"re: {texts(messages[-1:])[0]}"


def report(messages):
    """Says what the last calls returned, so that the chat shows what reached the model."""
    return " + ".join(sorted(result.strip() for result in results(messages[-1:])))


def by_prompt(**scripts):
    """Steps that follow the script named by the first word of the user's message. Any other is echoed."""

    def step(index):
        def choose(messages):
            prompt = texts([message for message in messages if message["role"] == "user"])[-1]
            return scripts.get(prompt.split()[0], [echo])[index]

        return choose

    return [step(index) for index in range(max(map(len, scripts.values())))]


@tool
def pay(amount: int) -> str:
    """Pay. The apps here gate it."""
    note("pay", amount)
    return f"paid {amount}"


@tool
def look(what: str = "around") -> str:
    """Look something up."""
    note("look", what)
    return f"saw {what}"


@tool
def remember(key: str, value: str) -> str:
    """Write to the shared state."""
    current_run().state.set(f"/{key}", value)
    return "noted"


@tool
async def hold() -> str:
    """Wait for `release`."""
    note("hold")
    try:
        await released()
    except asyncio.CancelledError:
        note("cancelled")
        raise
    return "released"


async def released():
    while not _ledger().with_name(f"released-{current_run().thread_id}").exists():
        await asyncio.sleep(0.005)


def release(driver):
    _ledger().with_name(f"released-{driver.thread_id}").touch()


def app_of(factory, store="memory://", **options):
    return create_app(factory, store=store, **{"approve": ["pay"], "debug": True, **options})


class Tab(Driver):
    """A driver that offers `ask_user`, and can open its thread in a second tab."""

    def __init__(self, target, **options):
        self.target, self.options = target, {"tools": [ASK_USER], **options}
        super().__init__(target, **self.options)

    def another(self, target=None, **options):
        return Tab(target or self.target, **{**self.options, "thread_id": self.thread_id, **options})


def tab_on(factory, store="memory://", **options):
    return Tab(app_of(factory, store, **options))


def user(id, content):
    return {"id": id, "role": "user", "content": content}


def answers(run, *payloads):
    """A `resume` for the run's interrupts, in order. None dismisses."""
    entries = [{"status": "cancelled"} if p is None else {"status": "resolved", "payload": p} for p in payloads]
    return [{"interruptId": pause["id"], **entry} for pause, entry in zip(run.interrupts, entries, strict=False)]


def view(tab, run):
    """All that a tab shows after `run`, less the notices of refused requests, which are not stored."""
    activity = run.activity.asdict()
    errors = {id: error for id, error in activity.pop("errorByRun", {}).items() if error.get("code") not in REFUSALS}
    # The client keeps its own copy of an answer, under its own id.
    tool_results = {message["toolCallId"]: message["content"] for message in tab.messages if message["role"] == "tool"}
    return {
        "messages": [message for message in tab.messages if message["role"] != "tool"],
        "results": tool_results,
        "activity": activity,
        "errors": errors,
        "state": run.state,
        "interrupts": run.interrupts,
        "pending_calls": run.pending_calls,
    }


async def assert_replays(tab, *runs):
    """The tab's latest runs are valid, and a reload shows what the tab shows."""
    assert_valid(*runs)
    reloaded = tab.another()
    replay = await reloaded.connect()
    assert_valid(replay)
    assert replay.of_type("RUN_ERROR") == []
    assert view(reloaded, replay) == view(tab, runs[-1])
    return replay
