"""An app's settings."""

from __future__ import annotations

import re
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from starlette.requests import HTTPConnection

from ..capture import Executor, Factory, Policy
from ..limits import Limits

Auth = Callable[[HTTPConnection], str | Awaitable[str | None] | None]

# The client does not escape an agent's id in its URLs.
_AGENT_ID = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.-]*")


@dataclass
class Options:
    """`create_app`'s arguments. The command line may change them until the app is first used."""

    agents: dict[str, Factory]
    store: str | None
    approve: Sequence[str]
    auth: Auth | None
    origins: Sequence[str]
    hosts: Sequence[str] | None
    limits: Limits
    tool_labels: Mapping[str, str] | None
    debug: bool
    list_threads: bool | None
    playground: bool

    def check(self) -> None:
        if not isinstance(self.limits, Limits):
            raise TypeError(f"limits must be a kaboo_agui.Limits, not {type(self.limits).__name__}")
        if self.auth is not None and not callable(self.auth):
            raise TypeError("auth must be a function. For a dict of tokens, use kaboo_agui.auth.bearer_tokens(...)")
        for origin in self.origins:
            if origin != "*" and "://" not in origin:
                raise ValueError(f"an origin needs its scheme, as in 'https://app.example', got {origin!r}")

    @property
    def policy(self) -> Policy:
        return Policy(tuple(self.approve), self.tool_labels or {}, self.limits, self.debug)

    @property
    def lists_threads(self) -> bool:
        """Without auth a thread's id is its only key, so a list would hand out every key."""
        return self.auth is not None if self.list_threads is None else self.list_threads


def checked_agents(agents: Any) -> dict[str, Factory]:
    by_id = dict(agents) if isinstance(agents, Mapping) else {"default": agents}
    if not by_id:
        raise ValueError("create_app needs at least one agent")
    for id, factory in by_id.items():
        if not isinstance(id, str) or not _AGENT_ID.fullmatch(id):
            raise ValueError(f"an agent's id may hold only letters, digits, '_', '.' and '-', got {id!r}")
        if isinstance(factory, Executor) or not callable(factory):
            kind = type(factory).__name__
            raise TypeError(
                f"create_app takes a factory, so that each run gets its own agents, but got an instance of {kind}. "
                "Build it in a function: create_app(lambda: Agent(...))"
            )
    return by_id
