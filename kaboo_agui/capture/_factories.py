"""Calling the user's factory."""

from __future__ import annotations

import asyncio
import inspect
from typing import Any

from strands import Agent
from strands.hooks import BeforeToolsEvent
from strands.middleware import InvokeModelContext, InvokeModelStage

from ._snapshots import members
from ._turn import Executor, Factory


async def build(factory: Factory) -> Executor:
    # A factory may block, as an MCP client does while it connects.
    built = factory() if inspect.iscoroutinefunction(factory) else await asyncio.to_thread(factory)
    executor = await built if inspect.isawaitable(built) else built
    if not isinstance(executor, Executor):
        raise TypeError(f"the factory must return an Agent, Swarm or Graph, not {type(executor).__name__}")
    return executor


def suggester(factory: Factory, tool_name: str) -> Factory:
    """For suggestions: one call to the entry's model, with none of its tools, hooks or history."""

    def force_tool(context: InvokeModelContext) -> InvokeModelContext:
        choice: Any = {"tool": {"name": tool_name}}
        return context.replace(tool_choice=choice)

    async def one_call() -> Agent:
        _, entry = next(members(await build(factory)))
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
