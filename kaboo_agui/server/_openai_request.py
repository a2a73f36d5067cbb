"""A chat completion request, checked at the edge. Its messages become history by way of AG-UI's."""

from __future__ import annotations

from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, FailFast, Field, ValidationError

from ..capture import Message
from ..converters import strip_blocks
from ..runs import InvalidInput, to_history

Data = dict[str, Any]

# Open WebUI's "Continue" button sends a list that ends with the answer so far.
_CONTINUE = {"role": "user", "content": "Continue your answer from where it stops."}


class BadRequest(ValueError):
    def __init__(self, message: str, param: str | None = None) -> None:
        super().__init__(message)
        self.param = param


class _Image(BaseModel):
    url: str


class _Audio(BaseModel):
    data: str
    format: str


class _File(BaseModel):
    file_data: str | None = None
    filename: str | None = None


class _Part(BaseModel):
    type: str
    text: str | None = None
    refusal: str | None = None
    image_url: Annotated[_Image | None, BeforeValidator(lambda v: {"url": v} if isinstance(v, str) else v)] = None
    input_audio: _Audio | None = None
    file: _File | None = None

    def as_agui(self) -> Data:
        if self.image_url:
            return {"type": "image", "source": {"type": "url", "value": self.image_url.url}}
        if audio := self.input_audio:
            return _attachment("audio", audio.data, f"audio/{audio.format}", None)
        if self.file and self.file.file_data:
            return _attachment("document", self.file.file_data, "application/octet-stream", self.file.filename)
        if self.type in ("text", "refusal"):
            return {"type": "text", "text": self.text or self.refusal or ""}
        return {"type": "text", "text": f"[A part of the type {self.type:.100} could not be passed on.]"}


def _attachment(type: str, data: str, mime_type: str, name: str | None) -> Data:
    source = {"type": "data", "value": data, "mimeType": mime_type}
    return {"type": type, "source": source, "metadata": {"filename": name}}


def _as_parts(content: Any) -> Any:
    return [{"type": "text", "text": content}] if isinstance(content, str) else [] if content is None else content


class _Function(BaseModel):
    name: str
    arguments: str = ""


class _Call(BaseModel):
    id: str
    function: _Function


class _Message(BaseModel):
    role: Literal["system", "developer", "user", "assistant", "tool", "function"]
    content: Annotated[list[_Part], FailFast(), BeforeValidator(_as_parts)] = Field(default_factory=list)
    tool_calls: list[_Call] | None = Field(None, fail_fast=True)
    tool_call_id: str | None = None

    def as_agui(self) -> Data:
        parts = [part.as_agui() for part in self.content]
        if self.role in ("user", "tool"):
            return {"role": self.role, "content": parts, "toolCallId": self.tool_call_id or ""}
        text = "\n".join(part["text"] for part in parts if "text" in part)
        if self.role == "assistant":
            calls = [call.model_dump() for call in self.tool_calls or ()]
            return {"role": "assistant", "content": strip_blocks(text), "toolCalls": calls}
        return {"role": self.role, "content": text}


class _StreamOptions(BaseModel):
    include_usage: bool | None = None


class CompletionRequest(BaseModel):
    """The parameters that we use. The agents bring their own tools and sampling, so the rest is ignored."""

    model: str = Field(min_length=1)
    messages: list[_Message] = Field(min_length=1, fail_fast=True)
    stream: bool | None = None
    stream_options: _StreamOptions | None = None

    @classmethod
    def read(cls, body: Any) -> CompletionRequest:
        if not isinstance(body, dict):
            raise BadRequest("The body must be a JSON object with model and messages.")
        try:
            return cls.model_validate(body)
        except ValidationError as error:
            problem = error.errors(include_url=False, include_input=False)[0]
            param = ".".join(map(str, problem["loc"]))
            cause = "Input should be an object" if problem["type"] == "model_type" else problem["msg"]
            raise BadRequest(f"{param}: {cause}", param) from None

    def history(self) -> list[Message]:
        try:
            history = [message for message in to_history([m.as_agui() for m in self.messages]) if message["content"]]
        except InvalidInput:
            param = f"messages.{len(self.messages) - 1}.content"
            raise BadRequest(f"{param}: an attachment's data is not base64.", param) from None
        if not history:
            raise BadRequest("messages: there is nothing to answer.", "messages")
        return history + to_history([_CONTINUE]) if history[-1]["role"] == "assistant" else history
