"""Agents that several runs use, as a factory returned or closed over a module-level object.

A run holds an agent for one invocation at a time, and its own state is swapped in for that long. Holding it to the
end of the run would deadlock two runs that use two agents in opposite order.
"""

from __future__ import annotations

import asyncio
import copy
import logging
import threading
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from strands import Agent

from ._snapshots import drop_interrupts, load_agent, save_agent

logger = logging.getLogger("kaboo_agui")


@dataclass
class _Lease:
    first: dict[str, Any]
    user: weakref.ref[Claims]
    holds: int = 0
    shared: bool = False


_leases: weakref.WeakKeyDictionary[Agent, _Lease] = weakref.WeakKeyDictionary()
_lock = threading.Lock()


async def until(condition: Callable[[], object]) -> None:
    """Wait for something that another thread's event loop may bring about."""
    while not condition():
        await asyncio.sleep(0.005)


class Claims:
    """The agents that one run holds."""

    def __init__(self, *, isolate: bool) -> None:
        self._isolate = isolate
        self._set_aside: dict[Agent, dict[str, Any]] = {}
        self._called: set[Agent] = set()

    def try_claim(self, agents: list[Agent]) -> bool:
        """Take all of them or none."""
        if not self._isolate:
            return True
        with _lock:
            if any((lease := _leases.get(agent)) and lease.holds and lease.user() is not self for agent in agents):
                return False
            for agent in agents:
                self._take(agent).holds += 1
        return True

    def release(self, agents: list[Agent]) -> None:
        if self._isolate:
            with _lock:
                for agent in agents:
                    _leases[agent].holds -= 1

    def try_call(self, agent: Agent) -> bool:
        """Claim an `as_tool()` agent for one call. Strands fails a second call that comes during the first."""
        if agent in self._called or not self.try_claim([agent]):
            return False
        self._called.add(agent)
        return True

    def end_call(self, agent: Agent) -> None:
        self._called.discard(agent)
        self.release([agent])

    def redo_reset(self, agent: Agent) -> None:
        """Strands resets a delegate or node to how it was in the factory, which may have been inside another run."""
        if self._isolate and (lease := _leases[agent]).shared:
            load_agent(agent, copy.deepcopy(lease.first))

    def _take(self, agent: Agent) -> _Lease:
        lease = _leases.get(agent)
        if lease is None:
            # The list itself may be the user's, shared by every agent that the factory makes.
            agent.messages = agent.messages[:]
            first = {**save_agent(agent), "messages": copy.deepcopy(agent.messages)}
            lease = _leases[agent] = _Lease(first, weakref.ref(self))
        elif (user := lease.user()) is not self:
            if not lease.shared:
                logger.warning(
                    "Several runs use the agent %r, so they take turns. Create it in the factory.", agent.name
                )
            if user:
                user._set_aside[agent] = {**save_agent(agent), "messages": agent.messages}
            lease.shared, lease.user = True, weakref.ref(self)
            drop_interrupts(agent)
            load_agent(agent, self._set_aside.pop(agent, {}) or copy.deepcopy(lease.first))
        return lease


def is_shared(agent: Agent) -> bool:
    return agent in _leases and _leases[agent].shared
