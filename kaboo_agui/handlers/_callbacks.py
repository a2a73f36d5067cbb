from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

BlockKind = Literal["text", "thinking", "tool-call"]


@dataclass
class StreamHandlers:
    """Callbacks for the entry agent's turn. Each is optional, and may be sync or async."""

    on_block_start: Callable[[BlockKind, int], object] | None = None
    """`(kind, idx)`. `idx` counts the turn's blocks from 0, and one block is open at a time."""
    on_block_end: Callable[[BlockKind, int], object] | None = None
    on_text_delta: Callable[[str], object] | None = None
    on_thinking_delta: Callable[[str], object] | None = None
    on_tool_call_delta: Callable[[str, str], object] | None = None
    """`(name, args)`, where `args` is the next fragment of the JSON text."""
    on_tool_execute: Callable[[str, str, dict[str, Any]], object] | None = None
    """`(id, name, args)`."""
    on_tool_result: Callable[[str, str, str], object] | None = None
    """`(id, name, result)`."""
    on_complete: Callable[[dict[str, Any]], object] | None = None
    """`status` (completed or cancelled), `text`, `usage` and perhaps `structured_output`. A failed run has none."""
