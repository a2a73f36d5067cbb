"""JSON as browsers take it and as clients send it."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable
from typing import Any

from pydantic_core import PydanticSerializationError, from_json, to_json

from .limits import LimitExceeded

_ESCAPED_SURROGATE = re.compile(rb"\\u[dD][89a-fA-F]")
_BRACKETS = bytes.maketrans(b"{}", b"[]")
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{}'))
# Legal in JSON, but line readers such as httpx split on them.
_LINE_BREAKS = [(mark.encode(), b"\\u%04x" % ord(mark)) for mark in "\x85\u2028\u2029"]

_DECODER = json.JSONDecoder(parse_constant=lambda _: None)

loads = from_json


class NotJSON(ValueError):
    pass


def dumps(value: Any) -> bytes:
    """One line of UTF-8 for any value: NaN becomes null, bytes base64, and other objects their `str`."""
    try:
        data = to_json(value, inf_nan_mode="null", bytes_mode="base64", fallback=str)
    except (PydanticSerializationError, UnicodeEncodeError):
        data = to_json(scrub(value), inf_nan_mode="null", bytes_mode="base64", fallback=str)
    if not data.isascii():
        for mark, escape in _LINE_BREAKS:
            data = data.replace(mark, escape)
    return data


def plain(value: Any) -> Any:
    """A copy of `value` made of JSON's own types."""
    return loads(dumps(value))


def same(one: Any, other: Any) -> bool:
    """Equal as JSON values: 1.0 is 1, as a browser sends it back, but true is not."""
    return one == other and (dumps(one) == dumps(other) or _booleans_match(one, other))


def _booleans_match(one: Any, other: Any) -> bool:
    if isinstance(one, dict):
        return all(_booleans_match(item, other[key]) for key, item in one.items())
    if isinstance(one, list):
        return all(map(_booleans_match, one, other))
    return isinstance(one, bool) == isinstance(other, bool)


def frame(chunk: Any) -> bytes:
    """One server-sent event."""
    return b"data: %b\n\n" % dumps(chunk)


def sse(chunks: Iterable[Any]) -> bytes:
    return b"".join(map(frame, chunks))


def scrub(value: Any) -> Any:
    """Replace lone surrogates, which UTF-8 cannot hold."""
    if isinstance(value, str):
        return value if value.isascii() else value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    if isinstance(value, dict):
        return {scrub(key): scrub(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [scrub(item) for item in value]
    return value


def parse(body: bytes, max_depth: int) -> Any:
    """Read a client's JSON. Raises NotJSON or LimitExceeded."""
    check_depth(body, max_depth)
    try:
        value = _DECODER.decode(body.decode("utf-8-sig"))
    except ValueError as error:
        raise NotJSON(f"This is not JSON in UTF-8: {error}") from None
    return scrub(value) if _ESCAPED_SURROGATE.search(body) else value


def check_depth(data: bytes, max_depth: int) -> None:
    """Refuse deep nesting before a parser recurses into it. Each pass peels off the innermost level."""
    if data.count(b"{") + data.count(b"[") <= max_depth:
        return
    if b"\\" in data:
        data = data.replace(b"\\\\", b"").replace(b'\\"', b"")
    marks = data.translate(_BRACKETS, _NOT_STRUCTURE).replace(b'""', b"")
    brackets = b"".join(marks.split(b'"')[::2])
    for allowed in range(max_depth, -1, -1):
        if b"[" * (allowed + 1) in brackets:
            raise LimitExceeded(f"JSON is nested deeper than the limit of {max_depth} (Limits.json_depth)")
        if b"[]" not in brackets:
            return
        brackets = brackets.replace(b"[]", b"")
