"""What a run is given, and what it leaves behind."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias
from uuid import uuid4

from strands import Agent
from strands.multiagent import Swarm
from strands.multiagent.graph import Graph
from strands.types.tools import ToolSpec

from ..limits import Limits
from ._failures import Failure
from ._records import Record

Executor: TypeAlias = Agent | Swarm | Graph
Factory: TypeAlias = Callable[[], Executor | Awaitable[Executor]]
Message: TypeAlias = Any
"""A Strands message. Its TypedDict is too strict for data read back from a store."""

ENTRY = ""
UNHEARD = "+"
LEFT_OPEN = "left_open"
"""In the snapshot of an agent with a session manager: the known results of a turn that broke off."""


@dataclass(frozen=True)
class Policy:
    """What holds for every run of an app."""

    approve: Sequence[str] = ()
    tool_labels: Mapping[str, str] = field(default_factory=dict)
    limits: Limits = field(default_factory=Limits)
    debug: bool = False


def listed(what: str, names: Sequence[str]) -> list[str]:
    """A lone string would read as one name per character, and a tool in place of its name would match nothing."""
    items = [names] if isinstance(names, str) else list(names)
    for item in items:
        if not isinstance(item, str):
            raise TypeError(f"{what} takes names as strings, not {type(item).__name__}")
    return items


@dataclass
class Memory:
    """A conversation between two runs, as plain data. A run changes it in place.

    A slot is ENTRY, the path of an `as_tool(preserve_context=True)` agent, or UNHEARD: messages that no agent has
    been given yet, as the run that they came with ended too early.
    """

    histories: dict[str, list[Message]] = field(default_factory=dict)
    snapshots: dict[str, dict[str, Any]] = field(default_factory=dict)
    """All else of each slot's agent."""
    pause: Record | None = None


@dataclass
class Turn:
    """One request to a tree of agents."""

    messages: list[Message] = field(default_factory=list)
    """What was said since the last run. The last one is the prompt."""
    memory: Memory | None = field(default_factory=Memory)
    """None leaves the agents their own history, and gives them `prompt` as it is."""
    prompt: Any = None
    thread_id: str = field(default_factory=lambda: uuid4().hex)
    run_id: str = field(default_factory=lambda: uuid4().hex)
    caller: str | None = None
    forwarded_props: Any = field(default_factory=dict)
    references: list[dict[str, Any]] = field(default_factory=list)
    state: dict[str, Any] = field(default_factory=dict)
    state_size: int | None = None
    """As JSON, if that is known."""
    context: str = ""
    """Text for this run alone, added to the user's message on each model call."""
    tools: Mapping[str, ToolSpec] = field(default_factory=dict)
    """The browser's tools, by name."""
    can_ask: bool = False
    grants: Collection[str] = ()
    """Tools that the caller has allowed for this thread, or always."""


@dataclass
class Outcome:
    status: Literal["completed", "interrupted", "cancelled", "error"]
    result: Any = None
    """Strands' own result, if the entry completed."""
    failure: Failure | None = None
    total_tokens: int = 0
