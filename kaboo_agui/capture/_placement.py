"""Where a starting agent belongs in the tree, and whether an earlier run already began it."""

from __future__ import annotations

import asyncio
from hashlib import blake2b
from time import monotonic
from typing import Any

from strands import Agent
from strands.multiagent import Swarm
from strands.multiagent.graph import Graph

from .._json import dumps
from ..limits import LimitExceeded
from ._history import text_of
from ._invocation import Call, Invocation, Paused
from ._records import Record
from ._scope import Scope
from ._turn import Executor

_TASK_LENGTH = 4000
# Among parallel agents, a new one may come before one that was paused. It waits this long for that one to turn up.
_OVERTAKE_SECONDS = 2


class AnotherPrompt(RuntimeError):
    """A function that started again has an agent with a new prompt, and has not yet come to one that it had."""


def name_of(executor: Executor) -> str:
    if isinstance(executor, Agent):
        return executor.name
    return executor.id.removeprefix("default_")


def task_of(prompt: Any) -> str:
    if isinstance(prompt, list) and prompt and isinstance(prompt[-1], dict):
        prompt = text_of(prompt[-1]["content"] if "role" in prompt[-1] else prompt)
    return prompt[:_TASK_LENGTH] if isinstance(prompt, str) else ""


async def place(at: Scope | Invocation | Call, executor: Executor, prompt: Any) -> tuple[Invocation, Record | None]:
    """The new invocation, and its record from before a pause."""
    deadline = monotonic() + _OVERTAKE_SECONDS
    while True:
        try:
            return _place(at, executor, prompt)
        except AnotherPrompt:
            if monotonic() > deadline:
                raise
        await asyncio.sleep(0.01)


def _place(at: Scope | Invocation | Call, executor: Executor, prompt: Any) -> tuple[Invocation, Record | None]:
    call = at if isinstance(at, Call) else None
    parent = call.invocation if call else at if isinstance(at, Invocation) else None
    scope = parent.scope if parent else at
    assert isinstance(scope, Scope)
    scope.refuse_if_stopped()
    node_id = None if call or not parent else _node_id(parent, executor)
    name = name_of(executor) if node_id is None else node_id
    start = {
        "stream_group": scope.new_id("group"),
        "stream_title": name,
        "parent_group": parent.tags["stream_group"] if parent else None,
        "tool_call_id": call.id if call else None,
        "task": task_of(prompt),
        "trace_id": scope.trace_id,
    }
    invocation = Invocation(scope, executor, name, start, parent)
    if invocation.depth > (most := scope.policy.limits.delegation_depth):
        raise LimitExceeded(f"Agents are nested deeper than the limit of {most} (Limits.delegation_depth)")
    is_as_tool = call is not None and call.delegate and call.runs(executor)
    if call and is_as_tool and scope.turn.memory:
        invocation.path += _tell_apart(call.invocation, executor, name)
    if not is_as_tool or (call and call.started_card):
        start["own_call"] = _call_name(parent, name)
    record = None
    if call:
        record = _join_call(invocation, call, "" if is_as_tool else _fingerprint(prompt))
    elif parent and node_id is not None:
        invocation.key, invocation.is_node = node_id, True
        invocation.can_pause, invocation.hears_user = parent.can_pause, parent.hears_user
        start["task"] = parent.node_task or (parent.hears_user and scope.redacted_prompt) or parent.start.get("task")
        record = parent.nodes.pop(node_id, None)
    if record:
        invocation.adopt(record["start"])
    return invocation, record


def _node_id(parent: Invocation, executor: Executor) -> str | None:
    nodes = parent.executor.nodes if isinstance(parent.executor, Swarm | Graph) else {}
    return next((node_id for node_id, node in nodes.items() if node.executor is executor), None)


def _tell_apart(parent: Invocation, executor: Executor, name: str) -> str:
    """Delegates may share a name, as all unnamed ones do. Each is then known by the first tool that offers it."""
    assert isinstance(parent.executor, Agent)
    agents = {key: getattr(tool, "agent", None) for key, tool in parent.executor.tool_registry.registry.items()}
    twins = {key: agent for key, agent in agents.items() if isinstance(agent, Agent) and agent.name == name}
    if all(agent is executor for agent in twins.values()):
        return ""
    return next((f":{key}" for key, agent in twins.items() if agent is executor), "")


def _call_name(parent: Invocation | None, name: str) -> str:
    """kaboo-react waits for a card at every call of a name that has had one, so a plain tool's name will not do."""
    while parent and isinstance(parent.executor, Agent) and (parent.find_tool(name) or parent.is_frontend_tool(name)):
        name += "_agent"
    return name


def _fingerprint(prompt: Any) -> str:
    return blake2b(dumps(prompt), digest_size=12).hexdigest()


def _join_call(invocation: Invocation, call: Call, fingerprint: str) -> Record | None:
    """A function starts again from its top, so its agents are known again by name, prompt and order."""
    name = invocation.name
    invocation.call, call.started_card = call, True
    invocation.can_pause = call.invocation.can_pause and not call.sealed
    with call.lock:
        key = invocation.key = f"{fingerprint}:{call.begun[f'{fingerprint}:{name}']}:{name}"
        if key not in call.earlier:
            if call.paused:
                raise Paused
            if call.begun[name] < call.expected[name]:
                raise AnotherPrompt(
                    f"After the pause, {call.name!r} gave the agent {name!r} another prompt, so the answer was not "
                    "used. A function that waits on an agent starts again from its top, and must ask the same again."
                )
        call.begun.update([name, f"{fingerprint}:{name}"])
        call.children[key] = None
        return call.earlier.pop(key, None)
