"""Model history in a shape that every provider accepts."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any
from uuid import uuid4

from .._json import dumps
from ._turn import Message

NO_ANSWER = "[No answer was given.]"
NO_RESULT = "No result: the call was stopped, and may or may not have taken effect."
_TEAM_WINDOW = 40
_MEDIA = ("image", "document", "video", "audio")


def text_of(content: Iterable[Mapping[str, Any]], *, name_media: bool = False) -> str:
    """The text in a message's or a tool result's blocks."""
    texts = []
    for block in content:
        if "text" in block:
            texts.append(str(block["text"]))
        elif "json" in block:
            texts.append(dumps(block["json"]).decode())
        elif "citationsContent" in block:
            texts.append(text_of(block["citationsContent"].get("content", [])))
        elif name_media and (kind := next((kind for kind in _MEDIA if kind in block), None)):
            media = block[kind]
            name = ".".join(filter(None, [media.get("name"), media.get("format")]))
            texts.append(f"[{kind} {name}: {len(media.get('source', {}).get('bytes', b'')):,} bytes]")
    return "\n".join(texts)


def said(role: str, text: str) -> Message:
    return {"role": role, "content": [{"text": text}]}


def tool_result(use_id: str, text: str, status: str = "error") -> Any:
    return {"toolUseId": use_id, "status": status, "content": [{"text": text}]}


def has_results(message: Message) -> bool:
    return any("toolResult" in block for block in message["content"])


def ends_with_user(messages: list[Message]) -> bool:
    """Whether a model has something to answer, once the messages are repaired."""
    for message in reversed(messages):
        if blocks := [block for block in message["content"] if "toolResult" not in block]:
            return message["role"] == "user" or any("toolUse" in block for block in blocks)
    return False


def repair(messages: list[Message]) -> list[Message]:
    """Roles alternate from the user's, and each call has one result, right behind it. So no call is left to run."""
    results = {
        block["toolResult"]["toolUseId"]: block
        for message in messages
        for block in message["content"]
        if "toolResult" in block
    }
    repaired: list[Message] = []
    for message in messages:
        content = [block for block in message["content"] if "toolResult" not in block]
        _extend(repaired, message["role"], content)
        use_ids = [block["toolUse"]["toolUseId"] for block in content if "toolUse" in block]
        _extend(repaired, "user", [results.get(id) or {"toolResult": tool_result(id, NO_RESULT)} for id in use_ids])
    if repaired and repaired[0]["role"] != "user":
        repaired.insert(0, said("user", "[The conversation begins.]"))
    return repaired


def _extend(messages: list[Message], role: str, content: list[Any]) -> None:
    if not content:
        return
    if role == "user" and messages and "toolResult" in messages[-1]["content"][0] and "toolResult" not in content[0]:
        messages.append(said("assistant", NO_ANSWER))
    if messages and messages[-1]["role"] == role:
        messages[-1]["content"] += content
    else:
        messages.append({"role": role, "content": content})


def close_turn(messages: list[Message], results: Mapping[str, Any], text: str = "") -> None:
    """End a turn that broke off, with the results and the text that it got to."""
    if messages and messages[-1]["role"] == "assistant":
        use_ids = [block["toolUse"]["toolUseId"] for block in messages[-1]["content"] if "toolUse" in block]
        if content := [{"toolResult": results.get(id) or tool_result(id, NO_RESULT)} for id in use_ids]:
            messages.append({"role": "user", "content": content})
    if messages and messages[-1]["role"] == "user":
        messages.append(said("assistant", text if text.strip() else NO_ANSWER))


def give_tracking_ids(messages: list[Message]) -> None:
    """Strands would draw a UUID for each, which is a system call each. These count up from one."""
    stem = str(uuid4())[:24] if messages else ""
    for number, message in enumerate(messages):
        message.setdefault("tracking_id", f"{stem}{number:012x}")


def without_media(message: Message, why: str) -> Message:
    content = [
        {"text": f"{text_of([block], name_media=True)} {why}"} if any(kind in block for kind in _MEDIA) else block
        for block in message["content"]
    ]
    return {**message, "content": content}


def team_window(messages: list[Message]) -> list[Message]:
    """A team has no conversation manager, so it keeps what an Agent keeps by default."""
    return messages[-_TEAM_WINDOW:]


def team_task(messages: list[Message]) -> Any:
    """A Swarm or Graph takes one task, so the earlier turns go before the last message."""
    *earlier, last = messages
    lines = [f"{message['role']}: {text}" for message in earlier if (text := text_of(message["content"]))]
    request = text_of(last["content"], name_media=has_results(last))
    text = "\n\n".join(["Earlier in this conversation:", *lines, "The user now says:", request]) if lines else request
    media = [block for message in messages for block in message["content"] if any(kind in block for kind in _MEDIA)]
    return [{"text": text}, *media] if media else text
