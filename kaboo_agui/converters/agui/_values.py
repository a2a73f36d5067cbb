"""The values inside AG-UI events: usage, interrupts, and whatever must be cut to fit."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..._json import dumps
from ...limits import MAX_PAYLOAD_SIZE

# JSON spends at most six characters on one, so text this long always fits in an event.
SAFE_LENGTH = MAX_PAYLOAD_SIZE // 6
LABEL_LENGTH = 4000


def text(value: Any) -> str:
    """Any value as the text that a person should see."""
    if isinstance(value, str):
        return value
    return "" if value is None else dumps(value).decode()


def label(value: Any) -> str:
    """A name, task or error message, of a length that a card can show."""
    whole = text(value)
    return whole if len(whole) <= LABEL_LENGTH else whole[:LABEL_LENGTH] + "…"


def placeholder(name: str, size: int) -> str:
    return f"[{label(name)}: {size:,} bytes, too large to show]"


def fitted(value: Any, name: str, room: int = MAX_PAYLOAD_SIZE) -> Any:
    """`value`, or a placeholder if it would not fit in an event."""
    if (isinstance(value, str) and len(value) * 6 < room) or len(data := dumps(value)) <= room:
        return value
    return placeholder(name, len(value.encode(errors="replace") if isinstance(value, str) else data))


def present(**fields: Any) -> dict[str, Any]:
    """The fields that are set: the client fails on a null."""
    return {key: value for key, value in fields.items() if value}


def usage(counts: Mapping[str, Any], *, for_card: bool = False) -> dict[str, Any]:
    """AG-UI counts cached tokens inside the input, and a card adds them on top of it."""
    given, output, total, read, written = (
        value if type(value := counts.get(f"{key}_tokens")) is int and value > 0 else 0
        for key in ("input", "output", "total", "cache_read_input", "cache_write_input")
    )
    whole = given if total in (0, given + output) else given + read + written
    return {
        **({} if for_card else present(provider=label(counts.get("provider")), model=label(counts.get("model")))),
        "inputTokens": max(whole - read - written, 0) if for_card else whole,
        "outputTokens": output,
        "totalTokens": total or whole + output,
        **present(cachedInputTokens=read, cacheWriteInputTokens=written),
    }


def prompt(reason: Any, name: str, room: int) -> dict[str, Any]:
    """An interrupt's `metadata`. kaboo-react draws nothing without a `type`."""
    if not (isinstance(reason, dict) and reason.get("type")):
        return {"type": "approval", "message": label(reason) or name}
    if len(dumps(reason)) <= room:
        return reason
    return {key: fitted(value, key, room // len(reason)) for key, value in reason.items()}
