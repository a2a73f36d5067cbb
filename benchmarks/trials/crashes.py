"""Two processes serve people's threads, while they and their database are killed."""

from __future__ import annotations

import asyncio
import time
from collections import Counter
from dataclasses import dataclass, field

from kaboo_agui import Limits
from tests.support.stores import PostgresServer

from . import client
from .client import Json, Reply
from .server import Server
from .trial import Row, Setting

_PEOPLE = 8
_TURNS_A_THREAD = 12


@dataclass
class _Thread:
    """What one thread's clients were told."""

    id: str = field(default_factory=client.new_id)
    acknowledged: list[Json] = field(default_factory=list)
    finished: list[Reply] = field(default_factory=list)
    followed: list[Reply] = field(default_factory=list)


async def run(setting: Setting) -> Row:
    kills, restarts = (4, 1) if setting.is_small else (200, 10)
    on_sqlite = await _Crashes(setting, "sqlite").run(setting.sqlite_url, kills)
    with PostgresServer() as postgres, postgres.database() as url:
        on_postgres = await _Crashes(setting, "postgres").run(url, kills, postgres, restarts)
    return (
        f"Two processes under load: {kills} `kill -9` on SQLite, then {kills} on PostgreSQL with {restarts} crashes "
        "and restarts of the database",
        f"SQLite: {on_sqlite}. PostgreSQL: {on_postgres}",
    )


class _Crashes:
    def __init__(self, setting: Setting, name: str) -> None:
        self.setting, self.random, self.folder = setting, setting.random, setting.folder / name
        self.folder.mkdir()
        (self.folder / "ledger").touch()
        self.servers: list[Server] = []
        self.threads: list[_Thread] = []
        self.approved: set[str] = set()
        self.counts: Counter[str] = Counter()
        self.is_over = False

    async def run(self, url: str, kills: int, postgres: PostgresServer | None = None, restarts: int = 0) -> str:
        async with Server(url, self.folder) as first, Server(url, self.folder) as second:
            self.servers = [first, second]
            people = asyncio.gather(*(self._person() for _ in range(_PEOPLE)))
            for victim in self.random.sample(
                [first, second, postgres], kills + restarts, counts=_split(kills, restarts)
            ):
                await asyncio.sleep(self.random.uniform(0.1, 1.5))
                await self._crash(victim)
            self.is_over = True
            await people
            for thread in self.threads:
                await self._audit(thread)
        payments, counts = Counter((self.folder / "ledger").read_text().split()), self.counts
        wrong = [name for name, times in payments.items() if times > 1 or name not in self.approved]
        self.setting.expect(not wrong, f"paid twice, or unapproved: {wrong}")
        self.setting.expect(counts["cut"] and counts["runs"], "the kills cut no run, or left none whole")
        return (
            f"{counts['cut']:,} runs cut. {counts['lost']} lost of {counts['messages']:,} acknowledged messages and "
            f"{counts['runs']:,} finished runs, {len(wrong)} of {len(payments):,} gated calls run twice, "
            f"{counts['stuck']} of {len(self.threads):,} threads stuck"
        )

    async def _crash(self, victim: Server | PostgresServer) -> None:
        if isinstance(victim, Server):
            victim.kill()
            await victim.start()
        else:
            await asyncio.to_thread(victim.stop)
            await asyncio.sleep(self.random.uniform(0, 2))
            await asyncio.to_thread(victim.start)

    @property
    def _port(self) -> int:
        return self.random.choice(self.servers).port

    async def _person(self) -> None:
        while not self.is_over:
            self.threads.append(thread := _Thread())
            for _ in range(_TURNS_A_THREAD):
                if not self.is_over:
                    await self.random.choice([self._chat, self._chat_in_two_tabs, self._pay])(thread)
                    await asyncio.sleep(0.05)

    async def _send(self, thread: _Thread, body: Json, port: int, on_start: client.OnStart | None = None) -> Reply:
        reply = await client.run(port, body, on_start=on_start)
        # A refusal is RUN_STARTED and RUN_ERROR, and acknowledges nothing.
        if reply.events and [event["type"] for event in reply.events[1:2]] != ["RUN_ERROR"]:
            thread.acknowledged += body["messages"]
            self.counts["cut"] += not reply.ending
        if reply.outcome:
            thread.finished.append(reply)
        return reply

    async def _chat(self, thread: _Thread, on_start: client.OnStart | None = None) -> None:
        prompt = f"say {self.random.randint(1, 60)} 0.02 {client.new_id()}"
        await self._send(thread, client.turn(thread.id, prompt), self._port, on_start)

    async def _chat_in_two_tabs(self, thread: _Thread) -> None:
        async def follow() -> bool:
            if (reply := await client.connect(self._port, thread.id)).ending:
                thread.followed.append(reply)
            return True

        await self._chat(thread, follow)

    async def _pay(self, thread: _Thread) -> None:
        """The approval goes to both processes at once, and then once more."""
        name = client.new_id()
        paused = await self._send(thread, client.turn(thread.id, f"pay {name}"), self._port)
        if paused.outcome == "interrupt":
            self.approved.add(name)
            for ports in ([server.port for server in self.servers], [self._port]):
                await asyncio.gather(*(self._send(thread, client.approval(thread.id, paused), port) for port in ports))

    async def _audit(self, thread: _Thread) -> None:
        """What was acknowledged must be both in the replay and in what the model is given."""
        deadline = time.monotonic() + 2 * Limits.lease_seconds
        while (recalled := await client.run(self._port, client.turn(thread.id, "recall"))).outcome != "success":
            if not self.setting.expect(time.monotonic() < deadline, f"{thread.id} is stuck: {recalled.ending}"):
                self.counts["stuck"] += 1
                return
            await asyncio.sleep(0.5)
        replay = await client.connect(self._port, thread.id)
        for reply in (replay, *thread.followed[-2:]):
            self.setting.expect_valid(reply.events, f"a replay of {thread.id}")
        runs = _by_run(replay.events)
        shown = [message["id"] for run in runs.values() for message in run[0].get("input", {}).get("messages", ())]
        for message in thread.acknowledged:
            is_kept = shown.count(message["id"]) == 1 and message["content"] in recalled.text.splitlines()
            self._count("messages", is_kept, f"{thread.id} lost {message}")
        for reply in thread.finished:
            stored = runs.get(reply.ending["runId"])
            is_kept = stored and (client.text_of(stored), stored[-1]) == (reply.text, reply.ending)
            self._count("runs", is_kept, f"{thread.id} lost the run {reply.ending}")

    def _count(self, kind: str, is_kept: object, fault: str) -> None:
        self.counts[kind] += 1
        self.counts["lost"] += not self.setting.expect(is_kept, fault)


def _split(kills: int, restarts: int) -> list[int]:
    return [kills // 2, kills - kills // 2, restarts]


def _by_run(events: list[Json]) -> dict[str, list[Json]]:
    runs: dict[str, list[Json]] = {}
    for event in events:
        if event["type"] == "RUN_STARTED":
            current = runs[event["runId"]] = []
        current.append(event)
    return runs
