"""Shared state in the store: its changes, and a whole copy only when those have come to outweigh it."""

from __future__ import annotations

from typing import Any

import jsonpatch
from jsonpointer import JsonPointerException

from .._json import dumps, loads, same
from ..limits import Limits
from ..state import check_size
from ..store import Entry, Kind, StoreError, Thread
from ._state_diff import diff

# Applying one change takes about as long as parsing this many bytes.
_CHANGE_WEIGHT = 1000
_FREE_WEIGHT = 64_000


class StateLog:
    def __init__(self, thread: Thread) -> None:
        """Read the state as it is now, as `document`."""
        self.size: int | None = None
        """Of the document as JSON, if that has been measured."""
        try:
            self._read(thread)
        except (ValueError, TypeError, jsonpatch.JsonPatchException, JsonPointerException) as error:
            raise StoreError(f"The store is corrupt: a thread's state cannot be read ({error!r:.200}).") from error

    def _read(self, thread: Thread) -> None:
        base = thread.last(Kind.STATE_BASE)
        self.document: dict[str, Any] = loads(base.body) if base else {}
        self.next = base.n + 1 if base else 0
        self._surplus = -_FREE_WEIGHT - (len(base.body) if base else 0)
        for entry in thread.entries(Kind.STATE, self.next):
            patches = read_patches(entry)
            operations = [operation for patch in patches for operation in patch]
            self.document = jsonpatch.apply_patch(self.document, operations, in_place=True)
            self._surplus += len(entry.body) + _CHANGE_WEIGHT * len(patches)
            self.next = entry.n + 1

    def differences(self, sent: dict[str, Any]) -> dict[str, Any]:
        """The keys that a client has changed."""
        document = self.document
        return {key: value for key, value in sent.items() if key not in document or not same(value, document[key])}

    def open_run(self, changed: dict[str, Any], run: int, limits: Limits) -> list[Entry]:
        """Take a client's changes. They count as before the run, so that regenerating it keeps them."""
        entries = []
        if changed:
            patch = [step for key, value in changed.items() for step in diff(key, self.document.get(key), value)]
            self.document.update(changed)
            self.size = check_size(self.document, limits)
            entries.append(self.entry([dumps(patch)], run - 1))
        if self._surplus > 0:
            entries.append(self.entry([dumps(self.document)], run - 1, Kind.STATE_BASE))
        return entries

    def entry(self, lines: list[bytes], run: int, kind: Kind = Kind.STATE) -> Entry:
        self.next += 1
        return Entry(kind, self.next - 1, run, b"\n".join(lines))


def read_patches(entry: Entry) -> list[Any]:
    return [loads(line) for line in entry.body.split(b"\n")]
