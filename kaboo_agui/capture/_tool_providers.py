"""MCP clients and other tool providers: a run's own are closed with it, and all others stay connected.

Strands stops a client when the last agent that uses it is collected, which is both too soon and too late.
"""

from __future__ import annotations

import asyncio
import threading
import weakref
from collections import defaultdict
from typing import Any

from strands import Agent
from strands.tools import ToolProvider

from ._snapshots import members

_PIN = "kaboo-agui"
# Each is set once its provider has finished closing.
_closed: weakref.WeakKeyDictionary[ToolProvider, threading.Event] = weakref.WeakKeyDictionary()
_reopening = threading.Lock()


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
        if provider in _closed:
            await asyncio.to_thread(_reopen, provider)
        provider.add_consumer(_PIN)

    def close(self) -> None:
        self._seen.clear()
        for provider in self.made_in_run:
            done = _closed[provider] = threading.Event()
            # An MCP client also knows of agents that we never met, as when the factory failed.
            consumers = {*self._users[provider], *getattr(provider, "_consumers", ())} - {_PIN}
            asyncio.get_running_loop().run_in_executor(None, _close, provider, consumers, done)


def _close(provider: ToolProvider, consumers: set[Any], done: threading.Event) -> None:
    try:
        for consumer in consumers:
            provider.remove_consumer(consumer)
    finally:
        done.set()


def _reopen(provider: ToolProvider) -> None:
    """An earlier run made it, and the user kept it. Connecting blocks, though the method is async."""
    with _reopening:
        if done := _closed.get(provider):
            done.wait()
            provider.add_consumer(_PIN)
            asyncio.run(provider.load_tools())
            del _closed[provider]
