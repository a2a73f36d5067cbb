"""Ready-made handlers for a WebSocket, server-sent events and the console."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from .._json import dumps
from .._terminal import printable
from ._callbacks import BlockKind, StreamHandlers

_RESULT_PREVIEW = 100


def create_websocket_handlers(send: Callable[[dict[str, Any]], object]) -> StreamHandlers:
    """Handlers that `await send(message)`, where `message["t"]` names the kind of message."""
    return StreamHandlers(
        on_block_start=lambda kind, idx: send({"t": "block_start", "kind": kind, "idx": idx}),
        on_block_end=lambda kind, idx: send({"t": "block_end", "kind": kind, "idx": idx}),
        on_text_delta=lambda text: send({"t": "text", "c": text}),
        on_thinking_delta=lambda text: send({"t": "thinking", "c": text}),
        on_tool_call_delta=lambda name, args: send({"t": "tool_delta", "n": name, "a": args}),
        on_tool_execute=lambda id, name, args: send({"t": "tool_exec", "id": id, "name": name, "args": args}),
        on_tool_result=lambda id, name, result: send({"t": "tool_result", "id": id, "name": name, "result": result}),
        on_complete=lambda data: send({"t": "complete", "data": data}),
    )


def create_sse_handlers(send: Callable[[str, dict[str, Any]], object]) -> StreamHandlers:
    """Handlers that `await send(event, data)`."""
    return StreamHandlers(
        on_block_start=lambda kind, idx: send("block_start", {"kind": kind, "idx": idx}),
        on_block_end=lambda kind, idx: send("block_end", {"kind": kind, "idx": idx}),
        on_text_delta=lambda text: send("text", {"content": text}),
        on_thinking_delta=lambda text: send("thinking", {"content": text}),
        on_tool_call_delta=lambda name, args: send("tool_delta", {"name": name, "args": args}),
        on_tool_execute=lambda id, name, args: send("tool_exec", {"id": id, "name": name, "args": args}),
        on_tool_result=lambda id, name, result: send("tool_result", {"id": id, "name": name, "result": result}),
        on_complete=lambda data: send("complete", {"data": data}),
    )


def create_print_handlers(*, show_thinking: bool = False, show_tool_args: bool = False) -> StreamHandlers:
    """Handlers that print the turn. Build the agents with `callback_handler=None`, or Strands prints it too."""
    console = _Console()

    def block_start(kind: BlockKind, idx: int) -> None:
        if show_thinking or kind != "thinking":
            console.line(f"[{kind}]")

    def tool_execute(id: str, name: str, args: dict[str, Any]) -> None:
        console.line(f"[run] {name} {dumps(args).decode()}" if show_tool_args else f"[run] {name}")

    def tool_result(id: str, name: str, result: str) -> None:
        console.line(f"[result] {name}: {result[:_RESULT_PREVIEW]}{'...' if len(result) > _RESULT_PREVIEW else ''}")

    return StreamHandlers(
        on_block_start=block_start,
        on_block_end=lambda kind, idx: console.end_line(),
        on_text_delta=console.write,
        on_thinking_delta=console.write if show_thinking else None,
        on_tool_call_delta=(lambda name, args: console.write(args)) if show_tool_args else None,
        on_tool_execute=tool_execute,
        on_tool_result=tool_result,
        on_complete=lambda data: console.line("[done]"),
    )


class _Console:
    def __init__(self) -> None:
        self._in_line = False

    def write(self, text: str) -> None:
        if text := printable(text):
            print(text, end="", flush=True)
            self._in_line = not text.endswith("\n")

    def end_line(self) -> None:
        if self._in_line:
            self.write("\n")

    def line(self, text: str) -> None:
        self.end_line()
        self.write(text + "\n")
