"""Shared state by JSON Pointer, recorded as JSON Patch."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from itertools import pairwise
from typing import Any

import jsonpatch
from jsonpointer import JsonPointer, JsonPointerException

from ._json import check_depth, dumps, loads, plain, same
from .limits import MAX_PAYLOAD_SIZE, LimitExceeded, Limits

__all__ = ["State", "StateError"]

Operation = dict[str, Any]
_ABSENT: Any = object()


class StateError(ValueError):
    """A pointer or operation does not fit the state. Nothing was changed."""


class State:
    """A JSON object that agents and the browser share. Safe from any thread; a change is whole or not at all."""

    def __init__(
        self,
        document: dict[str, Any],
        limits: Limits,
        on_change: Callable[[list[Operation]], None] | None = None,
        size: int | None = None,
    ) -> None:
        self._document = document
        self._limits = limits
        self._on_change = on_change
        if size is not None:
            self._size = size
        self._lock = threading.RLock()

    @cached_property
    def _size(self) -> int:
        """Measured at the first change, as many runs make none."""
        return len(dumps(self._document))

    def get(self, pointer: str = "", default: Any = None) -> Any:
        """A copy of the value at `pointer`, or `default`."""
        with self._lock:
            value = self._find(_parts(pointer))
            return default if value is _ABSENT else plain(value)

    def set(self, pointer: str, value: Any) -> None:
        """Put `value` at `pointer`, creating missing parents as objects."""
        with self._lock:
            self.patch([self._setting(_parts(pointer), value)])

    def append(self, pointer: str, value: Any) -> None:
        """Add `value` to the list at `pointer`, creating the list and its parents if they are missing."""
        parts = _parts(pointer)
        with self._lock:
            target = self._find(parts)
            if target is _ABSENT or target is None:
                self.patch([self._setting(parts, [value])])
            elif isinstance(target, list):
                self.patch([{"op": "add", "path": f"{pointer}/-", "value": value}])
            else:
                raise StateError(f"cannot append at {pointer!r}: it holds a {type(target).__name__}, not a list")

    def delete(self, pointer: str) -> None:
        """Remove the value at `pointer`, if there is one."""
        with self._lock:
            if self._find(_parts(pointer)) is not _ABSENT:
                self.patch([{"op": "remove", "path": pointer}])

    def patch(self, operations: Iterable[Mapping[str, Any]]) -> None:
        """Apply a JSON Patch (RFC 6902) as one change."""
        with self._lock:
            done: list[Operation] = []
            undo: list[Operation] = []
            size = self._size
            try:
                for operation in operations:
                    for step in self._steps(operation):
                        undo.append(self._apply(step))
                        done.append(step)
                self._check_size(size, done)
            except BaseException:
                self._document = jsonpatch.apply_patch(self._document, undo[::-1], in_place=True)
                self._size = size
                raise
            if done and self._on_change:
                self._on_change(done)

    @contextmanager
    def held(self) -> Iterator[dict[str, Any]]:
        """The state itself, to read only, while no change can be made."""
        with self._lock:
            yield self._document

    def _find(self, parts: list[str]) -> Any:
        value: Any = self._document
        for part in parts:
            value = _child(value, part)
        return value

    def _setting(self, parts: list[str], value: Any) -> Operation:
        while len(parts) > 1 and ((parent := self._find(parts[:-1])) is _ABSENT or parent is None):
            parts, value = parts[:-1], ([value] if parts[-1] == "-" else {parts[-1]: value})
        return {"op": "add" if self._find(parts) is _ABSENT else "replace", "path": _path(parts), "value": value}

    def _steps(self, operation: Mapping[str, Any]) -> Iterator[Operation]:
        """Say any operation with add, replace and remove, each of which is simple to undo."""
        match operation:
            case {"op": "remove", "path": str(path)}:
                yield {"op": "remove", "path": path}
            case {"op": "add" | "replace" as op, "path": str(path), "value": value}:
                yield {"op": op, "path": path, "value": value}
            case {"op": "test", "path": str(path), "value": value}:
                if not same(self.get(path, _ABSENT), plain(value)):
                    raise StateError(f"the test at {path!r} failed")
            case {"op": "copy" | "move" as op, "path": str(path), "from": str(source)}:
                if (value := self.get(source, _ABSENT)) is _ABSENT:
                    raise StateError(f"cannot {op} from {source!r}: nothing is there")
                if op == "move" and path.startswith(f"{source}/"):
                    raise StateError(f"cannot move {source!r} into itself")
                if op == "move":
                    yield {"op": "remove", "path": source}
                yield {"op": "add", "path": path, "value": value}
            case _:
                raise StateError(f"not a JSON Patch operation: {operation!r:.200}")

    def _apply(self, step: Operation) -> Operation:
        """Make one step and return its inverse."""
        op, parts = step["op"], _parts(step["path"])
        if "__proto__" in parts or ("constructor", "prototype") in pairwise(parts):
            raise StateError("browsers refuse a patch through `__proto__` or `constructor/prototype`")
        data = dumps(step.get("value"))
        check_depth(b"[" * len(parts) + data + b"]" * len(parts), self._limits.json_depth)
        if op != "remove":
            # Two copies: the event may wait to be sent while later changes reach into the state's own.
            step["value"] = loads(data)
        old, overhead = self._find(parts), 0
        if not parts:
            if not isinstance(step.get("value"), dict):
                raise StateError("the state as a whole must be a JSON object")
            step["op"] = op = "replace"
            self._document = loads(data)
        else:
            parent = self._find(parts[:-1])
            if isinstance(parent, list) and op == "add":
                old, parts[-1] = _ABSENT, str(len(parent)) if parts[-1] == "-" else parts[-1]
            _change(parent, parts[-1], op, loads(data), step["path"])
            has_comma = len(parent) > (op != "remove")
            overhead = has_comma + (len(dumps(parts[-1])) + 1 if isinstance(parent, dict) else 0)
        self._size += 0 if op == "remove" else len(data) + overhead
        if old is _ABSENT:
            return {"op": "remove", "path": _path(parts)}
        self._size -= len(dumps(old)) + overhead
        return {"op": "add" if op == "remove" else "replace", "path": _path(parts), "value": old}

    def _check_size(self, before: int, change: list[Operation]) -> None:
        limit = self._limits.state_bytes
        if self._size > max(limit, before):
            raise LimitExceeded(f"The shared state would pass the limit of {limit} bytes (Limits.state_bytes)")
        if len(change) > 1 and len(dumps(change)) > MAX_PAYLOAD_SIZE:
            raise LimitExceeded(f"The patch is over the limit of {MAX_PAYLOAD_SIZE} bytes for one event. Split it")


def check_size(document: dict[str, Any], limits: Limits) -> int:
    if (size := len(dumps(document))) > limits.state_bytes:
        raise LimitExceeded(f"The state is over the limit of {limits.state_bytes} bytes (Limits.state_bytes)")
    return size


def _change(parent: Any, key: str, op: str, value: Any, path: str) -> None:
    if op != "add" and _child(parent, key) is _ABSENT:
        raise StateError(f"cannot {op} {path!r}: nothing is there")
    if isinstance(parent, list) and (index := _index(key)) is not None and index <= len(parent):
        parent[index : index + (op != "add")] = [] if op == "remove" else [value]
    elif not isinstance(parent, dict):
        raise StateError(f"cannot {op} {path!r}: its parent is not an object, or a list that is long enough")
    elif op == "remove":
        del parent[key]
    else:
        parent[key] = value


def _child(value: Any, key: str) -> Any:
    if isinstance(value, dict):
        return value.get(key, _ABSENT)
    if isinstance(value, list) and (index := _index(key)) is not None and index < len(value):
        return value[index]
    return _ABSENT


def _index(key: str) -> int | None:
    return int(key) if key.isdecimal() and key == str(int(key)) else None


def _parts(pointer: str) -> list[str]:
    try:
        return list(JsonPointer(pointer).parts)
    except JsonPointerException as error:
        raise StateError(f"{pointer!r} is not a JSON Pointer such as '/a/b': {error}") from None


def _path(parts: list[str]) -> str:
    return str(JsonPointer.from_parts(parts).path)
