"""Where the events of kaboo-workflows differ from ours."""

from __future__ import annotations

from typing import Any

from ..events import EventType, StreamEvent


def may_be_retried(error: dict[str, Any]) -> bool:
    """It reports each failed model call, also those that Strands goes on to retry."""
    retried = ("ModelThrottledException", "ContextWindowOverflowException")
    return error.get("exception_type") in retried and bool(error.get("stream_group"))


class TeamAnswer:
    """kaboo-workflows leaves a Swarm's or Graph's answer in a node: the `is_chat_reply` one, else the last to end."""

    def __init__(self) -> None:
        self.text = ""
        self._chosen: str | None = None

    def hear(self, event: StreamEvent) -> None:
        """Take an event from below the entry."""
        speaker = str(event.data.get("stream_group") or event.agent_name)
        if event.data.get("is_chat_reply"):
            self._chosen, self.text = speaker, ""
        if self._chosen not in (None, speaker):
            return
        if event.type == EventType.AGENT_COMPLETE:
            self.text = str(event.data.get("text") or "").removesuffix("\n")
        elif event.type == EventType.ERROR:
            self.text = ""
