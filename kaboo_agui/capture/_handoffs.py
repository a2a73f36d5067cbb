"""A Swarm's handoff tool, for nodes that are module-level agents and so belong to one Swarm per run."""

from __future__ import annotations

import threading
import weakref
from collections.abc import Callable
from typing import Any

from strands.multiagent import Swarm

from ._sharing import is_shared

_HANDOFF = "handoff_to_agent"
_borrowing: weakref.WeakSet[Swarm] = weakref.WeakSet()
_lock = threading.Lock()


def equip_swarm(swarm: Swarm, inject: Callable[[Swarm], None]) -> None:
    """Strands refuses a node that has been in another Swarm. Such a one gets its tool later, once the run holds it."""
    with _lock:
        tools = [node.executor.tool_registry.registry.get(_HANDOFF) for node in swarm.nodes.values()]
        if any(getattr(tool, "__module__", None) == Swarm.__module__ for tool in tools):
            _borrowing.add(swarm)
        else:
            inject(swarm)


def own_handoffs(swarm: Swarm) -> None:
    """Make the nodes hand off within this Swarm, and not within another run's."""
    agents = [node.executor for node in swarm.nodes.values()]
    if swarm in _borrowing or any(map(is_shared, agents)):
        handoff: Any = swarm._create_handoff_tool()
        for agent in agents:
            agent.tool_registry.registry[_HANDOFF] = handoff
