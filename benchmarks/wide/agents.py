"""Agents as people write them, on the yardstick's model. The order in the user's message also sizes the team."""

from __future__ import annotations

import json
import sys
from collections.abc import AsyncIterator, Callable
from typing import Any

import uvicorn
from strands import Agent, tool
from strands.hooks import AfterModelCallEvent, BeforeModelCallEvent, BeforeToolCallEvent, MessageAddedEvent
from strands.multiagent import GraphBuilder, Swarm

from kaboo_agui import create_app, current_run
from kaboo_agui.testing import ScriptedModel as Script
from kaboo_agui.testing import call

from ..yardstick.workloads import ScriptedModel, save, solo, team

ORDER = json.dumps({"tokens": 100})


class ThinkingModel(ScriptedModel):
    async def stream(self, *args: Any, **kwargs: Any) -> AsyncIterator[Any]:
        async for chunk in super().stream(*args, **kwargs):
            delta = chunk.get("contentBlockDelta", {}).get("delta")
            yield {"contentBlockDelta": {"delta": {"reasoningContent": delta}}} if delta else chunk


def size() -> int:
    return int(current_run().forwarded_props["size"])


def agent(name: str = "lead", model: Any = None, **options: Any) -> Agent:
    return Agent(name=name, model=model or ScriptedModel(), **{"callback_handler": None, **options})


def printing() -> Agent:
    return Agent(model=ScriptedModel())


def hooked() -> Agent:
    lead = agent(tools=[save])
    for kind in (BeforeModelCallEvent, AfterModelCallEvent, BeforeToolCallEvent, MessageAddedEvent):
        lead.add_hook(lambda event: None, kind)
    return lead


def listened() -> Agent:
    return agent(callback_handler=lambda **event: None)


def _numbered(number: int) -> Any:
    @tool(name=f"tool{number}")
    def look_up(query: str, limit: int = 10) -> str:
        """Look something up."""
        return query

    return look_up


TOOLS = [_numbered(number) for number in range(50)]


def tools() -> Agent:
    return agent(tools=TOOLS[: size()])


def reasoning() -> Agent:
    return agent(model=ThinkingModel())


def swarm() -> Swarm:
    words = " ".join(["word"] * 100)
    steps = [call("handoff_to_agent", agent_name=f"node{i + 1}", message="go on") for i in range(size() - 1)]
    nodes = [agent(f"node{i}", Script(step, words)) for i, step in enumerate(steps)]
    return Swarm([*nodes, agent(f"node{size() - 1}", Script(words))])


def graph() -> Any:
    builder = GraphBuilder()
    for i in range(size()):
        builder.add_node(agent(f"node{i}", Script(" ".join(["word"] * 100))), f"node{i}")
        if i:
            builder.add_edge(f"node{i - 1}", f"node{i}")
    builder.set_max_node_executions(size())
    return builder.build()


def deep() -> Agent:
    below = agent("level0")
    for level in range(1, size() + 1):
        below = agent(f"level{level}", Script(call(below.name, input=ORDER), "done"), tools=[below.as_tool()])
    return below


def fan() -> Agent:
    workers = [agent(f"worker{i}") for i in range(size())]
    model = Script([call(worker.name, input=ORDER) for worker in workers], "done")
    return agent(model=model, tools=[worker.as_tool() for worker in workers])


@tool
async def fetch() -> str:
    """Fetch a long text."""
    return "0123456789" * (size() // 10)


@tool
async def count() -> str:
    """Fill the canvas once, then make ten small changes."""
    state = current_run().state
    if state.get("/kaboo_workspace/count") is None:
        state.set("/kaboo_workspace/rows", [{"id": i, "text": "x" * 80} for i in range(size() // 100)])
    for i in range(10):
        state.set("/kaboo_workspace/count", i)
    return "counted"


@tool
async def pay() -> str:
    """Needs approval."""
    return "paid"


def _user_of(used: Any) -> Callable[[], Agent]:
    return lambda: agent(model=Script(call(used.tool_name), "done"), tools=[used])


FACTORIES: dict[str, Any] = {
    **{factory.__name__: factory for factory in (solo, team, printing, hooked, listened, tools, reasoning)},
    **{factory.__name__: factory for factory in (swarm, graph, deep, fan)},
    **{used.tool_name: _user_of(used) for used in (fetch, count, pay)},
}

if __name__ == "__main__":
    app = create_app(FACTORIES, approve=["pay"], list_threads=True)
    uvicorn.run(app, host="127.0.0.1", port=int(sys.argv[1]), log_level="error")
