"""A client sends whole values. This finds what it changed, so that the store need not keep a copy for each turn."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice
from typing import Any

from jsonpointer import escape

from .._json import same
from ..state import Operation

# Past these, the whole value is cheaper to store and to apply than its changes.
_MAX_OPERATIONS = 100
_MAX_PATH_LENGTH = 1000


def diff(key: str, old: Any, new: Any) -> list[Operation]:
    """A JSON Patch for a document whose `key` goes from `old` to `new`."""
    path = f"/{escape(key)}"
    patch = list(islice(_changes("add", path, old, new), _MAX_OPERATIONS + 1))
    return patch if len(patch) <= _MAX_OPERATIONS else [{"op": "add", "path": path, "value": new}]


def _changes(overwrite: str, path: str, old: Any, new: Any) -> Iterator[Operation]:
    is_container = type(old) is type(new) and isinstance(old, dict | list)
    if not is_container or len(path) > _MAX_PATH_LENGTH:
        yield {"op": overwrite, "path": path, "value": new}
        return
    before, after = (old, new) if isinstance(old, dict) else (dict(enumerate(old)), dict(enumerate(new)))
    kept = [key for key in before if key in after]
    equal = [key for key in kept if before[key] == after[key]]
    # A patch cannot reorder an object's keys, and `==` takes true for 1.
    if kept != list(after)[: len(kept)] or not same([before[key] for key in equal], [after[key] for key in equal]):
        yield {"op": overwrite, "path": path, "value": new}
        return
    for key in reversed(before):
        if key not in after:
            yield {"op": "remove", "path": f"{path}/{escape(str(key))}"}
    untouched = set(equal)
    for key in (key for key in after if key not in untouched):
        op = "replace" if isinstance(old, list) and key in before else "add"
        yield from _changes(op, f"{path}/{escape(str(key))}", before.get(key), after[key])
