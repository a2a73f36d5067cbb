"""A plain AG-UI client, which checks that each answer arrives whole."""

from __future__ import annotations

import json
import uuid
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

import jsonpatch

from ..yardstick.workloads import words
from .agents import TOKENS
from .server import Server

Event = dict[str, Any]


def new_id() -> str:
    return uuid.uuid4().hex


def message(role: str, content: Any) -> dict[str, Any]:
    return {"id": new_id(), "role": role, "content": content}


def order(tokens: int) -> str:
    return json.dumps({"tokens": tokens})


def answer(tokens: int) -> str:
    return "".join(words(tokens))


def check(arrived: object, expected: object) -> None:
    if arrived != expected:
        raise ValueError(f"expected {expected!r:.100}, got {arrived!r:.300}")


def frames(reply: bytes) -> list[Event]:
    return [json.loads(line[5:]) for line in reply.splitlines() if line.startswith(b"data: {")]


def texts(events: list[Event], kind: str = "TEXT") -> dict[str, str]:
    deltas = defaultdict(list)
    for event in events:
        if event["type"] == f"{kind}_MESSAGE_CONTENT":
            deltas[event["messageId"]].append(event["delta"])
    return {key: "".join(parts) for key, parts in deltas.items()}


def results(events: list[Event]) -> str:
    return "".join(event["content"] for event in events if event["type"] == "TOOL_CALL_RESULT")


@dataclass
class Chat:
    server: Server
    plan: str
    messages: list[dict[str, Any]] = field(default_factory=list)
    state: dict[str, Any] = field(default_factory=dict)
    thread: str = field(default_factory=new_id)

    def post(self, route: str, **fields: Any) -> bytes:
        empty = {"messages": [], "state": {}, "tools": [], "context": [], "forwardedProps": {}}
        body = {"threadId": self.thread, "runId": new_id(), **empty, **fields}
        return self.server.request(f"/agent/{self.plan}/{route}", body)

    def run(self, content: Any = None, *, whole: bool = True, **fields: Any) -> list[Event]:
        """With `whole` it sends all its messages and its state, as kaboo-react does; otherwise only the new message."""
        new = [message("user", content)] if content else []
        self.messages += new
        sent = {"messages": self.messages, "state": self.state} if whole else {"messages": new}
        events = frames(self.post("run", **sent, **fields))
        check(events[-1], events[-1] | {"type": "RUN_FINISHED"})
        own = [event for event in events if not event.get("subagentRunId")]
        said = texts(own)
        for event in own:
            self._keep(event, said)
        return events

    def turn(self, tokens: int = TOKENS, *, whole: bool = True) -> list[Event]:
        events = self.run(order(tokens), whole=whole)
        check(self.messages[-1].get("content"), answer(tokens))
        return events

    def _keep(self, event: Event, said: dict[str, str]) -> None:
        match event["type"]:
            case "TEXT_MESSAGE_START" if event["messageId"] in said:
                self.messages.append(
                    {"id": event["messageId"], "role": "assistant", "content": said[event["messageId"]]}
                )
            case "TOOL_CALL_START":
                function = {"name": event["toolCallName"], "arguments": "{}"}
                calls = [{"id": event["toolCallId"], "type": "function", "function": function}]
                self.messages.append(
                    {"id": event.get("parentMessageId", new_id()), "role": "assistant", "toolCalls": calls}
                )
            case "TOOL_CALL_RESULT":
                result = {"toolCallId": event["toolCallId"], "content": event["content"]}
                self.messages.append({"id": event["messageId"], "role": "tool", **result})
            case "STATE_SNAPSHOT":
                self.state = event["snapshot"]
            case "STATE_DELTA":
                jsonpatch.apply_patch(self.state, event["delta"], in_place=True)
