"""A run's AG-UI events in the form that is replayed: as they were sent, but with each message's deltas joined."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any

from .._json import sse
from ..converters.agui import SAFE_LENGTH
from ._frames import Chunk, read_frames

_DELTA_IDS = {
    "TEXT_MESSAGE_CONTENT": "messageId",
    "REASONING_MESSAGE_CONTENT": "messageId",
    "TOOL_CALL_ARGS": "toolCallId",
}
_UNFINISHED_TAIL = 32


class Transcript:
    def __init__(self, chunks: Iterable[Chunk] = ()) -> None:
        self._items: list[bytes | tuple[Chunk, list[str]]] = []
        self._deltas: dict[str, list[str]] = {}
        self._results: dict[str, int] = {}
        self._cards: list[int] = []
        self.redacted_input: str | None = None
        for chunk in chunks:
            self.add(chunk, sse([chunk]))

    def add(self, chunk: Chunk, frame: bytes) -> None:
        type = chunk["type"]
        if id_key := _DELTA_IDS.get(type):
            if (parts := self._deltas.get(chunk[id_key])) is None:
                parts = self._deltas[chunk[id_key]] = []
                self._items.append((chunk, parts))
            parts.append(chunk["delta"])
            return
        if type == "TOOL_CALL_RESULT":
            self._results[chunk["toolCallId"]] = len(self._items)
        elif type == "SUBAGENT_STARTED":
            self._cards.append(len(self._items))
        elif type == "CUSTOM" and chunk["name"] == "kaboo.redacted":
            self._redact(chunk["value"])
        self._items.append(frame)

    def _redact(self, redaction: Any) -> None:
        match redaction:
            case {"target": "output", "ids": list(ids)}:
                for id in ids:
                    self._deltas.get(str(id), []).clear()
            case {"target": "input", "ids": [], "text": str(text)}:
                self.redacted_input = text
                for index in self._cards:  # A team's nodes have the user's message as their task.
                    self._rewrite(index, lambda card: {"metadata": {**card.get("metadata", {}), "task": text}})
            case {"target": "input", "ids": list(ids), "text": str(text)}:
                for index in (self._results[str(id)] for id in ids if str(id) in self._results):
                    self._rewrite(index, lambda result: {"content": text, "metadata": {}})

    def _rewrite(self, index: int, changes: Callable[[Chunk], Chunk]) -> None:
        if isinstance(frame := self._items[index], bytes):
            chunk = read_frames(frame)[0]
            self._items[index] = sse([chunk | changes(chunk)])

    def frames(self) -> bytes:
        return b"".join([item if isinstance(item, bytes) else _joined(*item) for item in self._items])


def _joined(first: Chunk, parts: list[str]) -> bytes:
    pieces = ["".join(parts)]
    if first["type"] == "TOOL_CALL_ARGS" and len(parts) > 1 and not pieces[0].rstrip().endswith("}"):
        # A card shows the last state of broken-off arguments that it could parse, so it needs the last steps.
        pieces = ["".join(parts[:-_UNFINISHED_TAIL]), *parts[-_UNFINISHED_TAIL:]]
    return sse(
        {**first, "delta": piece[start : start + SAFE_LENGTH]}
        for piece in pieces
        for start in range(0, len(piece), SAFE_LENGTH)
    )


class Seen:
    """How much of a run someone has had, however that was cut into deltas."""

    def __init__(self) -> None:
        self._sizes: Counter[str | None] = Counter()

    def add(self, chunks: Iterable[Chunk]) -> None:
        for key, size in map(_measure, chunks):
            self._sizes[key] += size

    def rest_of(self, compacted: list[Chunk]) -> list[Chunk]:
        had, rest = self._sizes.copy(), []
        for chunk in compacted:
            key, size = _measure(chunk)
            if had[key] < size:
                rest.append({**chunk, "delta": chunk["delta"][had[key] :]} if key else chunk)
            had[key] = max(had[key] - size, 0)
        return rest


def _measure(chunk: Chunk) -> tuple[str | None, int]:
    """Deltas count in characters of their message. All other events count as one of a single sequence."""
    return (chunk[id_key], len(chunk["delta"])) if (id_key := _DELTA_IDS.get(chunk["type"])) else (None, 1)
