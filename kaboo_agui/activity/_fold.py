"""The effect of each AG-UI event on the cards."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from .._json import dumps
from .._time import milliseconds
from ._cards import Group, RunError, Text, ToolCall, ToolOutcome, Usage

Event = Mapping[str, Any]

_COUNTS = ("inputTokens", "outputTokens", "totalTokens", "cachedInputTokens", "cacheWriteInputTokens")


def fold(events: Iterable[Event]) -> Activity:
    """The activity after these events, which are dicts as they are on the wire."""
    activity = Activity()
    for event in events:
        activity.feed(event)
    return activity


class Activity:
    """kaboo-react's activity state. Feed it a thread's events in order, and read it at any point."""

    def __init__(self) -> None:
        self.groups: dict[str, Group] = {}
        self.usage_by_run: dict[str, Usage] = {}
        self.trace_by_run: dict[str, str] = {}
        self.tool_outcomes: dict[str, ToolOutcome] = {}
        self.error_by_run: dict[str, RunError] = {}
        self._run_id: str | None = None
        self._children: dict[str | None, list[Group]] = {}
        self._active: dict[str, Group] = {}
        self._owners: dict[tuple[str, str], str] = {}
        self._texts: dict[tuple[str, str], Text] = {}
        self._calls: dict[tuple[str, str], ToolCall] = {}

    def feed(self, event: Event) -> None:
        if handler := _HANDLERS.get(event["type"]):
            handler(self, event)

    def settle(self, at: float | None = None) -> None:
        """Stop what is still active. A run's end does this; call it yourself when the connection breaks."""
        for group in self._active.values():
            group.status = "stopped"
            for call in group.tools:
                if call.status == "running":
                    call.status, call.ended_at = "cancelled", milliseconds() if at is None else at
        self._active.clear()

    def top_level(self) -> list[Group]:
        """The cards that stand in the chat itself, in order of arrival."""
        return list(self._children.get(None, ()))

    def children(self, group_id: str) -> list[Group]:
        """The cards directly inside this one."""
        return list(self._children.get(group_id, ()))

    def working(self) -> list[Group]:
        """The agents that are active now, at any depth."""
        return list(self._active.values())

    def calls_in_flight(self) -> list[ToolCall]:
        """Sub-agents' calls that have no result yet. Their `input` holds what has streamed so far."""
        return [call for call in self._calls.values() if call.status == "running"]

    def asdict(self) -> dict[str, Any]:
        optional = {
            "usageByRun": {run: usage.asdict() for run, usage in self.usage_by_run.items()},
            "traceByRun": dict(self.trace_by_run),
            "toolOutcomes": {call: outcome.asdict() for call, outcome in self.tool_outcomes.items()},
            "errorByRun": {run: error.asdict() for run, error in self.error_by_run.items()},
        }
        groups = {group.id: group.asdict() for group in self.groups.values()}
        return {"groups": groups, **{key: value for key, value in optional.items() if value}}

    def _run_started(self, event: Event) -> None:
        self._run_id = event["runId"]

    def _run_finished(self, event: Event) -> None:
        if event.get("usage"):
            self.usage_by_run[event["runId"]] = _usage(event["usage"])
        if trace_id := _meta(event, "traceId"):
            self.trace_by_run[event["runId"]] = trace_id
        if _outcome(event) != "interrupt":
            self.settle(event.get("timestamp"))

    def _run_error(self, event: Event) -> None:
        self._note_error(event)
        self.settle(event.get("timestamp"))

    def _custom(self, event: Event) -> None:
        if event["name"] == "kaboo.run_error" and isinstance(event.get("value"), Mapping):
            self._note_error(event["value"])

    def _note_error(self, error: Event) -> None:
        if self._run_id is not None:
            message = _string(error, "message") or ""
            self.error_by_run[self._run_id] = RunError(
                message if message.strip() else "The run failed.", _string(error, "code") or None
            )

    def _subagent_started(self, event: Event) -> None:
        group = self.groups.get(event["subagentRunId"]) or self._add_group(event)
        group.status = "active"
        self._active[group.id] = group
        if self._run_id is not None and self._run_id not in group.run_ids:
            group.run_ids.append(self._run_id)

    def _add_group(self, event: Event) -> Group:
        title = _meta(event, "title")
        group = self.groups[event["subagentRunId"]] = Group(
            id=event["subagentRunId"],
            title=event["name"] if title is None else title,
            agent_name=event["name"],
            parent_group=event.get("parentSubagentRunId"),
            tool_call_id=event.get("parentToolCallId"),
            task=_meta(event, "task"),
            run_id=self._run_id,
            trace_id=_meta(event, "traceId"),
        )
        self._children.setdefault(group.parent_group, []).append(group)
        return group

    def _subagent_finished(self, event: Event) -> None:
        if (group := self._end_group(event)) is None:
            return
        group.status = "interrupted" if _outcome(event) == "suspended" else "completed"
        if isinstance(event.get("result"), dict):
            group.structured_output = event["result"]
        group.output_schema_name = _meta(event, "outputSchema", group.output_schema_name)
        metadata = event.get("metadata") or {}
        if isinstance(metadata.get("usage"), dict):
            group.usage = _usage([metadata["usage"]], _number(metadata, "cost"))

    def _subagent_error(self, event: Event) -> None:
        if (group := self._end_group(event)) is None:
            return
        if event.get("code") == "CANCELLED":
            group.status = "stopped"
        else:
            group.status, group.error = "error", event.get("message") or group.error

    def _end_group(self, event: Event) -> Group | None:
        self._active.pop(event["subagentRunId"], None)
        return self.groups.get(event["subagentRunId"])

    def _opener(self, event: Event, key: str) -> Group | None:
        """The group of a start event, remembered so that later events of that id need no tag."""
        if (tag := event.get("subagentRunId")) is None:
            return None
        self._owners[key, event[key]] = tag
        return self.groups.get(tag)

    def _owner(self, event: Event, key: str) -> str:
        return event.get("subagentRunId") or self._owners.get((key, event[key]), "")

    def _text_start(self, event: Event) -> None:
        if group := self._opener(event, "messageId"):
            self._add_text(group, event["messageId"])

    def _text_content(self, event: Event) -> None:
        if group := self.groups.get(self._owner(event, "messageId")):
            entry = self._texts.get((group.id, event["messageId"])) or self._add_text(group, event["messageId"])
            entry.deltas.append(event["delta"])

    def _add_text(self, group: Group, message_id: str) -> Text:
        entry = self._texts[group.id, message_id] = Text()
        group.timeline.append(entry)
        return entry

    def _call_start(self, event: Event) -> None:
        if (group := self._opener(event, "toolCallId")) is None:
            return
        if call := self._calls.get((group.id, event["toolCallId"])):
            call.status = "running"
            call.arguments.restart()
            return
        call = ToolCall(event["toolCallId"], event["toolCallName"], group.id, _time(event), label=_meta(event, "label"))
        self._calls[group.id, call.id] = call
        group.tools.append(call)
        group.timeline.append(call)

    def _call_args(self, event: Event) -> None:
        if call := self._calls.get((self._owner(event, "toolCallId"), event["toolCallId"])):
            call.arguments.append(event["delta"])

    def _call_result(self, event: Event) -> None:
        owner, status = self._owner(event, "toolCallId"), _meta(event, "status")
        if call := self._calls.get((owner, event["toolCallId"])):
            content = event["content"]
            call.result = content if isinstance(content, str) else dumps(content).decode()
            call.status = "error" if status == "error" else "success"
            call.ended_at = _time(event)
            call.error, call.fix = _meta(event, "error", call.error), _meta(event, "fix", call.fix)
            call.label = _meta(event, "label", call.label)
        elif not owner and status in ("success", "error"):
            self.tool_outcomes[event["toolCallId"]] = ToolOutcome(
                "error" if status == "error" else "success", _meta(event, "error"), _meta(event, "fix")
            )


