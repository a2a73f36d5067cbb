from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any

from ..events import StreamEvent


class StreamConverter(ABC):
    """Turns StreamEvents into one protocol's chunks. One instance serves one stream; the transport frames them."""

    @abstractmethod
    def convert(self, event: StreamEvent) -> list[dict[str, Any]]:
        """The chunks for `event`, often none."""

    @abstractmethod
    def done_marker(self) -> str:
        """What to write, as it is, after the last chunk."""

    def content_type(self) -> str:
        return "text/event-stream"
