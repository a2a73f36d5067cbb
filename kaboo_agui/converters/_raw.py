from __future__ import annotations

from typing import Any

from ..events import StreamEvent
from ._base import StreamConverter


class RawStreamConverter(StreamConverter):
    """Each event as it is, for NDJSON. `StreamEvent.from_dict` reads a line back."""

    def convert(self, event: StreamEvent) -> list[dict[str, Any]]:
        return [event.asdict()]

    def done_marker(self) -> str:
        return ""

    def content_type(self) -> str:
        return "application/x-ndjson"