_HANDLERS: dict[str, Callable[[Activity, Event], None]] = {
    "RUN_STARTED": Activity._run_started,
    "RUN_FINISHED": Activity._run_finished,
    "RUN_ERROR": Activity._run_error,
    "CUSTOM": Activity._custom,
    "SUBAGENT_STARTED": Activity._subagent_started,
    "SUBAGENT_FINISHED": Activity._subagent_finished,
    "SUBAGENT_ERROR": Activity._subagent_error,
    "TEXT_MESSAGE_START": Activity._text_start,
    "TEXT_MESSAGE_CONTENT": Activity._text_content,
    "TOOL_CALL_START": Activity._call_start,
    "TOOL_CALL_ARGS": Activity._call_args,
    "TOOL_CALL_RESULT": Activity._call_result,
}


def _time(event: Event) -> float:
    timestamp: float | None = event.get("timestamp")
    return milliseconds() if timestamp is None else timestamp


def _outcome(event: Event) -> str | None:
    return _string(event.get("outcome") or {}, "type")


def _string(source: Event, key: str) -> str | None:
    value = source.get(key)
    return value if isinstance(value, str) else None


def _number(source: Event, key: str) -> float | None:
    value = source.get(key)
    return value if isinstance(value, int | float) and not isinstance(value, bool) else None


def _meta(event: Event, key: str, default: str | None = None) -> str | None:
    value = _string(event.get("metadata") or {}, key)
    return default if value is None else value


def _usage(entries: list[Event], cost: float | None = None) -> Usage:
    read, written, total, cache_read, cache_written = (
        int(sum(_number(entry, key) or 0 for entry in entries)) for key in _COUNTS
    )
    return Usage(read, written, total, cache_read, cache_written, cost)
