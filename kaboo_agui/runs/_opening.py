"""The frames that open a stored run. They keep its messages whole, and are cut to fit only on the way out."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Self

from .._json import dumps, sse
from ..converters.agui import fitted, placeholder
from ..limits import MAX_PAYLOAD_SIZE
from ..store import Entry, Kind
from ._content import name_of
from ._frames import read_frames
from ._request import Data

_NAME_LENGTH = 60


@dataclass
class Opening:
    thread_id: str
    run_id: str
    timestamp: int
    messages: list[Data]
    references: list[Data]

    @classmethod
    def read(cls, frames: bytes) -> Self:
        start, *metas = read_frames(frames)
        messages = start.get("input", {}).get("messages", [])
        references = metas[-1]["value"].get("references", []) if metas else []
        return cls(start["threadId"], start["runId"], start["timestamp"], messages, references)

    @property
    def ids(self) -> dict[str, str]:
        return {"threadId": self.thread_id, "runId": self.run_id}

    @property
    def prompt(self) -> Data | None:
        return next((message for message in reversed(self.messages) if message["role"] == "user"), None)

    def frames(self, *, with_input: bool) -> bytes:
        start: Data = {"type": "RUN_STARTED", **self.ids, "protocolVersion": "1.0", "timestamp": self.timestamp}
        if with_input and self.messages:
            start["input"] = {**self.ids, "messages": self.messages}
        if (prompt := self.prompt) is None:
            return sse([start])
        value: Data = {"messageId": prompt["id"], "createdAt": self.timestamp}
        if self.references and fitted(self.references, "references") is self.references:
            value["references"] = self.references
        return sse(
            [start, {"type": "CUSTOM", "name": "kaboo.message_meta", "value": value, "timestamp": self.timestamp}]
        )

    def redact(self, text: str | None, run: int) -> list[Entry]:
        """The entry to store again, if a guardrail has replaced the user's message with `text`."""
        if text is None or self.prompt is None:
            return []
        self.prompt["content"] = text
        return [Entry(Kind.INPUT, run, run, self.frames(with_input=True))]

    def thread_name(self) -> str | None:
        """The start of the first thing that the user said."""
        content = next((message["content"] for message in self.messages if message["role"] == "user"), "")
        text = content if isinstance(content, str) else " ".join(part.get("text", "") for part in content)
        return " ".join("".join(c if c.isprintable() else " " for c in text[:_NAME_LENGTH]).split()) or None


def for_replay(frames: bytes) -> bytes:
    """Put placeholders for the largest parts until RUN_STARTED fits in an event."""
    excess = len(frames) - MAX_PAYLOAD_SIZE
    if excess <= 0:
        return frames
    opening = Opening.read(frames)
    places = [place for message in opening.messages for place in _places(message)]
    for size, holder, key in sorted(places, key=lambda place: -place[0]):
        if excess > 0 and size > 1000:
            holder[key] = _stand_in(holder[key])
            excess -= size - len(dumps(holder[key]))
    dropped = 0
    while excess > 0 and dropped < len(opening.messages):
        excess -= len(dumps(opening.messages[dropped]))
        dropped += 1
    del opening.messages[:dropped]
    return opening.frames(with_input=True)


def _places(message: Data) -> list[tuple[int, Any, Any]]:
    content = message.get("content")
    if isinstance(content, list):
        return [(len(dumps(part)), content, index) for index, part in enumerate(content)]
    return [(len(dumps(content)), message, "content")] if content else []


def _stand_in(part: Any) -> Any:
    if isinstance(part, str):
        return placeholder("The message", len(part.encode()))
    if part["type"] == "text":
        return {"type": "text", "text": _stand_in(part["text"])}
    return {"type": "text", "text": placeholder(name_of(part), len(part["source"]["value"].rstrip("=")) * 3 // 4)}
