"""An admitted run in this process: its events go to each listener and to the store."""

from __future__ import annotations

import asyncio
import time

from .._json import dumps, frame, sse
from ..capture import Capture, Factory, Failure, Outcome, Policy
from ..converters.agui import AGUIStreamConverter, soft_failure
from ..events import StreamEvent
from ..store import Entry, Kind, Store, StoreError, StoreUnavailable
from ._admission import Admitted
from ._feed import Feed
from ._frames import Chunk, run_error, state_snapshot, store_failure
from ._transcript import Transcript

LOST = Failure("This run has lost its thread, which was deleted or has gone on without it.", "RUN_LOST")


class LiveRun:
    def __init__(self, admitted: Admitted, factory: Factory, policy: Policy, name: str, feed: Feed) -> None:
        self._admitted = admitted
        self._policy = policy
        self.hold, self.number = admitted.hold, admitted.run
        self.capture = Capture(factory, admitted.turn, policy, self._deliver, name)
        self.is_ending = False
        self.is_followed = False
        """Another process reads its progress from the store."""
        self._converter = AGUIStreamConverter(
            thread_id=admitted.opening.thread_id, run_id=admitted.opening.run_id, entry_agent_name=name
        )
        self._feeds = [feed]
        self._transcript = Transcript()
        self._ending: Chunk | None = None
        self._news = Transcript()
        self._new_patches: list[bytes] = []
        self._unsaved: list[Entry] = []
        self._progress_count = 0

    def stop(self, cause: Failure | None = None) -> None:
        self.is_ending = True
        self.capture.stop(cause)

    def join(self, feed: Feed) -> None:
        """Give `feed` the state and the run so far, and from then on what the others get."""
        with self.capture.state.held() as document:
            self.capture.flush()
            feed.push(state_snapshot(document) + self._transcript.frames(), counts=False)
        self._feeds = [*(other for other in self._feeds if not other.is_closed), feed]

    def _deliver(self, events: list[StreamEvent]) -> None:
        frames = []
        for event in events:
            for chunk in self._converter.convert(event):
                type = chunk["type"]
                if type in ("RUN_FINISHED", "RUN_ERROR"):
                    self._ending = chunk
                elif type == "RUN_STARTED":
                    self._feeds[0].push(self._admitted.opening.frames(with_input=False))
                else:
                    frames.append(encoded := frame(chunk))
                    if type == "STATE_DELTA":
                        self._new_patches.append(dumps(chunk["delta"]))
                    elif type != "STATE_SNAPSHOT":
                        self._transcript.add(chunk, encoded)
                        self._news.add(chunk, encoded)
        data = b"".join(frames)
        for feed in self._feeds:
            feed.push(data)

    def progress(self) -> list[Entry]:
        """What the store lacks. It is offered again until `saved` has been told of it."""
        if self._ending:  # It is all in the last write, which a save could overtake.
            return []
        if frames := self._news.frames():
            self._unsaved.append(Entry(Kind.PROGRESS, self._progress_count, self.number, frames))
            self._progress_count, self._news = self._progress_count + 1, Transcript()
        self._gather_patches()
        return self._unsaved[:]

    def saved(self, entries: list[Entry]) -> None:
        del self._unsaved[: len(entries)]

    def _gather_patches(self) -> None:
        if self._new_patches:
            self._unsaved.append(self._admitted.state_log.entry(self._new_patches, self.number))
            self._new_patches = []

    async def run(self, store: Store) -> tuple[Outcome, bytes]:
        """Returns the last frame unsent: it may go out only once the thread is free."""
        outcome = await self.capture.run()
        self.is_ending = True
        assert self._ending
        try:
            failure = None if await self._store_end(store, self._ending) else LOST
        except StoreError as error:
            failure = store_failure(error, debug=self._policy.debug)
        if failure:
            outcome.status, outcome.failure = "error", failure
            return outcome, run_error(failure.message, failure.code)
        return outcome, sse([self._ending])

    async def _store_end(self, store: Store, ending: Chunk) -> bool:
        opening, run = self._admitted.opening, self.number
        last = soft_failure(ending, opening.ids, ending["timestamp"]) if ending["type"] == "RUN_ERROR" else [ending]
        self._gather_patches()
        redacted = opening.redact(self._transcript.redacted_input, run)
        entries = [
            Entry(Kind.EVENTS, run, run, self._transcript.frames() + sse(last)),
            *self._admitted.memory_log.entries(run),
            *(entry for entry in self._unsaved if entry.kind == Kind.STATE),
            *redacted,
        ]
        deadline = time.monotonic() + self._policy.limits.lease_seconds
        while True:
            try:
                had_progress, unname = self._progress_count > 0, bool(redacted) and run == 1
                return await store.finish(self.hold, entries, had_progress=had_progress, unname=unname)
            except StoreUnavailable:
                if time.monotonic() > deadline:
                    raise
                await asyncio.sleep(0.25)

    def end(self, last_frame: bytes) -> None:
        for feed in self._feeds:
            feed.push(last_frame)
            feed.close()
