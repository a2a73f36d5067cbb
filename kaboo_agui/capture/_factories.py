"""Calling the user's factory."""

from __future__ import annotations

import inspect
from typing import Any

from strands import Agent
from strands.hooks import BeforeToolsEvent
from strands.middleware import InvokeModelContext, InvokeModelStage
from strands.multiagent import Swarm
from strands.multiagent.graph import Graph

from ._pool import briefly_in_thread
from ._turn import Executor, Factory


async def build(factory: Factory) -> Executor:
    # A factory may block, as an MCP client does while it connects.
    built = factory() if inspect.iscoroutinefunction(factory) else await briefly_in_thread(factory)
    executor = await built if inspect.isawaitable(built) else built
    if not isinstance(executor, Executor):
        raise TypeError(f"the factory must return an Agent, Swarm or Graph, not {type(executor).__name__}")
    return executor


def _first_agent(executor: object) -> Agent:
    if isinstance(executor, Swarm):
        return executor.entry_point or next(iter(executor.nodes.values())).executor
    if isinstance(executor, Graph):
        return _first_agent(next(node.executor for node in executor.nodes.values() if node in executor.entry_points))
    if not isinstance(executor, Agent):
        raise TypeError(f"suggestions need the model of an Agent, and the entry node is a {type(executor).__name__}")
    return executor


def suggester(factory: Factory, tool_name: str) -> Factory:
    """For suggestions: one call to the entry's model, with none of its tools, hooks or history."""

    def force_tool(context: InvokeModelContext) -> InvokeModelContext:
        choice: Any = {"tool": {"name": tool_name}}
        return context.replace(tool_choice=choice)

    async def one_call() -> Agent:
        entry = _first_agent(await build(factory))
        agent = Agent(
            name=entry.name,
            model=entry.model,
            system_prompt=entry.system_prompt_content,
            callback_handler=None,
            retry_strategy=None,
        )
        agent.add_middleware(InvokeModelStage.Input, force_tool)
        agent.add_hook(lambda _: agent.cancel(after_current_tools=True), BeforeToolsEvent)
        return agent

    return one_call
