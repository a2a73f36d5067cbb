"""Keeps the agents' own printing off the chat's screen."""

from __future__ import annotations

import io
import logging
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout

from rich.console import Console
from rich.text import Text

from .._terminal import printable


@contextmanager
def quiet(notes: Console) -> Iterator[None]:
    """Drop stdout, where Strands' default callback handler writes each agent's raw text. Clean what goes to stderr."""
    root, relay = logging.getLogger(), _Relay(notes)
    with ExitStack() as stack:
        for handler in root.handlers:
            if isinstance(handler, logging.StreamHandler) and handler.stream in (sys.stdout, sys.stderr):
                stack.callback(handler.setStream, handler.setStream(relay))
        # The chat shows each failure in a line. Tracebacks appear only if the target has set up logging.
        root.addHandler(silence := logging.NullHandler())
        stack.callback(root.removeHandler, silence)
        stack.enter_context(redirect_stdout(stack.enter_context(open(os.devnull, "w", errors="ignore"))))
        stack.enter_context(redirect_stderr(relay))
        yield


class _Relay(io.TextIOBase):
    def __init__(self, console: Console) -> None:
        self._console = console

    def write(self, text: str) -> int:
        if shown := printable(text).rstrip():
            self._console.print(Text(shown, "dim"), soft_wrap=True)
        return len(text)

    def fileno(self) -> int:
        """A stdio MCP server is started with ours as its stderr."""
        return self._console.file.fileno()
