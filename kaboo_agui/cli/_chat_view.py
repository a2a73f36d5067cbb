"""One turn of the terminal chat, drawn from its AG-UI events."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from rich.console import Console, RenderableType
from rich.console import Group as Stack
from rich.text import Text

from .._json import dumps
from .._terminal import printable
from ..activity import Activity, Group
from ..activity import Text as Message

Event = Mapping[str, Any]

_MARKS = {
    "active": ("●", "cyan"),
    "running": ("●", "cyan"),
    "completed": ("✓", "green"),
    "success": ("✓", "green"),
    "interrupted": ("?", "yellow"),
    "stopped": ("■", "yellow"),
    "cancelled": ("■", "yellow"),
    "error": ("✗", "red"),
}
_NOTE_LENGTH = 200


@dataclass(slots=True)
class _Call:
    name: str
    status: str = "running"
    error: str | None = None


class TurnView:
    """Prints what is finished, and renders what is not: the last line of text and the agents at work.

    `answer` gets the entry's text and `notes` the rest. Unless `live`, text goes out as it comes, and unwrapped.
    """

    def __init__(self, answer: Console, notes: Console, *, live: bool) -> None:
        self._answer, self._notes, self._live = answer, notes, live
        self._activity = Activity()
        self._calls: dict[str, _Call] = {}
        self._cards: dict[str, Group] = {}
        self._not_run: set[str] = set()
        self._line, self._style = "", ""
        self._in_line = False
        self.interrupts: list[dict[str, Any]] = []
        self.failed = False

    def take_interrupts(self) -> list[tuple[str | None, dict[str, Any]]]:
        """What the run has paused for, each with the title of the sub-agent that asks."""
        taken, self.interrupts = self.interrupts, []
        groups = (self._activity.groups.get(interrupt.get("subagentRunId", "")) for interrupt in taken)
        return [(group.title if group else None, interrupt) for group, interrupt in zip(groups, taken, strict=True)]

    def feed(self, event: Event) -> None:
        self._activity.feed(event)
        if event["type"] == "TOOL_CALL_RESULT" and "status" not in event.get("metadata", {}):
            self._not_run.add(event["toolCallId"])
        if event["type"] == "SUBAGENT_STARTED":
            self._cards[event.get("parentToolCallId", "")] = self._activity.groups[event["subagentRunId"]]
        elif "subagentRunId" not in event:
            self._feed_entry(event)

    def _feed_entry(self, event: Event) -> None:
        match event["type"]:
            case "TEXT_MESSAGE_CONTENT":
                self._write(event["delta"], "")
            case "REASONING_MESSAGE_CONTENT" if self._live:
                self._write(event["delta"], "dim italic")
            case "TEXT_MESSAGE_END" | "REASONING_MESSAGE_END":
                self._end_line()
            case "TOOL_CALL_START":
                self._calls[event["toolCallId"]] = _Call(event["toolCallName"])
            case "TOOL_CALL_RESULT" if event["toolCallId"] in self._calls:
                outcome = self._activity.tool_outcomes.get(event["toolCallId"])
                self._settle(event["toolCallId"], *((outcome.status, outcome.error) if outcome else ("success", None)))
            case "CUSTOM" if event["name"] == "kaboo.run_error":
                self._fail(event["value"]["message"])
            case "RUN_ERROR":
                self._finish({})
                self._fail(event["message"])
            case "RUN_FINISHED":
                self._finish(event.get("outcome") or {})
                if event.get("result") is not None:
                    self._write(dumps(event["result"]).decode() + "\n", "")

    def _write(self, delta: str, style: str) -> None:
        if not (text := printable(delta)):
            return
        self._in_line = not text.endswith("\n")
        if not self._live:
            self._answer.file.write(text)
            self._answer.file.flush()
            return
        # Only the last row stays in the live area, so a long answer is not drawn again and again.
        done, _, last = (self._line + text).rpartition("\n")
        if done or "\n" in text:
            self._answer.print(Text(done, style))
        *rows, self._line = (row.plain for row in Text(last).wrap(self._answer, self._answer.width - 1))
        if last.endswith(" ") and not self._line.endswith(" "):
            self._line += " "
        self._style = style
        if rows:
            self._answer.print(Text("\n".join(rows), style))

    def _end_line(self) -> None:
        if self._in_line:
            self._write("\n", self._style)

    def _settle(self, call_id: str, status: str, error: str | None) -> None:
        call = self._calls.pop(call_id)
        call.status, call.error = status, error
        self._notes.print(Stack(*self._rows(call_id, call, "", "")))

    def _finish(self, outcome: Event) -> None:
        self._end_line()
        self.interrupts = outcome.get("interrupts") or []
        if not self.interrupts:
            for call_id in list(self._calls):
                self._settle(call_id, "cancelled", None)
        if outcome.get("type") == "cancelled" and not self.failed:
            self._notes.print(Text("Stopped.", "yellow"))

    def _fail(self, message: str) -> None:
        self.failed = True
        self._end_line()
        self._notes.print(Text(f"Error: {printable(message)}", "red"))

    def __rich__(self) -> RenderableType:
        rows = [row for call_id, call in self._calls.items() for row in self._rows(call_id, call, "", "")]
        if self._line:
            rows.insert(0, Text(self._line, self._style))
        return Stack(*rows[-max(self._answer.height - 2, 1) :] or [Text("…", "dim")])

    def _rows(self, call_id: str, call: _Call, branch: str, indent: str) -> Iterator[Text]:
        """A call as one row, or as the card that sits at it, with the card's own calls below."""
        if (card := self._cards.get(call_id)) is None:
            yield _row(branch, "cancelled" if call_id in self._not_run else call.status, call.name, "", call.error)
            return
        yield _row(branch, card.status, card.title, "bold", card.error or _latest_words(card))
        for position, tool in enumerate(card.tools, 1):
            fork, trunk = ("└─ ", "   ") if position == len(card.tools) else ("├─ ", "│  ")
            below = _Call(tool.label or tool.name, tool.status, tool.error)
            yield from self._rows(tool.id, below, indent + fork, indent + trunk)


def _latest_words(card: Group) -> str | None:
    last = card.timeline[-1] if card.timeline else None
    if not isinstance(last, Message):
        return card.task
    # While it writes, show the end of its text; afterwards, the start.
    if card.status == "active":
        return "".join(last.deltas[-_NOTE_LENGTH:])[-_NOTE_LENGTH // 4 :]
    return "".join(last.deltas[:_NOTE_LENGTH])


def _row(branch: str, status: str, name: str, style: str, note: str | None) -> Text:
    mark, colour = _MARKS[status]
    parts = [(branch, "dim"), (f"{mark} ", colour), (_one_line(name), style)]
    if note:
        parts.append((f"  {_one_line(note)}", "red" if status == "error" else "dim"))
    return Text.assemble(*parts, no_wrap=True, overflow="ellipsis")


def _one_line(text: str) -> str:
    return " ".join(printable(text[:_NOTE_LENGTH]).split())
