"""AG-UI messages as a model's. Putting them in an order that providers accept is `capture`'s job."""

from __future__ import annotations

import base64
import re
from contextlib import suppress
from hashlib import blake2b
from typing import Any, get_args

from strands.types.media import AudioFormat, DocumentFormat, ImageFormat, VideoFormat

from .._json import dumps, parse
from ..capture import Message, Turn
from ..limits import Limits
from ._request import Data, InvalidInput, RunRequest, as_data

NO_CONTENT = "[no content]"

_NOT_IN_NAME = re.compile(r"[^a-zA-Z0-9_-]")
_NOT_IN_DOCUMENT_NAME = re.compile(r"[^a-zA-Z0-9()\[\]-]+")
_SYNTHETIC_CALL = re.compile(r"group-[0-9a-f]+-\d+-call")
_FORMATS = {
    "image": get_args(ImageFormat),
    "document": get_args(DocumentFormat),
    "video": get_args(VideoFormat),
    "audio": get_args(AudioFormat),
}
_SUBTYPES = {
    "jpg": "jpeg",
    "plain": "txt",
    "markdown": "md",
    "msword": "doc",
    "vnd.ms-excel": "xls",
    "vnd.openxmlformats-officedocument.wordprocessingml.document": "docx",
    "vnd.openxmlformats-officedocument.spreadsheetml.sheet": "xlsx",
    "quicktime": "mov",
    "3gpp": "three_gp",
    "x-matroska": "mkv",
    "x-flv": "flv",
    "x-ms-wmv": "wmv",
    "x-wav": "wav",
    "x-m4a": "m4a",
}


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


def to_blocks(content: Any, salt: str, *, strict: bool = False, kinds: tuple[str, ...] = tuple(_FORMATS)) -> list[Data]:
    if not isinstance(content, list):
        return [{"text": content}] if content and not content.isspace() else []
    blocks = []
    for index, part in enumerate(content):
        if part["type"] == "text":
            blocks += to_blocks(part["text"], salt)
            continue
        try:
            blocks.append(_attachment(part, f"{salt}:{index}", kinds))
        except ValueError:
            # One in an earlier message is only noted, or the client's list would be refused for ever.
            if strict:
                raise InvalidInput(f"content.{index}.source.value of the last message is not base64.") from None
            blocks.append({"text": f"[The attachment {name_of(part)} could not be read.]"})
    if blocks and not any("text" in block for block in blocks):
        blocks.append({"text": "See the attachment."})
    return blocks


def name_of(part: Data) -> str:
    metadata = part["metadata"] if isinstance(part.get("metadata"), dict) else {}
    return str(metadata.get("filename") or metadata.get("kaboo_name") or part["type"])[:200]


def _attachment(part: Data, salt: str, kinds: tuple[str, ...]) -> Data:
    source, name = part["source"], name_of(part)
    value, mime_type = source["value"], source.get("mimeType", "")
    if value.startswith("data:") and (header := value[5:].partition(",")[0]).endswith(";base64"):
        value, mime_type = value[len(header) + 6 :], header
    elif source["type"] != "data":
        if source["type"] == "url" and value[:8].lower().startswith(("http://", "https://")):
            return {"text": f"[The user attached {name}, at {value}]"}
        return {"text": f"[The attachment {name} was left out: only its data or an http(s) URL can be passed on.]"}
    major, _, minor = mime_type.partition(";")[0].strip().lower().partition("/")
    kind = major if major in _FORMATS else "document"
    candidates = [_SUBTYPES.get(minor, minor), name.rpartition(".")[2].lower(), "txt" if major == "text" else ""]
    format = next((candidate for candidate in candidates if candidate in _FORMATS[kind]), None)
    if format is None or kind not in kinds:
        return {"text": f"[The attachment {name} was left out: models cannot read {mime_type:.100}.]"}
    digits = "".join(value.split()).rstrip("=")
    data = base64.b64decode(digits + "=" * (-len(digits) % 4), altchars="-_", validate=True)
    media: Data = {"format": format, "source": {"bytes": data}}
    if kind == "document":
        # Bedrock wants a plain name that no other document of the conversation has.
        stem = _NOT_IN_DOCUMENT_NAME.sub(" ", name.rpartition(".")[0] or name).strip()[:100]
        media["name"] = f"{stem or 'document'} ({blake2b(salt.encode(), digest_size=3).hexdigest()})"
    return {kind: media}
