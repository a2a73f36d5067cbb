"""What a tool, hook or factory can know of the run it is in."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from opentelemetry import context as otel

from ._json import plain
from .state import State

__all__ = ["RunContext", "current_run"]

# Strands makes OpenTelemetry's context follow work into the user's own threads and pools. Context variables do not.
RUN_KEY = otel.create_key("kaboo-agui-run")


@dataclass(frozen=True)
class RunContext:
    """One run, as `current_run()` gives it."""

    thread_id: str
    run_id: str
    caller: str | None
    """What `auth` returned, or None without it."""
    forwarded_props: Any
    references: list[dict[str, Any]]
    """The objects attached to this message: `kind`, `id`, `name` and perhaps `meta`."""
    state: State
    _send: Callable[[str, Any], None] = field(repr=False)

    def emit(self, name: str, value: Any = None) -> None:
        """Send a CUSTOM event."""
        self._send(str(name), plain(value))


def current_run() -> RunContext:
    """The run that this code is part of, at any depth and in any thread. Raises RuntimeError outside one."""
    run = otel.get_value(RUN_KEY)
    if not isinstance(run, RunContext):
        raise RuntimeError("current_run() needs a run: call it in a tool, hook or factory that kaboo-agui runs")
    return run
