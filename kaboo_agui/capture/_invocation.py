"""The nodes of a run's tree: one invocation of an agent or team, and one tool call of an agent."""

from __future__ import annotations

import asyncio
import threading
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from strands import Agent
from strands.types.tools import AgentTool

from ..events import EventType
from ._failures import Failure
from ._reader import Reader
from ._records import Ask, CallRecord, Record
from ._scope import Scope
from ._turn import Executor, Message


class Paused(BaseException):
    """Unwinds a tool's function whose agent has paused. `except Exception` must not catch it."""


@dataclass(eq=False)
class Call:
    invocation: Invocation
    id: str
    """Ours, for the wire: providers reuse theirs."""
    use_id: str
    name: str
    input: Any = None
    delegate: bool = False
    shown: bool = True
    """False for structured output, and for a browser's tool until it has been checked and sent."""
    ask: Ask | None = None
    refusal: str | None = None
    children: dict[str, Record | None] = field(default_factory=dict)
    masks: dict[str, str] = field(default_factory=dict)

    tool: AgentTool | None = None
    started: bool = False
    sealed: bool = False
    """A gated function has been entered, so it must never be paused and entered again."""
    paused: bool = False
    echo: str | None = None
    earlier: dict[str, Record | None] = field(default_factory=dict)
    """The children of the attempt before the pause that this attempt has not yet come to."""
    begun: Counter[str] = field(default_factory=Counter)
    expected: Counter[str] = field(default_factory=Counter)
    running: set[Invocation] = field(default_factory=set)
    started_card: bool = False
    lock: threading.Lock = field(default_factory=threading.Lock)

    @property
    def is_frontend(self) -> bool:
        # The request that brings a browser tool's answer need not list that tool again.
        return self.ask["kind"] == "frontend" if self.ask else self.invocation.is_frontend_tool(self.name)

    def runs(self, executor: object) -> bool:
        """Whether its tool is that agent's `as_tool()`."""
        return getattr(self.tool, "agent", None) is executor

    def enter(self, tool: AgentTool | None) -> None:
        """Begin an attempt at the tool's function."""
        self.tool, self.paused = tool, False
        self.earlier, self.children = {**self.earlier, **self.children}, {}
        self.begun.clear()
        self.expected = Counter(key.split(":", 2)[2] for key in self.earlier)

    def data(self) -> dict[str, Any]:
        return call_data(self.invocation.scope, self.id, self.name, self.delegate)

    def start(self) -> None:
        if self.shown and not self.started:
            self.started = True
            self.invocation.emit(EventType.TOOL_START, **self.data(), tool_input=self.input)

    def end(self, status: str, text: str) -> None:
        self.start()
        self.invocation.calls.pop(self.use_id, None)
        if self.shown:
            error = text if status == "error" else None
            self.invocation.emit(EventType.TOOL_END, **self.data(), status=status, tool_result=text, error=error)

    def record(self) -> CallRecord:
        return CallRecord(
            id=self.id,
            use_id=self.use_id,
            name=self.name,
            input=self.input,
            delegate=self.delegate,
            shown=self.shown,
            ask=self.ask,
            refusal=self.refusal,
            children={**self.earlier, **self.children},
            masks=self.masks,
        )


def call_data(scope: Scope, call_id: str, name: str, delegate: bool) -> dict[str, Any]:
    return {"tool_use_id": call_id, "tool_name": name, "tool_label": scope.label(name) or name, "delegate": delegate}


def group_data(start: dict[str, Any]) -> dict[str, Any]:
    """The keys that every event of an invocation has."""
    return {key: start[key] for key in ("stream_group", "inline_chat_owner") if key in start}


class Invocation:
    def __init__(
        self, scope: Scope, executor: Executor, name: str, start: dict[str, Any], parent: Invocation | None = None
    ) -> None:
        self.scope = scope
        self.executor = executor
        self.name = name
        self.start = start
        self.parent = parent
        self.tags = group_data(start)
        self.is_entry = "inline_chat_owner" in start
        self.call: Call | None = None
        self.key = ""
        """Its name among the call's children, or its node id."""
        self.is_node = False
        self.slot: str | None = None
        """Where the thread keeps its history, if it does."""
        self.heard: list[Message] | None = None
        """What the entry was told in this turn, once it has the thread's history."""
        self.path: str = f"{parent.path}/{name}" if parent else ""
        self.depth: int = parent.depth + 1 if parent else int(not self.is_entry)
        self.can_pause = self.hears_user = self.is_entry
        self.listened = self.has_messages = False
        self.reader = Reader(self)
        self.calls: dict[str, Call] = {}
        self.results: dict[str, Any] = {}
        self.busy_tools = 0
        self.nodes: dict[str, Record] = {}
        self.node_task: str | None = None
        self.usage: list[dict[str, Any]] = []
        self.failure: Failure | None = None
        self.result: Any = None
        self.completion: tuple[str, dict[str, Any]] | None = None
        """The type and data of its last event, once it has completed."""
        self.pause: Record | None = None
        self.task = asyncio.current_task()

    @property
    def can_ask(self) -> bool:
        return self.can_pause and self.scope.can_ask

    @property
    def answer(self) -> str:
        return self.completion[1]["text"] if self.completion else ""

    def emit(self, type: str, **data: Any) -> None:
        self.scope.emit(type, self.name, {**self.tags, **data})

    def find_tool(self, name: str) -> AgentTool | None:
        assert isinstance(self.executor, Agent)
        registry = self.executor.tool_registry
        return registry.dynamic_tools.get(name) or registry.registry.get(name)

    def is_frontend_tool(self, name: str) -> bool:
        return name in self.scope.turn.tools and self.find_tool(name) is None

    def new_call(self, use_id: str, name: str) -> Call:
        kind = tool.tool_type if (tool := self.find_tool(name)) else None
        shown = kind != "structured_output" and not self.is_frontend_tool(name)
        return Call(self, self.scope.new_id("call"), use_id, name, delegate=kind == "agent", shown=shown)

    def adopt(self, start: dict[str, Any]) -> None:
        """Go on under the group that an earlier run gave it."""
        self.start, self.tags = start, group_data(start)

    def resume(self, record: Record) -> None:
        self.calls = {call["use_id"]: Call(self, **call) for call in record["calls"]}
        self.reader.last_results = [call.id for call in self.calls.values()]
        self.results, self.nodes, self.usage = record["results"], record["nodes"], record["usage"]

    def record(self, saved: dict[str, Any], interrupts: dict[str, Ask | None]) -> Record:
        return Record(
            name=self.name,
            start=self.start,
            saved=saved,
            calls=[call.record() for call in self.calls.values()],
            results=self.results,
            nodes=self.nodes,
            interrupts=interrupts,
            usage=self.usage,
        )

    def is_inside(self, executor: object) -> bool:
        return self.executor is executor or (self.parent is not None and self.parent.is_inside(executor))
