"""Finished tool calls and nodes, as the `<details>` blocks that Open WebUI draws."""

from __future__ import annotations

import html
import json
import re
import secrets
from dataclasses import dataclass, field
from typing import Any

from .._json import dumps
from ..events import EventType, StreamEvent

_LONG_BODY = 50_000

# All inside a block is escaped, so each part ends at the next `<` and the search stays linear.
_BLOCK = re.compile(r'<details type="tool_calls"[^<>]*+>[^<]*+(?:<summary>[^<]*+</summary>[^<]*+)?(?:</details>\n*|\Z)')


def strip_blocks(content: str) -> str:
    """An earlier answer without its blocks, which a model would otherwise learn to write itself."""
    stripped, count = _BLOCK.subn("", content)
    return stripped.strip() if count else content


@dataclass(slots=True)
class _Block:
    id: str
    name: str
    arguments: Any
    passages: list[list[str]] = field(default_factory=list)
    outcome: str = ""

    def render(self, result: str) -> str:
        told = ("".join(passage).strip() for passage in self.passages)
        answer = result.strip()
        body = "\n\n".join(filter(None, [*(text for text in told if text != answer), result]))
        name, body = _attribute(self.name), html.escape(body)
        if len(body) > _LONG_BODY:
            # Until its last chunk comes, Open WebUI draws a block as Markdown, and stalls on many paragraphs.
            body = body.replace("\n", "&#10;")
        return (
            f'<details type="tool_calls" done="true" id="{_attribute(self.id)}" name="{name}" '
            f'arguments="{_attribute(json.dumps(self.arguments, default=str))}">\n'
            f"<summary>Tool: {name}</summary>\n{body}\n</details>\n"
        )


class Blocks:
    """The entry's open calls and nodes, and what the agents inside them have said."""

    def __init__(self, *, narrate: bool) -> None:
        self._narrate = narrate
        self._open: dict[str, _Block] = {}
        self._by_name: dict[str, _Block] = {}
        self._by_group: dict[str, _Block] = {}
        self._speaking: dict[str, list[str]] = {}

    def open(self, data: dict[str, Any]) -> None:
        block = self._open[_key(data)] = _new_block(data)
        self._by_name[block.name] = block
        if group := data.get("node_group"):
            self._by_group[group] = block

    def close(self, data: dict[str, Any]) -> str:
        if _key(data) not in self._open and data.get("status") == "cancelled" and not data.get("tool_result"):
            return ""  # The model began to write this call, and was retried.
        block = self._open.pop(_key(data), None) or _new_block(data)
        if self._by_name.get(block.name) is block:
            del self._by_name[block.name]
        result = result_text(data)
        return block.render(result or block.outcome)

    def hear(self, event: StreamEvent) -> None:
        """Take an event from below the entry."""
        data = event.data
        speaker = data.get("stream_group") or event.agent_name
        match event.type:
            case EventType.TOKEN if self._narrate:
                if speaker not in self._speaking and (block := self._block_of(event)):
                    block.passages.append(self._speaking.setdefault(speaker, []))
                self._speaking.get(speaker, []).append(data.get("text") or "")
            case EventType.STREAM_GROUP_START:
                block = self._open.get(data.get("tool_call_id") or "")
                if block := self._by_group.get(data.get("parent_group") or "", block):
                    self._by_group[speaker] = block
            case EventType.REDACTION if data.get("target") == "output":
                self._speaking.pop(speaker, []).clear()
            case EventType.MESSAGE_END | EventType.TOOL_START:
                self._speaking.pop(speaker, None)
            case EventType.AGENT_COMPLETE | EventType.ERROR:
                self._speaking.pop(speaker, None)
                # kaboo-workflows' NODE_STOP has no text, so the node's own last word stands in.
                if block := self._block_of(event):
                    block.outcome = result_text({**data, "status": event.type})

    def _block_of(self, event: StreamEvent) -> _Block | None:
        """kaboo-workflows may not say where an agent runs: then go by its name, or take the newest block."""
        return (
            self._by_group.get(event.data.get("stream_group") or "")
            or self._by_name.get(event.agent_name)
            or next(reversed(self._open.values()), None)
        )


def result_text(data: dict[str, Any]) -> str:
    """A call's or node's result. Open WebUI marks it as failed if it starts with "Error:"."""
    values = (data.get(key) for key in ("tool_result", "error", "text"))
    value = next((value for value in values if value not in (None, "")), "")
    text = value if isinstance(value, str) else dumps(value).decode()
    if data.get("status") in ("error", "failed", "cancelled") and not text.lower().startswith("error:"):
        return f"Error: {text or data['status']}"
    return text


def _key(data: dict[str, Any]) -> str:
    return str(data.get("tool_use_id") or data.get("node_group") or data.get("node_id") or data.get("tool_name"))


def _new_block(data: dict[str, Any]) -> _Block:
    return _Block(
        id=str(data.get("tool_use_id") or f"call_{secrets.token_hex(8)}"),
        name=str(data.get("tool_name") or data.get("node_id") or "tool"),
        arguments=data.get("tool_input") or {},
    )


def _attribute(value: str) -> str:
    # Open WebUI reads attributes with a pattern that stops at a line break.
    return html.escape(" ".join(value.splitlines()))
