"""MCP clients and other tool providers: a run's own are closed with it, and all others stay connected.

Strands stops a client when the last agent that uses it is collected, which is both too soon and too late.
"""

from __future__ import annotations

import asyncio
import weakref
from collections import defaultdict
from typing import Any

from strands import Agent
from strands.tools import ToolProvider

from ._snapshots import members

_PIN = "kaboo-agui"
_closed: weakref.WeakSet[ToolProvider] = weakref.WeakSet()


class Providers:
    def __init__(self) -> None:
        self.made_in_run: list[ToolProvider] = []
        self._users: dict[ToolProvider, list[Any]] = defaultdict(list)
        self._seen: set[Agent] = set()

    async def adopt(self, executor: object) -> None:
        """Note the providers of every agent that can be reached from `executor`."""
        for _, agent in members(executor):
            if agent in self._seen:
                continue
            self._seen.add(agent)
            for provider in agent.tool_registry._tool_providers:
                await self._adopt(provider, agent.tool_registry._registry_id)
            for tool in list(agent.tool_registry.registry.values()):
                if tool.tool_type == "agent":
                    await self.adopt(getattr(tool, "agent", None))

    async def _adopt(self, provider: ToolProvider, consumer: Any) -> None:
        if provider in self.made_in_run:
            self._users[provider].append(consumer)
            return
        provider.add_consumer(_PIN)
        if provider in _closed:
            # An earlier run made it and the user kept it. Connecting blocks, though the method is async.
            _closed.discard(provider)
            await asyncio.to_thread(asyncio.run, provider.load_tools())

    def close(self) -> None:
        self._seen.clear()
        for provider in self.made_in_run:
            _closed.add(provider)
            # An MCP client also knows of agents that we never met, as when the factory failed.
            consumers = {*self._users[provider], *getattr(provider, "_consumers", ())} - {_PIN}
            for consumer in consumers:
                asyncio.get_running_loop().run_in_executor(None, provider.remove_consumer, consumer)
