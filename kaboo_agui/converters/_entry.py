from __future__ import annotations

from ..events import EventType, StreamEvent


class Entry:
    """Tells the entry agent's events from the rest. Show it every event of one stream, in order.

    Names repeat, so they count only where there is no group. It reads only fields: kaboo-workflows has its own class.
    """

    def __init__(self, name: str) -> None:
        self._name = name
        self._group: str | None = None
        self._begun = False

    def owns(self, event: StreamEvent) -> bool:
        data = event.data
        if not self._begun and event.type != EventType.SESSION_START:
            self._begun = True
            # kaboo-workflows' own queue gives the entry a group and no mark, but opens the stream with it.
            is_root = event.type == EventType.STREAM_GROUP_START and not (
                data.get("parent_group") or data.get("tool_call_id")
            )
            if is_root and event.agent_name == self._name:
                self._group = data.get("stream_group")
        if data.get("inline_chat_owner"):
            return True
        group = data.get("stream_group")
        return bool(group == self._group if group else event.agent_name == self._name)
