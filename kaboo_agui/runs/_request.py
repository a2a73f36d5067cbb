"""A RunAgentInput, checked at the edge."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any

from ag_ui.core import RunAgentInput
from pydantic import ValidationError
from pydantic_core import SchemaValidator

from ..limits import LimitExceeded, Limits

Data = dict[str, Any]

_CONTROL = re.compile(r"[\x00-\x1f\x7f\ud800-\udfff]")
_TOOL_NAME = re.compile(r"[a-zA-Z0-9_-]{1,64}")
_MAX_PROBLEMS = 5


def _failing_fast(schema: Any) -> Any:
    """A core schema whose lists stop at their first fault. A fault costs hundreds of times the bytes that make it."""
    if isinstance(schema, list):
        return [_failing_fast(item) for item in schema]
    if type(schema) is not dict:
        return schema
    copy = {key: _failing_fast(value) for key, value in schema.items()}
    return {**copy, "fail_fast": True} if schema.get("type") == "list" else copy


# Without the last argument, pydantic would put each nested model's own validator back in.
_VALIDATOR = SchemaValidator(_failing_fast(RunAgentInput.__pydantic_core_schema__), _use_prebuilt=False)


class InvalidInput(ValueError):
    """The client's fault. The message names the field."""


class Refused(Exception):
    """A valid request that the thread cannot take. Nothing was stored or run."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


@dataclass(frozen=True)
class RunRequest:
    thread_id: str
    run_id: str
    messages: list[Any]
    """ag-ui-protocol's message models, less those of sub-agents."""
    state: Data
    references: list[Data]
    tools: dict[str, Any]
    context: str
    forwarded_props: Any
    resume: list[Any]


def read_request(body: Any, limits: Limits) -> RunRequest:
    """Raises InvalidInput or LimitExceeded."""
    if not isinstance(body, dict):
        raise InvalidInput("The body must be a RunAgentInput: a JSON object with threadId, runId and messages.")
    try:
        given = _VALIDATOR.validate_python(_up_to_date(body))
    except ValidationError as error:
        problems = error.errors(include_url=False, include_input=False)[:_MAX_PROBLEMS]
        listed = "; ".join(f"{'.'.join(map(str, problem['loc']))}: {problem['msg']:.200}" for problem in problems)
        raise InvalidInput(f"The body is not a RunAgentInput. {listed}") from None
    for index, message in enumerate(given.messages):
        if len(message.id) > limits.id_length or (message.role == "user" and not message.id):
            check_id(f"messages.{index}.id", message.id, limits)
    state = dict(given.state) if isinstance(given.state, dict) else {}
    references = state.pop("kaboo_references", None)
    for key in ("kaboo_workspace", "kaboo_sessions", "__proto__"):
        state.pop(key, None)
    context = "\n".join(f"- {entry.description}: {entry.value}" for entry in given.context or [])
    return RunRequest(
        thread_id=check_id("threadId", given.thread_id, limits),
        run_id=check_id("runId", given.run_id, limits),
        messages=[message for message in given.messages if message.role != "activity" and not message.subagent_run_id],
        state=state,
        references=[item for item in references if isinstance(item, dict)] if isinstance(references, list) else [],
        tools={tool.name: _tool_spec(index, tool) for index, tool in enumerate(given.tools or [])},
        context=f"Context from the app:\n{context}" if context else "",
        forwarded_props={} if given.forwarded_props is None else given.forwarded_props,
        resume=given.resume or [],
    )


def check_id(field: str, value: str, limits: Limits) -> str:
    if len(value) > limits.id_length:
        raise LimitExceeded(f"{field} is longer than the limit of {limits.id_length} characters (Limits.id_length)")
    if not value or _CONTROL.search(value):
        raise InvalidInput(f"{field} must not be empty or hold control characters.")
    return value


def _tool_spec(index: int, tool: Any) -> Data:
    if not _TOOL_NAME.fullmatch(tool.name):
        raise InvalidInput(f"tools.{index}.name must be 1 to 64 letters, digits, '_' or '-', as models require.")
    if not isinstance(parameters := tool.parameters or {}, dict):
        raise InvalidInput(f"tools.{index}.parameters must be a JSON Schema object.")
    schema = {"type": "object", "properties": {}, **parameters}
    return {"name": tool.name, "description": tool.description or tool.name, "inputSchema": {"json": schema}}


def _up_to_date(body: Data) -> Data:
    """Clients before AG-UI 1.0 send attachments as `binary` parts, and some leave out a tool's description."""
    for message in _objects(body.get("messages")):
        if isinstance(message.get("content"), list):
            for part in _objects(message["content"]):
                if part.get("type") == "binary":
                    _from_binary(part)
    for tool in _objects(body.get("tools")):
        tool["description"] = tool.get("description") or ""
    return body


def _from_binary(part: Data) -> None:
    mime_type = str(part.get("mimeType") or "application/octet-stream")
    kind = mime_type.partition("/")[0]
    source, key = ("data", "data") if part.get("data") else ("url", "url") if part.get("url") else ("file", "id")
    part["type"] = kind if kind in ("image", "audio", "video") else "document"
    part["source"] = {"type": source, "value": part.get(key), "mimeType": mime_type}
    if part.get("filename"):
        part["metadata"] = {"filename": part["filename"]}


def _objects(value: Any) -> list[Data]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def as_data(message: Any) -> Data:
    """A message in its wire form, with only the fields that the client knows."""
    data: Data = {"id": message.id, "role": message.role}
    if message.content is not None:
        data["content"] = message.content if isinstance(message.content, str) else list(map(_part, message.content))
    if message.metadata:
        data["metadata"] = message.metadata
    if message.role == "tool":
        data |= {"toolCallId": message.tool_call_id, **({"error": message.error} if message.error else {})}
    elif message.role == "assistant" and message.tool_calls:
        data["toolCalls"] = [
            {"id": call.id, "type": "function", "function": _known_fields(call.function)} for call in message.tool_calls
        ]
    return data


def _part(part: Any) -> Data:
    return _known_fields(part) | ({} if part.type == "text" else {"source": _known_fields(part.source)})


def _known_fields(model: Any) -> Data:
    fields = type(model).model_fields
    return {fields[name].alias or name: value for name, value in model if name in fields and value is not None}
