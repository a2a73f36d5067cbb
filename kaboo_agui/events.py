"""The vocabulary that capture, converters and handlers share.

Type names and data keys are those of the package kaboo-workflows, extended where we know more.
Every event of an invocation has `stream_group`, its id; the entry's also have `inline_chat_owner: True`.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from datetime import UTC, datetime
from enum import StrEnum
from functools import partial
from typing import Any

__all__ = ["EventType", "StreamEvent"]


class EventType(StrEnum):
    """What happened. Each member names the keys of its event's `data`."""

    SESSION_START = "session_start"
    """The first event: `session_id`, and `unique_ids` if no other stream reuses this one's group ids."""
    SESSION_END = "session_end"
    """The last event: `status` (completed, interrupted, cancelled or error), `usage`, `usage_by_model`, `trace_id`."""

    STREAM_GROUP_START = "stream_group_start"
    """An invocation begins: `parent_group`, `tool_call_id` (the call it runs in), `stream_title`, `task`, `trace_id`.

    `own_call` names the synthetic call that its card needs, unless it is an `as_tool()` agent.
    `resumed` says that an earlier run began it.
    """
    STREAM_GROUP_END = "stream_group_end"
    """It ends: `status` (completed, cancelled or error). A paused or stopped run leaves this out."""

    AGENT_START = "agent_start"
    AGENT_COMPLETE = "agent_complete"
    """`text`, `usage`, and perhaps `structured_output` with `output_schema_name`.

    `usage` has `input_tokens` (cached ones included), `output_tokens`, `total_tokens`, `cache_read_input_tokens`
    and `cache_write_input_tokens`. The entry's covers the whole tree.
    """
    ERROR = "error"
    """The invocation failed: `text` (safe to show), `code`. The run fails only if it is the entry's."""

    TOKEN = "token"
    """`text`: more of the answer."""
    REASONING = "reasoning"
    """`text`: more of the reasoning."""
    MESSAGE_END = "message_end"
    """One model call's output is over. Later text is a new message."""
    REDACTION = "redaction"
    """A guardrail struck the `target`: `output` (the open message) or `input` (the user's). `text` replaces it.

    For `output`, the replacement follows as a message of its own.
    """

    TOOL_INPUT = "tool_input"
    """Arguments as they are written: `tool_use_id`, `tool_name`, `tool_label`, and `delta`, the next fragment.

    kaboo-workflows sends `input`, all the text so far, in place of `delta`. `delegate` marks an `as_tool()` call.
    """
    TOOL_START = "tool_start"
    """The call is taken up: the keys above, with `tool_input`. `resumed` says that an earlier run announced it."""
    TOOL_END = "tool_end"
    """`tool_use_id`, `tool_name`, `tool_result` (text), `status` (success, error or cancelled), `error`, `fix`."""
    INTERRUPT = "interrupt"
    """A person must answer: `interrupt_id`, `name`, `reason`, `tool_use_id`. `frontend` marks a browser's tool."""

    MULTIAGENT_START = "multiagent_start"
    """A Swarm or Graph begins, in place of AGENT_START: `multiagent_type`."""
    MULTIAGENT_COMPLETE = "multiagent_complete"
    """It ends, with the keys of AGENT_COMPLETE. The entry's answer has gone before, as a TOKEN."""
    NODE_START = "node_start"
    """In the orchestrator's group: `node_id`, `multiagent_type`, and `node_group`, the node's own group."""
    NODE_STOP = "node_stop"
    """The same keys, with `status` and `text`, the node's answer or its error."""
    HANDOFF = "handoff"
    """`from_node_ids`, `to_node_ids`, `message`."""

    STATE_SNAPSHOT = "state_snapshot"
    """`snapshot`: all of the shared state."""
    STATE_DELTA = "state_delta"
    """`delta`: one change, as a JSON Patch."""
    CUSTOM = "custom"
    """`name` and `value`, from `current_run().emit`."""


@dataclass(slots=True)
class StreamEvent:
    """One thing that happened in a run. Two events are equal whatever their times."""

    type: str
    agent_name: str
    timestamp: datetime = field(default_factory=partial(datetime.now, UTC), compare=False)
    data: dict[str, Any] = field(default_factory=dict)

    def asdict(self) -> dict[str, Any]:
        """The event as plain data, with an ISO 8601 timestamp."""
        return {
            "type": str(self.type),
            "agent_name": self.agent_name,
            "timestamp": self.timestamp.isoformat(),
            "data": dict(self.data),
        }

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> StreamEvent:
        """Read what `asdict` wrote. An event with no timestamp happened now."""
        event = cls(data.get("type", ""), data.get("agent_name", ""), data=data.get("data") or {})
        if when := data.get("timestamp"):
            event.timestamp = when if isinstance(when, datetime) else datetime.fromisoformat(when)
        return event
