"""StreamEvents to AG-UI events."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, ClassVar

from ..._json import sse
from ...events import EventType, StreamEvent
from ...limits import MAX_PAYLOAD_SIZE
from .._base import StreamConverter
from .._entry import Entry
from .._workflows import TeamAnswer, may_be_retried
from . import _values as values
from ._values import fitted, label, present, text
from ._wire import CANCELLED, REASONING, TEXT, Call, Chunk, Speaker, Wire

Data = dict[str, Any]

_MODEL_OUTPUT = (EventType.TOKEN, EventType.REASONING, EventType.TOOL_START)


class AGUIStreamConverter(StreamConverter):
    """One AG-UI run, valid whatever it is fed.

    A stream that opens with SESSION_START ends at SESSION_END. Any other ends when its entry completes or fails.
    """

    def __init__(self, *, thread_id: str, run_id: str, entry_agent_name: str) -> None:
        self._ids = {"threadId": thread_id, "runId": run_id}
        self._entry_name = entry_agent_name
        self._entry = Entry(entry_agent_name)
        self._wire = Wire()
        self._cards: dict[str, Speaker] = {}
        self._calls: dict[tuple[Speaker, str], Call] = {}
        self._used_ids: set[str] = set()
        self._id_prefix = f"{run_id}:"
        self._interrupts: dict[str, tuple[Speaker, Data]] = {}
        self._usages: list[Data] = []
        self._trace_id = ""
        self._team_answer = TeamAnswer()
        self._started = self._in_session = self._resumed = False

    def convert(self, event: StreamEvent) -> list[Chunk]:
        wire = self._wire
        wire.out = []
        if wire.entry.closed:
            return wire.out
        wire.now = int(event.timestamp.timestamp() * 1000)
        if not self._started:
            self._started = True
            wire.send("RUN_STARTED", wire.entry, **self._ids, protocolVersion="1.0")
        if handle := self._RUN_HANDLERS.get(event.type):
            handle(self, event.data)
        elif (handle_for := self._SPEAKER_HANDLERS.get(event.type)) and not (speaker := self._speaker(event)).closed:
            if speaker.is_retrying and event.type in _MODEL_OUTPUT:
                speaker.is_retrying, speaker.has_recovered, speaker.failure = False, True, None
            handle_for(self, speaker, event.data)
        return wire.out

    def done_marker(self) -> str:
        """Nothing, as the client fails on `[DONE]`, unless the events broke off: then the frames that end the run."""
        if not self._started:
            return ""
        status = "interrupted" if self._interrupts else "cancelled"
        return sse(self.convert(StreamEvent(EventType.SESSION_END, self._entry_name, data={"status": status}))).decode()

    def _speaker(self, event: StreamEvent) -> Speaker:
        data = event.data
        if self._entry.owns(event):
            return self._wire.entry
        self._team_answer.hear(event)
        group = label(data.get("stream_group"))
        card = self._cards.get(group or f"name:{event.agent_name}")
        # kaboo-workflows reuses a group for an agent's next invocation.
        is_start = event.type in (EventType.STREAM_GROUP_START, EventType.AGENT_START)
        if card is None or (card.closed and is_start):
            card = self._cards[group or f"name:{event.agent_name}"] = self._start_card(event, group)
        return card

    def _start_card(self, event: StreamEvent, group: str) -> Speaker:
        wire, data = self._wire, event.data
        name, resumed = label(event.agent_name) or "agent", bool(data.get("resumed"))
        card_id = self._unused(self._id_prefix + group if group else "")
        parent = self._cards.get(label(data.get("parent_group")), wire.entry)
        parent = wire.entry if parent.closed else parent
        anchor = None if data.get("own_call") else self._open_call(parent, label(data.get("tool_call_id")), name)
        if anchor is None:
            call_name = label(data.get("own_call")) or name
            anchor = Call(self._unused(f"{card_id}-call"), call_name, parent, synthetic=True)
            wire.start_call(anchor, resumed=resumed)
        title, task = label(data.get("stream_title")) or name, label(data.get("task"))
        return wire.start_card(card_id, anchor, present(title=title, task=task, traceId=label(data.get("trace_id"))))

    def _open_call(self, parent: Speaker, tool_use_id: str, name: str) -> Call | None:
        """The call that a new card can sit at. kaboo-workflows may name neither the parent nor the call."""
        if call := self._calls.get((parent, tool_use_id)):
            calls = [call]
        elif tool_use_id:
            calls = [call for (_, key), call in self._calls.items() if key == tool_use_id]
        else:
            calls = [call for call in self._calls.values() if call.name == name]
        return next((call for call in calls if call.id in call.owner.calls and not call.card), None)

    def _unused(self, wanted: str) -> str:
        chosen = wanted if wanted and wanted not in self._used_ids else self._wire.new_id()
        self._used_ids.add(chosen)
        return chosen

    def _call(self, speaker: Speaker, data: Data) -> Call:
        tool_use_id = label(data.get("tool_use_id"))
        call = self._calls.get((speaker, tool_use_id))
        if call is None or call.id not in speaker.calls:
            name, resumed = label(data.get("tool_name")) or "tool", bool(data.get("resumed"))
            call = Call(self._unused(tool_use_id), name, speaker, delegate=bool(data.get("delegate")))
            tool_label = label(data.get("tool_label"))
            self._wire.start_call(call, "" if tool_label == name else tool_label, resumed=resumed)
            self._calls[speaker, tool_use_id] = call
        return call

    def _handle_token(self, speaker: Speaker, data: Data) -> None:
        if words := text(data.get("text")):
            self._wire.say(speaker, TEXT, words)

    def _handle_reasoning(self, speaker: Speaker, data: Data) -> None:
        if words := text(data.get("text")):
            self._wire.say(speaker, REASONING, words)

    def _handle_message_end(self, speaker: Speaker, data: Data) -> None:
        self._wire.end_message(speaker)

    def _handle_redaction(self, speaker: Speaker, data: Data) -> None:
        is_output = data.get("target") == "output"
        ids = speaker.said if is_output else data.get("tool_use_ids")
        value = {"target": "output" if is_output else "input", "ids": ids or [], "text": label(data.get("text"))}
        if is_output:
            self._wire.end_message(speaker)
        self._wire.send("CUSTOM", speaker, name="kaboo.redacted", value=value)

    def _handle_tool_input(self, speaker: Speaker, data: Data) -> None:
        call = self._call(speaker, data)
        fragment = text(data["delta"]) if "delta" in data else text(data.get("input"))[call.written :]
        self._wire.write_arguments(call, fragment)

    def _handle_tool_start(self, speaker: Speaker, data: Data) -> None:
        call = self._call(speaker, data)
        if not call.written:
            self._wire.write_arguments(call, text(data.get("tool_input")))
        self._wire.end_arguments(call)

    def _handle_tool_end(self, speaker: Speaker, data: Data) -> None:
        call, content = self._call(speaker, data), text(data.get("tool_result"))
        if data.get("status") == "cancelled":
            # With a status, kaboo-react would not read the row as cancelled.
            self._wire.end_call(call, content or CANCELLED, {})
        elif data.get("status") == "error":
            error = label(data.get("error") or content)
            self._wire.end_call(
                call, content or error, present(status="error", error=error, fix=label(data.get("fix")))
            )
        else:
            self._wire.end_call(call, content, {"status": "success"})
        del self._calls[speaker, label(data.get("tool_use_id"))]

    def _handle_interrupt(self, speaker: Speaker, data: Data) -> None:
        self._interrupts.setdefault(label(data.get("interrupt_id")) or self._wire.new_id(), (speaker, data))

    def _handle_group_start(self, speaker: Speaker, data: Data) -> None:
        self._resumed |= bool(data.get("resumed"))

    def _handle_group_end(self, speaker: Speaker, data: Data) -> None:
        if (anchor := speaker.anchor) is None:
            if data.get("status") == "error":
                self._end_if_last(speaker, data, "error")
            return
        if data.get("status") == "error" and not speaker.has_recovered:
            speaker.failure = speaker.failure or ("", "")
        cancelled = data.get("status") == "cancelled"
        self._wire.end_card(speaker, cancelled=cancelled)
        if anchor.synthetic and cancelled:
            self._wire.end_call(anchor, CANCELLED, {})
        elif anchor.synthetic:
            self._wire.end_call(anchor, "", {"status": "error" if speaker.failure else "success"})

    def _handle_complete(self, speaker: Speaker, data: Data) -> None:
        self._wire.end_message(speaker)
        speaker.failure = None
        usage = data["usage"] if isinstance(data.get("usage"), dict) else {}
        metadata = present(outputSchema=label(data.get("output_schema_name")))
        if usage:
            self._usages.append(usage)
            cost = usage["cost"] if type(usage.get("cost")) in (int, float) else None
            metadata |= present(usage=values.usage(usage, for_card=True), cost=cost)
        speaker.ending = {"outcome": {"type": "success"}, **present(metadata=metadata)}
        if data.get("structured_output") is not None:
            speaker.ending["result"] = fitted(data["structured_output"], "The structured output")
        if speaker is self._wire.entry:
            self._trace_id = label(data.get("trace_id"))
        self._end_if_last(speaker, data, "completed")

    def _handle_team_complete(self, speaker: Speaker, data: Data) -> None:
        # kaboo-workflows leaves a team's answer in one of its nodes.
        if speaker is self._wire.entry and "text" not in data:
            self._handle_token(speaker, {"text": self._team_answer.text})
        self._handle_complete(speaker, data)

    def _handle_error(self, speaker: Speaker, data: Data) -> None:
        self._wire.end_message(speaker)
        speaker.failure = (label(data.get("text") or data.get("message")), label(data.get("code")))
        speaker.is_retrying = may_be_retried(data)
        if not speaker.is_retrying:
            self._end_if_last(speaker, data, "error")

    def _end_if_last(self, speaker: Speaker, data: Data, status: str) -> None:
        if speaker is self._wire.entry:
            if not self._in_session:
                self._handle_session_end({})
        elif not data.get("stream_group"):
            self._handle_group_end(speaker, {"status": status})

    def _handle_session_start(self, data: Data) -> None:
        self._in_session = True
        if data.get("unique_ids"):
            self._id_prefix = ""

    def _handle_session_end(self, data: Data) -> None:
        wire, entry = self._wire, self._wire.entry
        by_model = data.get("usage_by_model")
        usages = (
            [usage for usage in by_model if isinstance(usage, dict)] if isinstance(by_model, list) else self._usages
        )
        usage = present(usage=[values.usage(usage) for usage in usages])
        if entry.failure or data.get("status") == "error":
            self._fail(*entry.failure or ("", ""), usage)
            return
        ending: Data = {"outcome": {"type": "cancelled" if data.get("status") == "cancelled" else "success"}}
        if self._interrupts and data.get("status") != "cancelled":
            ending["outcome"] = self._pause()
        else:
            wire.close(entry)
            ending |= {key: value for key, value in entry.ending.items() if key == "result"}
        metadata = present(traceId=label(data.get("trace_id")) or self._trace_id)
        wire.send("RUN_FINISHED", entry, **self._ids, **ending, **usage, **present(metadata=metadata))

    def _fail(self, message: str, code: str, usage: Data) -> None:
        wire, error = self._wire, {"message": message or "The run failed.", **present(code=code)}
        if self._resumed:
            wire.ensure_visible_message()
        wire.close(wire.entry)
        if self._resumed:
            # After RUN_ERROR the client would hold on to the interrupts that it has just answered.
            wire.out += soft_failure(error, self._ids, wire.now)
        else:
            wire.send("RUN_ERROR", wire.entry, **error, **usage)

    def _pause(self) -> Data:
        interrupts, pending = [], []
        room = MAX_PAYLOAD_SIZE // len(self._interrupts) - 2 * values.LABEL_LENGTH
        for interrupt_id, (speaker, data) in self._interrupts.items():
            call = self._calls.get((speaker, label(data.get("tool_use_id"))))
            if call and data.get("frontend"):
                pending.append(call.id)
                continue
            metadata = values.prompt(data.get("reason"), label(data.get("name")), max(room, values.LABEL_LENGTH))
            fields = present(message=label(metadata.get("message")), toolCallId=call and call.id)
            fields |= present(subagentRunId=speaker.id, metadata=metadata)
            interrupts.append({"id": interrupt_id, "reason": f"kaboo:{label(metadata.get('type'))}", **fields})
        self._wire.suspend(self._wire.entry, interrupts)
        if interrupts:
            return {"type": "interrupt", "interrupts": interrupts}
        return {"type": "success", "pendingToolCallIds": pending}

    def _handle_state_snapshot(self, data: Data) -> None:
        self._wire.send("STATE_SNAPSHOT", self._wire.entry, snapshot=data.get("snapshot") or {})

    def _handle_state_delta(self, data: Data) -> None:
        if isinstance(data.get("delta"), list):
            self._wire.send("STATE_DELTA", self._wire.entry, delta=data["delta"])

    def _handle_custom(self, data: Data) -> None:
        name = label(data.get("name")) or "custom"
        self._wire.send("CUSTOM", self._wire.entry, name=name, value=fitted(data.get("value"), name))

    _RUN_HANDLERS: ClassVar[dict[str, Callable[[AGUIStreamConverter, Data], None]]] = {
        EventType.SESSION_START: _handle_session_start,
        EventType.SESSION_END: _handle_session_end,
        EventType.STATE_SNAPSHOT: _handle_state_snapshot,
        EventType.STATE_DELTA: _handle_state_delta,
        EventType.CUSTOM: _handle_custom,
    }
    _SPEAKER_HANDLERS: ClassVar[dict[str, Callable[[AGUIStreamConverter, Speaker, Data], None]]] = {
        EventType.STREAM_GROUP_START: _handle_group_start,
        EventType.STREAM_GROUP_END: _handle_group_end,
        EventType.AGENT_START: _handle_group_start,
        EventType.AGENT_COMPLETE: _handle_complete,
        EventType.MULTIAGENT_COMPLETE: _handle_team_complete,
        EventType.ERROR: _handle_error,
        EventType.TOKEN: _handle_token,
        EventType.REASONING: _handle_reasoning,
        EventType.MESSAGE_END: _handle_message_end,
        EventType.REDACTION: _handle_redaction,
        EventType.TOOL_INPUT: _handle_tool_input,
        EventType.TOOL_START: _handle_tool_start,
        EventType.TOOL_END: _handle_tool_end,
        EventType.INTERRUPT: _handle_interrupt,
    }


def soft_failure(error: Data, ids: dict[str, str], timestamp: int) -> list[Chunk]:
    """A failure said without RUN_ERROR: the form for a resumed run, and for any run in a replay."""
    value = {"message": error["message"], **present(code=error.get("code"))}
    return [
        {"type": "CUSTOM", "name": "kaboo.run_error", "value": value, "timestamp": timestamp},
        {"type": "RUN_FINISHED", **ids, "outcome": {"type": "cancelled"}, "timestamp": timestamp},
    ]
