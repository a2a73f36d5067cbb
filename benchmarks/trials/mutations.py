"""A proper request for each route, and ways to spoil one."""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from random import Random
from typing import Any

from .client import Json

# fmt: off
_VALUES: list[Any] = [
    None, True, False, 0, -1, 1.5, 10**30, float("nan"), float("inf"), "", " ", "\x00", "\ud800", "\u2028", "é😀",
    "x" * 300, "%s ? {0} '", "data:;base64,", "data:image/png;base64,é", "user", "tool", "assistant", "system",
    "reasoning", "activity", "binary", "image", "url", "file", "cancelled", [], {}, [None], [[]], [{}], {"": None},
    {"type": None}, {"~/": 1}, {"__proto__": {}}, json.loads("[" * 95 + "]" * 95), json.loads("[" * 150 + "]" * 150),
]
_BYTES = [b"\x00", b"\xff", b"\xef\xbb\xbf", b'"', b"\\", b"\\u", b"{", b"]", b",", b"\r\n", b"1e999", b"9" * 5000]
_SEGMENTS = ["", "%00", "%ff", "%ed%a0%80", "..", "%2e%2e%2f", "x" * 300, "%0a", "%F0%9F%98%80", "'", "%", "a/b", "-1"]
_HEADERS = {
    "content-type": ["", "text/plain", "application/json; charset=utf-16", "multipart/form-data", ";", "\xe9"],
    "origin": ["", "null", "http://", "http://[", "http://localhost", "\xe9"],
    "x-caller": ["", "x" * 300, "\xe9", "a\tb"],
    "accept": ["", "application/xml"],
    "content-encoding": ["gzip"],
    "content-length": ["0", "1", "-1", "x", "9" * 30],
}
# fmt: on


@dataclass
class Request:
    method: str
    path: str
    body: bytes
    headers: dict[str, str] = field(default_factory=dict)


def proper_requests(thread: str, unique: str, pause: str) -> list[tuple[str, str, Json]]:
    run = _run_input(thread, unique)
    answer = {"interruptId": pause, "status": "resolved", "payload": {"status": "approved", "scope": "thread"}}
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,aGk="}}
    chat = [
        {"role": "system", "content": "Be brief."},
        {"role": "assistant", "tool_calls": [_call()]},
        {"role": "tool", "tool_call_id": "c", "content": "found"},
        {"role": "user", "content": [{"type": "text", "text": "hi"}, image]},
    ]
    return [
        *(("POST", f"/agent/default/{route}", run) for route in ("run", "run", "connect", "suggest", "events")),
        ("POST", "/invocations", run),
        ("POST", "/agent/default/run", {**run, "messages": [], "resume": [answer]}),
        ("POST", f"/agent/default/stop/{thread}", {"runId": unique}),
        *(("POST", "/v1/chat/completions", {"model": "default", "messages": chat, "stream": s}) for s in (True, False)),
        ("PATCH", f"/threads/{thread}", {"agentId": "default", "name": "A name", "archived": False}),
        ("POST", f"/threads/{thread}/archive", {"agentId": "default"}),
        ("DELETE", f"/threads/{thread}", {"agentId": "default"}),
        ("DELETE", "/grants/default/pay", {}),
        ("GET", "/threads?agentId=default&limit=5&cursor=1-1&includeArchived=true", {}),
        *(("GET", path, {}) for path in ("/grants", "/info", "/ping", "/v1/models", "/v1/models/default")),
        ("WEBSOCKET", "/agent/default/ws", {"prompt": "hi", "stop": False}),
    ]


def _call() -> Json:
    return {"id": "c", "type": "function", "function": {"name": "look", "arguments": '{"a": 1}'}}


def _run_input(thread: str, unique: str) -> Json:
    parts = [
        {"type": "image", "source": {"type": "data", "value": "aGk=", "mimeType": "image/png"}, "metadata": {"a": 1}},
        {"type": "binary", "mimeType": "text/plain", "data": "aGk=", "filename": "a.txt"},
        {"type": "text", "text": "hi"},
    ]
    return {
        "threadId": thread,
        "runId": unique,
        "messages": [
            {"id": "s", "role": "system", "content": "Be brief."},
            {"id": "u", "role": "user", "content": "hello", "metadata": {"a": 1}},
            {"id": "a", "role": "assistant", "content": "Looking.", "toolCalls": [_call()]},
            {"id": "t", "role": "tool", "toolCallId": "c", "content": "found"},
            {"id": unique, "role": "user", "content": parts},
        ],
        "state": {"page": {"rows": [1]}, "kaboo_references": [{"kind": "table", "id": "1", "name": "Sales"}]},
        "tools": [{"name": "look", "description": "Look.", "parameters": {"type": "object", "properties": {}}}],
        "context": [{"description": "page", "value": "home"}],
        "forwardedProps": {"a": 1},
    }


def spoil(random: Random, method: str, path: str, body: Json) -> Request:
    request = Request(method, path, json.dumps(body).encode())
    ways = ["value"] * 6 + ["bytes"] if body else []
    match random.choice(ways if method == "WEBSOCKET" else [*ways, "path", "header", "method"]):
        case "value":
            request.body = json.dumps(_spoil_values(random, json.loads(request.body))).encode()
        case "bytes":
            at = random.randrange(len(request.body))
            request.body = request.body[:at] + random.choice([b"", random.choice(_BYTES) + request.body[at + 1 :]])
        case "path":
            separator = "=" if "?" in path else "/"
            parts = path.split(separator)
            at = random.randrange(1, len(parts))
            parts[at] = random.choice(_SEGMENTS) + "".join(parts[at].partition("&")[1:])
            request.path = separator.join(parts)
        case "header":
            name = random.choice(list(_HEADERS))
            request.headers[name] = random.choice(_HEADERS[name])
        case "method":
            request.method = random.choice([m for m in ("GET", "PUT", "HEAD", "OPTIONS", "POST") if m != method])
    return request


def _spoil_values(random: Random, body: Json) -> Any:
    root = [body]
    for holder, key in random.sample(_places(root), random.choice([1, 1, 2])):
        if isinstance(holder, dict) and random.random() < 0.2:
            del holder[key]
        else:
            holder[key] = random.choice(_VALUES)
    return root[0]


def _places(value: Any) -> list[tuple[Any, Any]]:
    keys = list(value) if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else []
    return [place for key in keys for place in [(value, key), *_places(value[key])]]
