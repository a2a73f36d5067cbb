"""What a browser remembers of a thread, kept up from its events."""

from __future__ import annotations

from copy import deepcopy
from typing import Any

import jsonpatch

Json = dict[str, Any]


class ThreadView:
    def __init__(self) -> None:
        self.events: list[Json] = []
        self.messages: list[Json] = []
        self.state: Any = {}
        self.interrupts: list[Json] = []
        self.pending_calls: list[Json] = []
        self._messages_by_id: dict[str, Json] = {}
        self._calls: dict[str, Json] = {}

    def add(self, message: Json) -> Json:
        """Append a message unless its id is known, and return the one that is kept."""
        kept = self._messages_by_id.setdefault(message["id"], message)
        if kept is message:
            self.messages.append(message)
        return kept

    def apply(self, event: Json) -> None:
        self.events.append(event)
        match event["type"]:
            case "RUN_STARTED":
                for message in event.get("input", {}).get("messages", ()):
                    self.add(deepcopy(message))
            case "RUN_FINISHED":
                outcome = event.get("outcome", {})
                self.interrupts = outcome.get("interrupts", [])
                self.pending_calls = [self._calls[i] for i in outcome.get("pendingToolCallIds", ()) if i in self._calls]
            case "TEXT_MESSAGE_START" | "REASONING_MESSAGE_START":
                self._open(event, event["messageId"], event.get("role", "assistant")).setdefault("content", "")
            case "TEXT_MESSAGE_CONTENT" | "REASONING_MESSAGE_CONTENT":
                self._messages_by_id[event["messageId"]]["content"] += event["delta"]
            case "TOOL_CALL_START":
                self._start_call(event)
            case "TOOL_CALL_ARGS":
                self._calls[event["toolCallId"]]["function"]["arguments"] += event["delta"]
            case "TOOL_CALL_RESULT":
                self._open(event, event["messageId"], "tool").update(
                    toolCallId=event["toolCallId"], content=event["content"]
                )
            case "STATE_SNAPSHOT":
                self.state = deepcopy(event["snapshot"])
            case "STATE_DELTA":
                self.state = jsonpatch.apply_patch(self.state, deepcopy(event["delta"]), in_place=True)

    def _open(self, event: Json, id: str, role: str) -> Json:
        tag = {"subagentRunId": event["subagentRunId"]} if "subagentRunId" in event else {}
        return self.add({"id": id, "role": role, **tag})

    def _start_call(self, event: Json) -> None:
        id = event["toolCallId"]
        self._calls[id] = {"id": id, "type": "function", "function": {"name": event["toolCallName"], "arguments": ""}}
        message = self._open(event, event.get("parentMessageId") or id, "assistant")
        message.setdefault("toolCalls", []).append(self._calls[id])
