"""A tool call's arguments while they stream.

After each delta kaboo-react closes the open string and brackets and parses the lot. Where that cannot work (in a
member's name, a literal or an escape, or after a mistake) it keeps the value it had. Parsing on every delta is
quadratic, so this waits until someone reads, finds the last delta that kaboo-react could have used, and parses once.
"""

from __future__ import annotations

import re
from contextlib import suppress
from typing import Any

from pydantic_core import from_json

_IN_STRING = re.compile(r'(?:[^"\\\x00-\x1f]++|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})*+')
_TOKEN = re.compile(r'["\[\]{}:,]|[^ \t\r\n"\[\]{}:,]+')
_SCALAR = re.compile(r"true|false|null|-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?")
_OPEN_ESCAPE = re.compile(r"\\(?:u[0-9a-fA-F]{0,3})?")

# JSON's grammar: from a state, the state that each token leads to. "0" stands for a number or a literal.
_VALUE = {'"': "string", "0": "after", "[": "first item", "{": "first name"}
_GRAMMAR: dict[str, dict[str, str]] = {
    "value": _VALUE,
    "item": _VALUE,
    "first item": {**_VALUE, "]": "after"},
    "name": {'"': "in name"},
    "first name": {'"': "in name", "}": "after"},
    "colon": {":": "value"},
    "after": {},
    "after [": {",": "item", "]": "after"},
    "after {": {",": "name", "}": "after"},
}
_AFTER_STRING = {"string": "after", "in name": "colon"}
_UNCLOSABLE = {"value", "in name", "colon", "invalid"}
# A bare word is read again with each delta that extends it, so its length must be bounded.
_LONGEST_SCALAR = 400


class Arguments:
    """The deltas of one call. `read()` gives `(value,)`, or `()` while nothing has parsed."""

    def __init__(self) -> None:
        self._parsed: tuple[Any] | tuple[()] = ()
        self._deltas: list[str] = []
        self._scanner = _Scanner()
        self._scanned = self._read = 0

    def append(self, delta: str) -> None:
        self._deltas.append(delta)

    def restart(self) -> None:
        """Empty the buffer, and keep the value until new deltas replace it."""
        self.read()
        self._deltas, self._scanner = [], _Scanner()
        self._scanned = self._read = 0

    def read(self) -> tuple[Any] | tuple[()]:
        if self._read < len(self._deltas):
            self._read = len(self._deltas)
            try:
                self._parsed = (from_json("".join(self._deltas), allow_inf_nan=False),)
            except (ValueError, TypeError):
                self._read_partly()
        return self._parsed

    def _read_partly(self) -> None:
        usable = 0
        for count in range(self._scanned, len(self._deltas)):
            if self._scanner.feed(self._deltas[count]):
                usable = count + 1
        self._scanned = len(self._deltas)
        if usable:
            # Nesting past the parser's limit, or half a surrogate pair, leaves the old value.
            with suppress(ValueError, TypeError):
                self._parsed = (from_json("".join(self._deltas[:usable]), allow_partial="trailing-strings"),)


class _Scanner:
    """Follows JSON text piece by piece, to tell where closing its string and brackets would make it whole."""

    def __init__(self) -> None:
        self._state = "value"
        self._brackets: list[str] = []
        self._unfinished = ""

    def feed(self, delta: str) -> bool:
        text, at, self._unfinished = self._unfinished + delta, 0, ""
        while at < len(text) and self._state != "invalid":
            at = self._string(text, at) if self._state in _AFTER_STRING else self._token(text, at)
        if self._unfinished:
            return self._next("0") != "invalid" and bool(_SCALAR.fullmatch(self._unfinished))
        return self._state not in _UNCLOSABLE

    def _string(self, text: str, at: int) -> int:
        end = body.end() if (body := _IN_STRING.match(text, at)) else at
        if text.startswith('"', end):
            self._state = _AFTER_STRING[self._state]
            return end + 1
        if _OPEN_ESCAPE.fullmatch(text, end):
            self._unfinished = text[end:]
        elif end < len(text):
            self._state = "invalid"
        return len(text)

    def _token(self, text: str, at: int) -> int:
        match = _TOKEN.search(text, at)
        if match is None:
            return len(text)
        token = match[0]
        if token[0] in '"[]{}:,':
            self._state = self._next(token)
            if token in "[{":
                self._brackets.append(token)
            elif token in "]}" and self._brackets:
                self._brackets.pop()
        elif match.end() == len(text) and len(token) <= _LONGEST_SCALAR:
            self._unfinished = token
        else:
            self._state = self._next("0") if _SCALAR.fullmatch(token) else "invalid"
        return match.end()

    def _next(self, token: str) -> str:
        state = f"after {self._brackets[-1]}" if self._state == "after" and self._brackets else self._state
        return _GRAMMAR.get(state, {}).get(token, "invalid")
