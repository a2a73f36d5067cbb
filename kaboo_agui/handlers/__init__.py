"""An agent's turn as callbacks, for a WebSocket, server-sent events or the console."""

from ._ask import ask
from ._callbacks import BlockKind, StreamHandlers
from ._dispatch import Dispatcher
from ._factories import create_print_handlers, create_sse_handlers, create_websocket_handlers

__all__ = [
    "BlockKind",
    "Dispatcher",
    "StreamHandlers",
    "ask",
    "create_print_handlers",
    "create_sse_handlers",
    "create_websocket_handlers",
]
