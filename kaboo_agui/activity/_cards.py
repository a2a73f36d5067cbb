"""What a card holds. `asdict()` gives each part in kaboo-react's own shape."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal

from ._arguments import Arguments

GroupStatus = Literal["active", "completed", "interrupted", "stopped", "error"]
ToolStatus = Literal["running", "success", "error", "cancelled"]


def _present(**fields: Any) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if value is not None}


@dataclass(frozen=True, slots=True)
class Usage:
    input_tokens: int = 0
    output_tokens: int = 0
    total_tokens: int = 0
    cache_read_input_tokens: int = 0
    cache_write_input_tokens: int = 0
    cost: float | None = None

    def asdict(self) -> dict[str, Any]:
        return _present(
            inputTokens=self.input_tokens,
            outputTokens=self.output_tokens,
            totalTokens=self.total_tokens,
            cacheReadInputTokens=self.cache_read_input_tokens or None,
            cacheWriteInputTokens=self.cache_write_input_tokens or None,
            cost=self.cost,
        )


@dataclass(frozen=True, slots=True)
class RunError:
    message: str
    code: str | None = None

    def asdict(self) -> dict[str, Any]:
        return _present(message=self.message, code=self.code)


@dataclass(frozen=True, slots=True)
class ToolOutcome:
    """How a call of the entry agent ended."""

    status: Literal["success", "error"]
    error: str | None = None
    fix: str | None = None

    def asdict(self) -> dict[str, Any]:
        return _present(status=self.status, error=self.error, fix=self.fix)


@dataclass(slots=True)
class Text:
    """One message in a card's timeline."""

    deltas: list[str] = field(default_factory=list)

    @property
    def text(self) -> str:
        return "".join(self.deltas)


@dataclass(slots=True, eq=False)
class ToolCall:
    """One tool row of a card. Times are epoch milliseconds."""

    id: str
    name: str
    group_id: str
    started_at: float
    status: ToolStatus = "running"
    label: str | None = None
    result: str | None = None
    ended_at: float | None = None
    error: str | None = None
    fix: str | None = None
    arguments: Arguments = field(default_factory=Arguments, repr=False)

    @property
    def input(self) -> Any:
        """The arguments as far as they have been written, or None."""
        return next(iter(self.arguments.read()), None)

    def asdict(self) -> dict[str, Any]:
        return {
            **_present(toolUseId=self.id, toolName=self.name, status=self.status, startedAt=self.started_at),
            **({"toolInput": self.input} if self.arguments.read() else {}),
            **_present(
                toolLabel=self.label, toolResult=self.result, endedAt=self.ended_at, error=self.error, fix=self.fix
            ),
        }


@dataclass(slots=True, eq=False)
class Group:
    """One invocation of a sub-agent, drawn as one card."""

    id: str
    title: str
    agent_name: str
    parent_group: str | None = None
    tool_call_id: str | None = None
    task: str | None = None
    run_id: str | None = None
    run_ids: list[str] = field(default_factory=list)
    status: GroupStatus = "active"
    tools: list[ToolCall] = field(default_factory=list)
    timeline: list[Text | ToolCall] = field(default_factory=list)
    trace_id: str | None = None
    usage: Usage | None = None
    structured_output: dict[str, Any] | None = None
    output_schema_name: str | None = None
    error: str | None = None

    @property
    def text(self) -> str:
        """All that the agent wrote, with a blank line between messages."""
        return "\n\n".join(entry.text for entry in self.timeline if isinstance(entry, Text) and entry.deltas)

    def asdict(self) -> dict[str, Any]:
        return {
            "title": self.title,
            "agentName": self.agent_name,
            "parentGroup": self.parent_group,
            "toolCallId": self.tool_call_id,
            "task": self.task,
            "runId": self.run_id,
            "runIds": list(self.run_ids),
            "status": self.status,
            "tools": [call.asdict() for call in self.tools],
            "timeline": [
                {"type": "text", "text": entry.text}
                if isinstance(entry, Text)
                else {"type": "tool", "toolUseId": entry.id}
                for entry in self.timeline
            ],
            **_present(
                traceId=self.trace_id,
                usage=self.usage and self.usage.asdict(),
                structuredOutput=self.structured_output,
                outputSchemaName=self.output_schema_name,
                error=self.error,
            ),
        }
