"""The agents that every server runs. They are plans, because kaboo-workflows builds its agents from a config.

The peers load this module too, so it imports only Strands.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

from strands import Agent, tool
from strands.hooks import (
    AfterModelCallEvent,
    BeforeModelCallEvent,
    BeforeToolCallEvent,
    HookProvider,
    HookRegistry,
    MessageAddedEvent,
)
from strands.multiagent import GraphBuilder, Swarm

from ..yardstick.workloads import save
from .model import WideModel

TOKENS = 100


@dataclass
class Plan:
    name: str = "lead"
    model: dict[str, Any] = field(default_factory=dict)
    tools: Sequence[Any] = ()
    delegates: Sequence[Plan] = ()
    hooks: Sequence[HookProvider] = ()
    options: dict[str, Any] = field(default_factory=lambda: {"callback_handler": None})

    def build(self) -> Agent:
        tools = [*self.tools, *(delegate.build().as_tool() for delegate in self.delegates)]
        return Agent(name=self.name, model=WideModel(**self.model), tools=tools, hooks=[*self.hooks], **self.options)


@dataclass
class Team:
    mode: str
    nodes: list[Plan]

    def edges(self) -> list[tuple[str, str]]:
        return list(pairwise(node.name for node in self.nodes))

    def build(self) -> Any:
        if self.mode == "swarm":
            return Swarm([node.build() for node in self.nodes])
        builder = GraphBuilder()
        for node in self.nodes:
            builder.add_node(node.build(), node.name)
        for edge in self.edges():
            builder.add_edge(*edge)
        builder.set_max_node_executions(len(self.nodes))
        return builder.build()


class Hooks(HookProvider):
    def register_hooks(self, registry: HookRegistry, **kwargs: Any) -> None:
        for kind in (BeforeModelCallEvent, AfterModelCallEvent, BeforeToolCallEvent, MessageAddedEvent):
            registry.add_callback(kind, lambda event: None)


@tool
async def fetch(size: int) -> str:
    """Fetch a long text."""
    return "0123456789" * (size // 10)


@tool
async def count() -> str:
    """Count to ten on the canvas. Each server has its own way to make the changes."""
    return "counted"


COUNTING = [{"op": "replace", "path": "/canvas/count", "value": i + 1} for i in range(10)]


@tool
async def pay() -> str:
    """Needs approval."""
    return "paid"


def _numbered(number: int) -> Any:
    @tool(name=f"tool{number}")
    def look_up(query: str, limit: int = 10) -> str:
        """Look something up."""
        return query

    return look_up


TOOLS = [_numbered(number) for number in range(50)]
# A kaboo-workflows config names each tool as an attribute of a module.
globals().update({each.tool_name: each for each in TOOLS})


def member(name: str, delegates: Sequence[Plan] = (), **calls: Any) -> Plan:
    calls |= {delegate.name: {"input": "go on"} for delegate in delegates}
    return Plan(name, {"tokens": TOKENS, "calls": calls}, delegates=delegates)


def user_of(used: Any, **arguments: Any) -> Plan:
    return Plan(model={"calls": {used.tool_name: arguments}}, tools=[used])


def swarm(size: int) -> Team:
    handoffs = [{"agent_name": f"node{i}", "message": "go on"} for i in range(1, size)]
    nodes = [member(f"node{i}", handoff_to_agent=handoff) for i, handoff in enumerate(handoffs)]
    return Team("swarm", [*nodes, member(f"node{size - 1}")])


def deep(levels: int) -> Plan:
    return member(f"level{levels}", [deep(levels - 1)] if levels else [])


PLANS: dict[str, Plan | Team] = {
    "solo": Plan(tools=[save]),
    "printing": Plan(options={}),
    "hooked": Plan(tools=[save], hooks=[Hooks()]),
    "reasoning": Plan(model={"thinks": True}),
    "listened": Plan(options={"callback_handler": lambda **event: None}),
    "reader": Plan(model={"reads": True}),
    "count": user_of(count),
    "pay": user_of(pay),
    **{f"tools-{n}": Plan(tools=TOOLS[:n]) for n in (5, 50)},
    **{f"swarm-{n}": swarm(n) for n in (2, 20)},
    **{f"graph-{n}": Team("graph", [member(f"node{i}") for i in range(n)]) for n in (2, 20)},
    **{f"deep-{n}": deep(n) for n in (1, 5, 15)},
    **{f"fan-{n}": member("lead", [member(f"worker{i}") for i in range(n)]) for n in (5, 50)},
    **{f"fetch-{n}": user_of(fetch, size=n) for n in (100_000, 1_000_000)},
}
