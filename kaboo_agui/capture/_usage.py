"""Token counts, in the keys of `EventType.AGENT_COMPLETE`."""

from __future__ import annotations

from collections import defaultdict
from typing import Any

Usage = dict[str, Any]

_KEYS = ("input_tokens", "output_tokens", "total_tokens", "cache_read_input_tokens", "cache_write_input_tokens")


def counted(usage: dict[str, Any], provider: str | None, model: str | None) -> Usage:
    """One model call. Providers differ on whether cached tokens lie inside the input; the total tells."""
    given, output, reported, read, written = (
        usage.get(f"{key}Tokens") or 0 for key in ("input", "output", "total", "cacheReadInput", "cacheWriteInput")
    )
    whole = given if given + output == reported and given >= read + written else given + read + written
    counts = (whole, output, max(reported, whole + output), read, written)
    return {"provider": provider, "model": model, **dict(zip(_KEYS, counts, strict=True))}


def total(calls: list[Usage]) -> Usage:
    return {key: sum([call[key] for call in calls]) for key in _KEYS}


def by_model(calls: list[Usage]) -> list[Usage]:
    groups = defaultdict(list)
    for call in calls:
        groups[call["provider"], call["model"]].append(call)
    return [{"provider": provider, "model": model, **total(group)} for (provider, model), group in groups.items()]
