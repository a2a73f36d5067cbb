"""An AG-UI message's text and attachments as a model's content blocks. No URL is ever fetched."""

from __future__ import annotations

import base64
import re
from hashlib import blake2b
from typing import Any, get_args

from strands.types.media import AudioFormat, DocumentFormat, ImageFormat, VideoFormat

from ._request import Data, InvalidInput

_NOT_IN_DOCUMENT_NAME = re.compile(r"[^a-zA-Z0-9()\[\]-]+")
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
