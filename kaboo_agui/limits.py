"""Every limit of the server, with its default."""

from __future__ import annotations

from dataclasses import dataclass

__all__ = ["MAX_EVENT_SIZE", "LimitExceeded", "Limits"]

MIB = 1024 * 1024

# The AG-UI client fails a run on an event of 10 Mi characters, so this one is no setting.
MAX_EVENT_SIZE = 8 * MIB
MAX_PAYLOAD_SIZE = MAX_EVENT_SIZE - 64 * 1024


class LimitExceeded(ValueError):
    """Something is larger, deeper or longer than allowed. The message names the limit and is safe to show."""


@dataclass(frozen=True, kw_only=True)
class Limits:
    """Pass one to `create_app(limits=...)` to change any of these."""

    body_bytes: int = 32 * MIB
    """A request body or a WebSocket message."""
    json_depth: int = 100
    """Nesting in a request and in shared state. At most 190."""
    id_length: int = 256
    """Characters in a thread, run, message or caller id, and in a thread's name."""
    state_bytes: int = MAX_PAYLOAD_SIZE
    """Shared state, as JSON. It must fit in one event, so this can only be lowered."""
    run_seconds: float = 3600
    """One run, from its start to its end or its next pause."""
    delegation_depth: int = 16
    """Agents below the entry, in one line of descent."""
    runs: int = 2000
    """Runs at once in one process."""
    runs_per_caller: int = 50
    """Runs at once for one caller in one process. It applies only with `auth`."""
    reader_bytes: int = 32 * MIB
    """Output that one client has yet to read. Past it the client is cut off, and can catch up with `/connect`."""
    approval_seconds: float = 7 * 24 * 3600
    """How long an approval can be given."""
    lease_seconds: float = 15
    """How long a frozen or unreachable process keeps its threads."""
    shutdown_seconds: float = 25
    """How long live runs may go on after SIGTERM."""

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if not value > 0:
                raise ValueError(f"Limits.{name} must be above 0, got {value!r}")
        for name, most in {"state_bytes": MAX_PAYLOAD_SIZE, "json_depth": 190}.items():
            if getattr(self, name) > most:
                raise ValueError(f"Limits.{name} can be at most {most}")
