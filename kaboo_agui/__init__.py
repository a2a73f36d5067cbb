"""Serve plain Strands agents to kaboo-react and other AG-UI clients."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .capture import stream_events
    from .context import current_run
    from .events import EventType, StreamEvent
    from .handlers import ask
    from .limits import Limits
    from .server import create_app

__all__ = ["EventType", "Limits", "StreamEvent", "ask", "create_app", "current_run", "stream_events"]

# Imported on first use, so that the converters and `--help` do not pay for Strands.
_HOMES = {
    "EventType": "events",
    "Limits": "limits",
    "StreamEvent": "events",
    "ask": "handlers",
    "create_app": "server",
    "current_run": "context",
    "stream_events": "capture",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_HOMES[name]}", __name__), name)
