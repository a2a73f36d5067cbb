"""The agents' memory in the store. Each message is written once, and a run notes which of them it left in use."""

from __future__ import annotations

from typing import Any

import msgpack

from .._json import plain
from ..capture import Memory
from ..store import Entry, Kind, StoreError, Thread

_BIG_INTEGER = 1


class MemoryLog:
    def __init__(self, thread: Thread) -> None:
        """Read the latest memory, as `memory`."""
        latest = thread.last(Kind.MEMORY)
        saved: Any = _unpack(latest.body) if latest else {"next": 0, "spans": {}, "snapshots": {}, "pause": None}
        self.memory = Memory({}, saved["snapshots"], saved["pause"])
        self.run = latest.n if latest else 0
        """The run that left it."""
        self._next: int = saved["next"]
        self._numbers: dict[bytes, int] = {}
        for slot, spans in saved["spans"].items():
            entries = [entry for start, stop in spans for entry in thread.entries(Kind.MESSAGE, start, stop)]
            if len(entries) != sum(stop - start for start, stop in spans):
                raise StoreError("The store is corrupt: a thread lacks some of its messages.")
            self._numbers.update((entry.body, entry.n) for entry in entries)
            self.memory.histories[slot] = [_unpack(entry.body) for entry in entries]

    def entries(self, run: int) -> list[Entry]:
        """What `memory` has gained. Messages are told apart by content, as Strands trims and edits them in place."""
        entries = []
        spans: dict[str, list[list[int]]] = {}
        pack = msgpack.Packer(default=_packable, unicode_errors="surrogatepass").pack
        for slot, messages in self.memory.histories.items():
            slot_spans = spans[slot] = []
            for body in map(pack, messages):
                if (number := self._numbers.get(body)) is None:
                    number, self._next = self._next, self._next + 1
                    self._numbers[body] = number
                    entries.append(Entry(Kind.MESSAGE, number, run, body))
                if slot_spans and slot_spans[-1][1] == number:
                    slot_spans[-1][1] += 1
                else:
                    slot_spans.append([number, number + 1])
        saved = {"next": self._next, "spans": spans, "snapshots": self.memory.snapshots, "pause": self.memory.pause}
        return [*entries, Entry(Kind.MEMORY, run, run, pack(saved))]


def _packable(value: Any) -> Any:
    return msgpack.ExtType(_BIG_INTEGER, hex(value).encode()) if isinstance(value, int) else plain(value)


def _unpack(body: bytes) -> Any:
    try:
        return msgpack.unpackb(
            body, ext_hook=lambda _, digits: int(digits, 16), unicode_errors="surrogatepass", strict_map_key=False
        )
    except ValueError as error:
        raise StoreError(f"The store is corrupt: a thread's history cannot be read ({error!r}).") from error
