"""What the chat reads from the person: messages, and answers to pauses."""

from __future__ import annotations

import json
import sys
from contextlib import suppress
from typing import Any

from rich.console import Console
from rich.text import Text

from .._json import scrub
from .._terminal import printable

Data = dict[str, Any]


class Prompts:
    def __init__(self, console: Console) -> None:
        self._console = console
        self._is_typed = sys.stdin.isatty()
        if console.is_terminal:
            with suppress(ImportError):
                import readline  # noqa: F401  # Importing it gives `input` line editing and history.

    def greet(self, agent: str) -> None:
        if self._is_typed:
            self._console.print(Text(f"Talking to {agent}. Ctrl-C stops a run, Ctrl-D leaves.", "dim"))

    def message(self) -> str | None:
        """The next message, or None at the end of the input."""
        while True:
            try:
                if self._is_typed:
                    self._console.print()
                if text := self._read("> "):
                    return text
            except (EOFError, KeyboardInterrupt) as error:
                if self._is_typed:
                    self._console.print()
                if isinstance(error, EOFError) or not self._is_typed:
                    return None

    def answers(self, interrupts: list[tuple[str | None, Data]]) -> list[Data]:
        """A `resume` entry for each speaker's interrupt. Ctrl-C or the end of the input dismisses them all."""
        try:
            return [
                {"interruptId": interrupt["id"], "status": "resolved", "payload": self._answer(speaker, interrupt)}
                for speaker, interrupt in interrupts
            ]
        except (EOFError, KeyboardInterrupt):
            self._console.print(Text("\nDismissed.", "yellow"))
            return [{"interruptId": interrupt["id"], "status": "cancelled"} for _, interrupt in interrupts]

    def _answer(self, speaker: str | None, interrupt: Data) -> Any:
        about = interrupt.get("metadata") or {}
        question = about.get("message") or interrupt.get("message") or "An answer is needed."
        self._show(f"? {speaker}: {question}" if speaker else f"? {question}", "bold yellow")
        if about.get("type") == "approval":
            return self._decision(about)
        self._show(_pretty({key: value for key, value in about.items() if key != "message"}))
        text = self._read("Your answer, as text or JSON: ")
        with suppress(ValueError):
            return json.loads(text)
        return text

    def _decision(self, about: Data) -> Data:
        if "tool_name" in about:
            self._show(f"{about['tool_name']} {_pretty(about.get('tool_input', {}))}")
        can_keep = "thread" in about.get("scopes", ())
        text = self._read(f"Allow it? y = yes, {'a = for this whole chat, ' if can_keep else ''}n or a reason = no: ")
        if text.lower() in ("y", "yes"):
            return {"status": "approved", "scope": "once"}
        if can_keep and text.lower() == "a":
            return {"status": "approved", "scope": "thread"}
        return {"status": "cancelled", "reason": "" if text.lower() in ("n", "no") else text}

    def _show(self, text: str, style: str = "") -> None:
        self._console.print(Text(printable(text), style), soft_wrap=True)

    def _read(self, prompt: str) -> str:
        if self._is_typed and not self._console.is_terminal:
            self._console.print(Text(prompt), end="")
        text: str = scrub(input(prompt if self._console.is_terminal else ""))
        return text.strip()


def _pretty(value: Any) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False)
