"""A thread's history, into the agents that keep it and out again."""

from __future__ import annotations

from typing import Any

from strands import Agent

from . import _history as history
from ._invocation import Invocation
from ._snapshots import has_session, load_agent, save_agent
from ._turn import ENTRY, LEFT_OPEN, UNHEARD, Memory, Message, Turn

# A context manager's archive is kept like a history, so that a turn stores only the entries that it added.
_ARCHIVE = "#archive"


def next_prompt(turn: Turn) -> Any:
    """The user's last message, as text where it is no more than that."""
    if turn.memory is None:
        return turn.prompt
    unheard = turn.memory.histories[UNHEARD] = history.repair(turn.memory.histories[UNHEARD])
    content = unheard[-1]["content"]
    return content[0]["text"] if len(content) == 1 and "text" in content[0] else content


def load_slot(invocation: Invocation, prompt: Any) -> Any:
    """Returns the prompt, which for a team gains the earlier turns."""
    scope, executor, slot = invocation.scope, invocation.executor, invocation.slot
    memory = scope.turn.memory
    if memory is None or slot is None:
        return prompt
    is_ours = isinstance(executor, Agent) and not has_session(executor)
    if isinstance(executor, Agent) and is_ours and slot in memory.histories and slot not in scope.loaded_slots:
        lists = {"messages": memory.histories[slot], "archive": memory.histories.get(slot + _ARCHIVE, [])}
        load_agent(executor, memory.snapshots.get(slot, {}) | lists)
    scope.loaded_slots.add(slot)
    if slot != ENTRY:
        return prompt
    if memory.pause:
        memory.pause, invocation.heard = None, []
        return prompt
    heard = invocation.heard = memory.histories.pop(UNHEARD)
    if not isinstance(executor, Agent):
        memory.histories[ENTRY] = history.team_window(memory.histories.get(ENTRY, []) + heard)
        return history.team_task(memory.histories[ENTRY])
    if not is_ours:
        return prompt if executor.messages else heard
    # As part of the prompt, earlier messages would fire the message hooks. A tool result cannot be a prompt at all.
    ends_in_result = history.has_results(heard[-1])
    history.give_tracking_ids(heard[:-1])
    executor.messages += heard if ends_in_result else heard[:-1]
    return None if ends_in_result else prompt


async def close_session_turn(invocation: Invocation) -> None:
    """A session manager owns its history, so a turn that broke off is closed through it, as the next one starts."""
    agent, memory = invocation.executor, invocation.scope.turn.memory
    if memory and invocation.slot is not None and isinstance(agent, Agent) and has_session(agent):
        results = memory.snapshots.pop(invocation.slot, {}).get(LEFT_OPEN)
        if results is not None and (last := agent.messages[-1:]):
            history.close_turn(last, results)
            await agent._append_messages(*last[1:])


def save_slot(invocation: Invocation, status: str) -> None:
    """Runs once for each invocation, so that one which outlives a stop changes nothing afterwards."""
    scope, executor, (slot, invocation.slot) = invocation.scope, invocation.executor, (invocation.slot, None)
    memory = scope.turn.memory
    if memory is None or slot is None or slot not in scope.loaded_slots:
        return
    if has_session(executor):
        if status in ("cancelled", "error"):
            memory.snapshots[slot] = {LEFT_OPEN: invocation.results}
        return
    if isinstance(executor, Agent):
        messages, text = _save_agent(invocation, executor, memory, slot), invocation.reader.unfinished_text()
    else:
        messages, text = _save_team(invocation, memory, slot), invocation.answer
    if invocation.failure and invocation.failure.code == "MODEL_REJECTED" and invocation.heard and messages:
        # An attachment that the provider cannot read would fail every later turn too.
        messages[-1] = history.without_media(messages[-1], "(the model could not read it)")
    if status != "interrupted" and (status != "completed" or not isinstance(executor, Agent)):
        history.close_turn(messages, invocation.results, text)


def _save_agent(invocation: Invocation, agent: Agent, memory: Memory, slot: str) -> list[Message]:
    messages = memory.histories[slot] = agent.messages[:]
    saved = memory.snapshots[slot] = save_agent(agent)
    if "archive" in saved:
        memory.histories[slot + _ARCHIVE] = saved.pop("archive")
    if invocation.heard and not invocation.has_messages and not history.has_results(invocation.heard[-1]):
        messages.append(invocation.heard[-1])
    return messages


def _save_team(invocation: Invocation, memory: Memory, slot: str) -> list[Message]:
    messages = memory.histories.setdefault(slot, [])
    if messages and (redacted := invocation.scope.redacted_prompt):
        messages[-1] = history.said("user", redacted)
    return messages
