"""A pause as plain data: the tree of invocations that wait, and what they wait for. Stores keep these shapes."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, Literal, NotRequired, TypedDict

MOVED_ON = "Skipped: the user moved on without answering."


class Answer(TypedDict, total=False):
    refusal: str
    """Why not, as the model and the person read it. It starts with Declined, Skipped, Expired or No result."""
    dismissed: bool
    """Nobody decided anything, so the agents need not go on."""
    payload: Any
    """An approval's arguments, a browser tool's result, or the response to Strands' own interrupt."""
    echo: str
    """A browser tool's result as it was sent."""


class Ask(TypedDict):
    """One question to a person. Its id is ours: Strands' ids repeat."""

    id: str
    kind: Literal["approval", "frontend", "interrupt"]
    name: str
    reason: Any
    call: str | None
    expires_at: NotRequired[float]
    answer: NotRequired[Answer]
    sent: NotRequired[bool]


class CallRecord(TypedDict):
    id: str
    use_id: str
    name: str
    input: Any
    delegate: bool
    shown: bool
    ask: Ask | None
    refusal: str | None
    children: dict[str, Record | None]
    """The agents that the call's function began, paused or finished. None stands for one that was cancelled."""
    masks: NotRequired[dict[str, str]]
    """The text of each exception that those agents raised, with what a client may see in its place."""


class Record(TypedDict):
    name: str
    start: dict[str, Any]
    """The data of its STREAM_GROUP_START."""
    saved: dict[str, Any]
    result: NotRequired[dict[str, Any]]
    """Only of an agent that finished or failed, whose caller is paused and will ask again."""
    slot: NotRequired[str]
    """Where the thread keeps its history, if it does."""
    calls: list[CallRecord]
    results: dict[str, Any]
    """The finished calls of the paused batch."""
    nodes: dict[str, Record]
    interrupts: dict[str, Ask | None]
    """By Strands' id. None stands for one that only carries a pause from below."""
    usage: list[dict[str, Any]]


def waiting(record: Record) -> Iterator[Record]:
    """The paused invocations, each before those inside it."""
    yield record
    inside = [child for call in record["calls"] for child in call["children"].values()]
    for child in [*inside, *record["nodes"].values()]:
        if child and "result" not in child:
            yield from waiting(child)


def own_asks(record: Record) -> list[Ask]:
    return [ask for ask in (*(call["ask"] for call in record["calls"]), *record["interrupts"].values()) if ask]


def answer_of(record: Record, call: CallRecord) -> Any:
    return next((ask["answer"] for ask in own_asks(record) if ask["call"] == call["id"] and "answer" in ask), {})


def goes_into_history(ask: Ask, record: Record, pause: Record) -> bool:
    """The entry's browser tools need no resume: their answers are plain tool results."""
    return record is pause and ask["kind"] == "frontend"


def open_asks(record: Record | None) -> list[Ask]:
    """What the person has been asked and has not answered."""
    asks = [ask for paused in waiting(record) for ask in own_asks(paused)] if record else []
    return [ask for ask in asks if ask.get("sent") and "answer" not in ask]
