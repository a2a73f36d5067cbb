"""AG-UI messages as a model's. Putting them in an order that providers accept is `capture`'s job."""

from __future__ import annotations

import re
from contextlib import suppress

from .._json import dumps, parse
from ..capture import Message, Turn
from ..limits import Limits
from ._content import to_blocks
from ._request import Data, RunRequest, as_data

NO_CONTENT = "[no content]"

_NOT_IN_NAME = re.compile(r"[^a-zA-Z0-9_-]")
_SYNTHETIC_CALL = re.compile(r"group-[0-9a-f]+-\d+-call")


def unstored_turn(request: RunRequest, caller: str | None) -> Turn:
    """A turn with no thread behind it: the request's messages are the history."""
    return turn_of(request, caller, to_history([as_data(message) for message in request.messages], request.references))


def turn_of(request: RunRequest, caller: str | None, messages: list[Message]) -> Turn:
    return Turn(
        messages=messages,
        thread_id=request.thread_id,
        run_id=request.run_id,
        caller=caller,
        forwarded_props=request.forwarded_props,
        references=request.references,
        state=request.state,
        context=request.context,
        tools=request.tools,
    )


def to_history(messages: list[Data], references: list[Data] | None = None) -> list[Message]:
    """`references` belong to the last user message. Raises InvalidInput if the last message cannot be read."""
    history: list[Message] = []
    call_ids = _CallIds()
    for index, message in enumerate(messages):
        role, given = message["role"], message.get("content")
        if role == "user":
            blocks = to_blocks(given, f"{message.get('id')}:{index}", strict=message is messages[-1])
            history.append({"role": "user", "content": blocks or [{"text": NO_CONTENT}]})
        elif role in ("system", "developer") and given:
            history.append({"role": "user", "content": [{"text": f"Instructions from the app:\n{given}"}]})
        elif role == "assistant":
            calls = [call for call in message.get("toolCalls", []) if not _SYNTHETIC_CALL.fullmatch(call["id"])]
            uses = [{"toolUse": _tool_use(call_ids.new(call["id"]), call["function"])} for call in calls]
            history.append({"role": "assistant", "content": to_blocks(given, "") + uses})
        elif role == "tool" and (use_id := call_ids.answered(message["toolCallId"])):
            history.append({"role": "user", "content": [{"toolResult": {"toolUseId": use_id, **to_result(message)}}]})
    last = next((message for message in reversed(history) if message["role"] == "user"), None)
    if references and last:
        last["content"].append({"text": f"The user attached these references: {dumps(references).decode()}"})
    return history


class _CallIds:
    """Providers want each call's id short, plain and used once."""

    def __init__(self) -> None:
        self._open: dict[str, list[str]] = {}
        self._used: set[str] = set()

    def new(self, given: str) -> str:
        chosen = _NOT_IN_NAME.sub("_", given)[:40]
        if not chosen or chosen in self._used:
            chosen = f"{chosen[:30]}_{len(self._used)}x"
        self._used.add(chosen)
        self._open.setdefault(given, []).append(chosen)
        return chosen

    def answered(self, given: str) -> str | None:
        return waiting.pop() if (waiting := self._open.get(given)) else None


def _tool_use(use_id: str, function: Data) -> Data:
    arguments = None
    with suppress(ValueError):
        arguments = parse(function["arguments"].encode(), Limits.json_depth)
    name = _NOT_IN_NAME.sub("_", function["name"])[:64] or "tool"
    return {"toolUseId": use_id, "name": name, "input": arguments if isinstance(arguments, dict) else {}}


def to_result(message: Data) -> Data:
    """A tool message's status and content. Providers reject an empty one."""
    blocks = to_blocks(message["content"], message["toolCallId"], kinds=("image", "document"))
    error = [{"text": message["error"]}] if message.get("error") else []
    return {"status": "error" if error else "success", "content": blocks + error or [{"text": NO_CONTENT}]}
