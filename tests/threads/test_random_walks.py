"""A seeded stateful property test: a person does random things to one thread, and what must hold is checked."""

import asyncio
import random
import sqlite3
from collections import Counter
from contextlib import closing
from itertools import count

import pytest
from strands import tool

from kaboo_agui.testing import call
from tests.pauses.shapes import graph
from tests.support import assert_valid
from tests.threads.kit import (
    APPROVED,
    QUESTION,
    Tab,
    agent,
    answers,
    app_of,
    assert_replays,
    by_prompt,
    heard,
    notes,
    report,
    texts,
    view,
)

STEPS = 30


def team_of(amounts):
    """Each payment has an amount of its own, so one that is made twice shows."""

    def pay(messages):
        return call("pay", amount=next(amounts)).with_id("call_0")

    def keep(messages):
        return call("remember", key="last", value=str(next(amounts)))

    scripts = {
        "talk": [["one two three ", keep], "four five six"],
        "pay": [[pay, keep, pay], pay, report],
        "ask": [[QUESTION, pay], report],
        "fail": [pay, ["Half ", RuntimeError("down")]],
    }

    def worker(name):
        return agent(name, *by_prompt(**scripts), pace=0.001)

    @tool
    async def both(input: str) -> str:
        """Ask two agents at once."""
        return " ".join(map(str, await asyncio.gather(*(worker(name).invoke_async(input) for name in "ab"))))

    @tool
    def team(input: str) -> str:
        """Ask a graph, in a thread."""
        return graph(node=worker("node"))(input).status.value

    def factory():
        routes = ("child", "both", "team")
        delegated = {f"{to}_{word}": [call(to, input=word), report] for to in routes for word in scripts}
        tools = [both, team, worker("child").as_tool(preserve_context=True)]
        return agent("lead", *by_prompt(**scripts, **delegated), tools=tools, pace=0.001)

    return factory, [prefix + word for prefix in ("", "child_", "both_", "team_") for word in scripts]


class Walk:
    def __init__(self, seed):
        self.random, self.numbers = random.Random(seed), count()
        self.factory, self.words = team_of(count())
        self.file = "0.db"
        self.apps = [app_of(self.factory, f"sqlite:///{self.file}")]
        self.tab = Tab(self.apps[0])
        self.prompts, self.approved, self.used_resumes = [], set(), []
        self.last = None

    async def step(self):
        actions = [self.send] * 2 + [self.regenerate, self.restart, self.reload] * bool(self.prompts)
        if self.last and self.last.interrupts:
            actions += [self.decide] * 10
        if self.last and self.last.pending_calls:
            actions += [self.answer] * 10
        action = self.random.choice(actions + [self.repeat_an_answer] * bool(self.used_resumes))
        print(action.__name__)
        await action()
        await self.check()

    async def send(self):
        self.prompts.append(f"{self.random.choice(self.words)} {next(self.numbers)}")
        # kaboo-react dismisses an open approval first. Another client may just send.
        await self.follow(self.tab.send(self.prompts[-1], **self.random.choice([{}, {"resume": []}])))

    async def decide(self):
        payloads = self.random.choices([APPROVED, {"status": "cancelled"}, None], [6, 2, 1], k=9)
        for pause, payload in zip(self.last.interrupts, payloads, strict=False):
            if payload is APPROVED:
                self.approved.add(pause["metadata"]["tool_input"]["amount"])
        self.used_resumes.append(resume := answers(self.last, *payloads))
        await self.follow(self.tab.run(resume=resume))

    async def answer(self):
        await self.follow(self.tab.answer(self.random.choice(self.last.pending_calls), "Oslo"))

    async def repeat_an_answer(self):
        resume = [
            {**entry, "status": "resolved", "payload": APPROVED} for entry in self.random.choice(self.used_resumes)
        ]
        assert (await self.tab.another().run(resume=resume)).error["code"] == "UNKNOWN_INTERRUPT"

    async def regenerate(self):
        del self.prompts[self.random.randrange(len(self.prompts)) + 1 :]
        index = [message.get("content") for message in self.tab.messages].index(self.prompts[-1])
        self.prompts[-1] = f"{self.random.choice(self.words)} {next(self.numbers)}"
        edited = {**self.tab.messages[index], "content": self.prompts[-1]}
        assert_valid(await self.tab.another().run(messages=[*self.tab.messages[:index], edited]))
        await self.reload()

    async def reload(self):
        self.last = await self.tab.connect()

    async def restart(self):
        """A new app on a copy of the store. A run that is live in the old one is, to the new one, as if killed."""
        file = f"{next(self.numbers)}.db"
        with closing(sqlite3.connect(self.file)) as old, closing(sqlite3.connect(file)) as new:
            old.backup(new)
        await self.tab.stop()
        self.file = file
        self.apps.append(app_of(self.factory, f"sqlite:///{file}"))
        self.tab = self.tab.another(self.apps[-1])
        await self.reload()

    async def follow(self, run):
        """Watch some of the run, and then perhaps do something to it."""
        patience = self.random.randrange(1, 25)
        mishap = self.random.choice([None, None, None, "stop", "drop", "rejoin", "restart"])
        print(" ", self.prompts[-1], mishap, patience)
        async for _ in run:
            if mishap and len(run.events) >= patience:
                break
        self.last = run
        if mishap == "stop":
            await self.tab.stop()
        elif mishap == "drop":
            await run.drop()
            await self.reload()
        elif mishap == "rejoin":
            joined = await (other := self.tab.another()).connect()
            assert_valid(joined)
            assert view(other, joined) == view(self.tab, await run)
        elif mishap == "restart":
            await self.restart()

    async def check(self):
        await assert_replays(self.tab, await self.last)
        assert [message["content"] for message in self.tab.messages if message["role"] == "user"] == self.prompts
        paid = Counter(notes(self.tab, "pay"))
        assert set(paid) <= self.approved and set(paid.values()) <= {1}
        assert "AssertionError" not in str(self.last.events), "a model was given a history that providers reject"
        waits = bool(self.last.interrupts or self.last.pending_calls)
        statuses = {card.status for card in self.last.activity.groups.values()}
        assert "active" not in statuses and (waits or "interrupted" not in statuses)


@pytest.mark.parametrize("seed", range(4))
async def test_streams_stay_valid_replay_equals_live_and_a_gated_tool_runs_at_most_once(seed):
    walk = Walk(seed)
    try:
        for _ in range(STEPS):
            await walk.step()

        run = await walk.tab.send("goodbye")

        assert run.text == "re: goodbye"
        told = texts(heard(walk.tab)[-1][::2])
        assert told == [*walk.prompts, "goodbye"][-len(told) :]
    finally:
        for app in walk.apps:
            await app.state.service.shutdown()
