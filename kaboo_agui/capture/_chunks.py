"""A model's chunks on their way to Strands, with each block's deltas joined into one."""

from __future__ import annotations

import asyncio
from collections import deque
from typing import Any, NamedTuple

Chunk = dict[str, Any]


class Kind(NamedTuple):
    """The keys under which a delta holds its text."""

    outer: str
    inner: str = ""


_KINDS = {kind.outer: kind for kind in (Kind("text"), Kind("toolUse", "input"), Kind("reasoningContent", "text"))}


class Merged:
    """Strands is woken only for what it times or counts, as each wake resumes all the generators above it."""

    def __init__(self) -> None:
        self.ready: deque[Chunk] = deque()
        self.is_wanted = asyncio.Event()
        self.texts: list[str] = []
        """Of the block that is being joined."""
        self._kind: Kind | None = None
        self._has_begun = False

    def add(self, chunk: Chunk) -> Kind | None:
        """Returns the chunk's kind if more of that kind may go straight into `texts`."""
        kind, text = _fragment(chunk)
        if kind is not self._kind:
            self.end_block()
            self._kind = kind
        if kind and self._has_begun:
            self.texts.append(text)
            return kind
        self.ready.append(chunk)
        is_first_byte = not self._has_begun and ("contentBlockStart" in chunk or "contentBlockDelta" in chunk)
        if is_first_byte or "metadata" in chunk:
            self._has_begun |= is_first_byte
            self.is_wanted.set()
        return kind

    def end_block(self) -> None:
        if self._kind and self.texts:
            text, (outer, inner) = "".join(self.texts), self._kind
            self.ready.append({"contentBlockDelta": {"delta": {outer: {inner: text} if inner else text}}})
            self.texts = []


def _fragment(chunk: Chunk) -> tuple[Kind | None, str]:
    """The kind and text of a delta that holds nothing else, such as a signature or a call's name."""
    if "contentBlockDelta" in chunk and len(delta := chunk["contentBlockDelta"]["delta"]) == 1:
        [(outer, text)] = delta.items()
        if (kind := _KINDS.get(outer)) and kind.inner:
            text = text.get(kind.inner) if len(text) == 1 else None
        if kind and text:
            return kind, text
    return None, ""
