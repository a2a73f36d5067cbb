"""The life of threads: run, connect, stop and delete. A run is a task of its own, and a response only listens."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable, Coroutine, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from .._time import milliseconds
from ..capture import Capture, Factory, Outcome, Policy, Turn, describe
from ..events import StreamEvent
from ..state import check_size
from ..store import Key, Signal, Store, StoreError, Thread
from ._admission import Admitted, Busy, admit
from ._feed import Feed
from ._frames import run_error, store_failure
from ._keeper import Keeper
from ._live import LiveRun
from ._opening import Opening
from ._replay import Follower, read_recovered, read_replay
from ._request import Refused, RunRequest
from ._slots import SHUTDOWN, Slot, Slots

# How long a request waits for a run that is known to be ending.
_PATIENCE_SECONDS = 5
_TORN_DOWN = run_error(SHUTDOWN.message, SHUTDOWN.code)


def _connect_again(message: str, code: str) -> bytes:
    return run_error(f"{message} Connect again.", code)


@dataclass
class _Claim:
    """A thread that a request of this process has, from before its admission."""

    run_id: str
    task: asyncio.Task[Any] | None = field(default_factory=asyncio.current_task)
    live: LiveRun | None = None
    is_stopped: bool = False


class Runs:
    def __init__(self, agents: Mapping[str, Factory], store: Store, policy: Policy) -> None:
        self.agents = agents
        self.store = store
        self.policy = policy
        self.slots = Slots(policy.limits)
        self._keeper = Keeper(store, policy.limits.lease_seconds)
        self._claims: dict[Key, _Claim] = {}
        self._tasks: set[asyncio.Task[Any]] = set()
        self._following: set[Feed] = set()

    def run(self, key: Key, request: RunRequest) -> Feed:
        """Start a stored run and listen to its AG-UI frames. Raises Overloaded or ShuttingDown."""
        feed = self.new_feed()
        self._spawn(self._run(self.slots.take(key.agent, key.caller), key, request, feed))
        return feed

    def run_unstored(
        self, agent: str, turn: Turn, deliver: Callable[[list[StreamEvent]], None], factory: Factory | None = None
    ) -> tuple[Capture, asyncio.Task[Outcome]]:
        """Start a run that belongs to no thread. The caller stops it if its client leaves. Raises as `run` does."""
        turn.state_size = check_size(turn.state, self.policy.limits)
        capture = Capture(factory or self.agents[agent], turn, self.policy, deliver, agent)
        slot = self.slots.take(agent, turn.caller)
        slot.stop = capture.stop

        async def run() -> Outcome:
            with slot:
                slot.log(turn, outcome := await capture.run())
                return outcome

        return capture, self._spawn(run())

    def new_feed(self, encode_error: Callable[[str, str], bytes] = _connect_again) -> Feed:
        """`encode_error` writes the message and code that a listener gets if it is cut off."""
        limit = self.policy.limits.reader_bytes
        cause = f"This client fell behind by over {limit} bytes (Limits.reader_bytes)."
        return Feed(limit, partial(encode_error, cause, "READER_TOO_SLOW"))

    def _spawn(self, work: Coroutine[Any, Any, Any]) -> asyncio.Task[Any]:
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._tasks.discard)
        return task

    async def _run(self, slot: Slot, key: Key, request: RunRequest, feed: Feed) -> None:
        claim, last_frame = _Claim(request.run_id), _TORN_DOWN
        try:
            with slot, self.store.holder() as holder:
                admitted = await self._admit(key, request, claim, holder)
                last_frame = (
                    admitted if isinstance(admitted, bytes) else await self._go(slot, key, claim, admitted, feed)
                )
        except Exception as error:
            last_frame = self._error_frame(error)
            if claim.live is None:
                feed.push(Opening(request.thread_id, request.run_id, milliseconds(), [], []).frames(with_input=False))
        finally:
            if self._claims.get(key) is claim:
                del self._claims[key]
            if claim.live:
                self._keeper.remove(claim.live)
                claim.live.end(last_frame)
            feed.push(last_frame)
            feed.close()

    def _error_frame(self, error: Exception) -> bytes:
        if isinstance(error, Refused):
            return run_error(str(error), error.code)
        debug = self.policy.debug
        is_store = isinstance(error, StoreError)
        failure = store_failure(error, debug=debug) if is_store else describe(error, "server", debug=debug)
        return run_error(failure.message, failure.code)

    async def _admit(self, key: Key, request: RunRequest, claim: _Claim, holder: str) -> Admitted | bytes:
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while True:
            try:
                if (other := self._claims.setdefault(key, claim)) is not claim:
                    raise Busy(is_ending=other.live is None or other.live.is_ending)
                return await self.store.write(key, lambda thread: admit(thread, request, holder, self.policy))
            except Busy as busy:
                if not busy.is_ending or time.monotonic() > deadline:
                    raise
            await asyncio.sleep(0.02)

    async def _go(self, slot: Slot, key: Key, claim: _Claim, admitted: Admitted, feed: Feed) -> bytes:
        live = claim.live = LiveRun(admitted, self.agents[key.agent], self.policy, key.agent, feed)
        slot.stop = live.stop
        self._keeper.add(live)
        if claim.is_stopped:
            live.stop()
        outcome, last_frame = await live.run(self.store)
        slot.log(admitted.turn, outcome)
        return last_frame

    async def connect(self, key: Key) -> Feed:
        """Listen to the thread from its start. Raises StoreError."""
        feed, replay = self.new_feed(), await read_recovered(self.store, key, read_replay)
        feed.push(replay.head, counts=False)
        live = claim.live if (claim := self._claims.get(key)) else None
        if replay.follower and live and live.hold.holder == replay.follower.holder:
            live.join(feed)
            return feed
        feed.push(replay.tail, counts=False)
        if replay.follower:
            self._spawn(self._follow(replay.follower, key, feed))
        else:
            feed.close()
        return feed

    async def _follow(self, follower: Follower, key: Key, feed: Feed) -> None:
        self._following.add(feed)
        try:
            await follower.follow(self.store, key, feed)
        except Exception as error:
            feed.push(self._error_frame(error))
        finally:
            self._following.discard(feed)
            feed.close()

    async def stop(self, key: Key, run_id: str | None = None) -> bool:
        """Stop the thread's live run, in any process, unless `run_id` names another. A pause is no live run."""
        claim = self._claims.get(key)
        if claim and run_id in (None, claim.run_id):
            claim.is_stopped = True
            if claim.live:
                claim.live.stop()
                return True

        def signal(thread: Thread) -> bool:
            if is_live := bool(thread.holder) and not thread.is_abandoned and run_id in (None, thread.run_id):
                thread.send(Signal.STOP)
            return is_live

        return await self.store.write(key, signal)

    async def delete(self, key: Key) -> None:
        """Remove all of a thread. Its live run is stopped, and can write nothing more."""
        if (claim := self._claims.get(key)) and claim.live and claim.task:
            claim.live.stop()
            await asyncio.wait([claim.task], timeout=_PATIENCE_SECONDS)
        await self.store.write(key, Thread.delete)

    async def shutdown(self, grace_seconds: float | None = None) -> None:
        """Take no new runs, give the live ones their grace period, then close the rest as failed."""
        await self.slots.drain(self.policy.limits.shutdown_seconds if grace_seconds is None else grace_seconds)
        self._keeper.close()
        for feed in list(self._following):
            feed.push(run_error("This server is shutting down. Connect again.", SHUTDOWN.code))
            feed.close()
