"""`/connect`: a thread's stored runs, then the live one, wherever it runs."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeVar

from .._json import sse
from .._time import milliseconds
from ..store import Entry, Key, Kind, Signal, Store, Thread, mark
from ._feed import Feed
from ._frames import read_entries, read_frames, run_error, state_snapshot
from ._opening import for_replay
from ._recovery import recover
from ._state_log import StateLog, read_patches
from ._transcript import Seen, Transcript

T = TypeVar("T")

_POLL_SECONDS = 0.1


async def read_recovered(store: Store, key: Key, work: Callable[[Thread], T]) -> T:
    """Read a thread, after closing its run if that has been abandoned."""
    while not (found := await store.read(key, lambda thread: [] if thread.is_abandoned else [work(thread)])):
        await store.write(key, recover)
    return found[0]


@dataclass
class Replay:
    head: bytes
    """Everything up to the opening of the last run."""
    tail: bytes
    """The state, and what the store has of the last run."""
    follower: Follower | None
    """Set if that run is live."""


def read_replay(thread: Thread) -> Replay:
    inputs = thread.entries(Kind.INPUT)
    if not inputs:
        return Replay(b"", b"", None)
    events = {entry.n: entry.body for entry in thread.entries(Kind.EVENTS)}
    frames = [part for entry in inputs for part in (for_replay(entry.body), events.get(entry.n, b""))]
    last, state_log, follower = frames.pop(), StateLog(thread), None
    if thread.holder:
        progress = thread.entries(Kind.PROGRESS)
        chunks = read_entries(progress)
        last = Transcript(chunks).frames()
        follower = Follower(thread.run, thread.run_id, thread.holder, len(progress), state_log.next)
        follower.seen.add(chunks)
    return Replay(b"".join(frames), state_snapshot(state_log.document) + last, follower)


@dataclass
class Follower:
    """A place in a run that another process is running."""

    run: int
    run_id: str
    holder: str
    next_progress: int
    next_state: int
    seen: Seen = field(default_factory=Seen)

    async def follow(self, store: Store, key: Key, feed: Feed) -> None:
        await store.write(key, lambda thread: thread.send(Signal.FOLLOWED))
        while not feed.is_closed:
            await asyncio.sleep(_POLL_SECONDS)
            patches, progress, final = await read_recovered(store, key, self._read_news)
            deltas = [patch for entry in patches for patch in read_patches(entry)]
            feed.push(sse({"type": "STATE_DELTA", "delta": delta, "timestamp": milliseconds()} for delta in deltas))
            self.next_state = patches[-1].n + 1 if patches else self.next_state
            for entry in progress:
                feed.push(entry.body)
                self.seen.add(read_frames(entry.body))
                self.next_progress += 1
            if final is not None:
                gone = run_error("The thread was changed elsewhere. Connect again.", "THREAD_CHANGED")
                feed.push(sse(self.seen.rest_of(read_entries(final))) if final else gone)
                return

    def _read_news(self, thread: Thread) -> tuple[list[Entry], list[Entry], list[Entry] | None]:
        patches = [entry for entry in thread.entries(Kind.STATE, self.next_state) if entry.run == self.run]
        if thread.holder == self.holder:
            return patches, thread.entries(Kind.PROGRESS, self.next_progress), None
        # A thread that was deleted and begun again counts its runs from 1 again.
        run_mark = mark("run", self.run_id)
        if thread.marks([run_mark]).get(run_mark) != self.run:
            return [], [], []
        return patches, [], thread.entries(Kind.EVENTS, self.run, self.run + 1)
