"""Tools that run in the browser."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from pydantic_core import SchemaError, SchemaValidator, core_schema
from strands.tools.tools import PythonAgentTool
from strands.types.tools import AgentTool, ToolSpec


def stand_in(name: str) -> AgentTool:
    """What hooks see as the selected tool. Our middleware answers the call, so it is never entered."""

    def never(*args: Any, **kwargs: Any) -> Any:
        raise RuntimeError(f"{name} runs in the browser")

    return PythonAgentTool(name, {"name": name, "description": name, "inputSchema": {"json": {}}}, never)


def argument_error(spec: ToolSpec, arguments: Any) -> str | None:
    """What is wrong with the arguments, by the client's own schema."""
    import jsonschema  # Slow to import, and many apps have no browser tools.
    from referencing import Registry

    def pattern(validator: Any, regex: str, value: Any, schema: Any) -> Iterator[jsonschema.ValidationError]:
        if isinstance(value, str) and not _matches(regex, value):
            yield jsonschema.ValidationError(f"{value!r} does not match {regex!r}")

    schema = spec["inputSchema"]["json"]
    try:
        base = jsonschema.validators.validator_for(schema)
        # With an empty registry, a `$ref` to a URL is an error and not a fetch.
        extended = jsonschema.validators.extend(base, {"pattern": pattern})  # type: ignore[no-untyped-call]
        validator = extended(schema, registry=Registry())
        error = jsonschema.exceptions.best_match(validator.iter_errors(arguments))
    except Exception as cause:  # A broken schema raises anything from KeyError to RecursionError.
        return f"the client's schema for this tool cannot be checked ({type(cause).__name__})"
    return f"{error.message:.500} (at {error.json_path})" if error else None


def _matches(regex: str, value: str) -> bool:
    """The pattern is a client's, so it runs on an engine that takes linear time. One with look-around is skipped."""
    try:
        return SchemaValidator(core_schema.str_schema(pattern=regex)).isinstance_python(value)
    except SchemaError:
        return True
