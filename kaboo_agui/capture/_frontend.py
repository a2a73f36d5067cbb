"""Tools that run in the browser."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any

from pydantic_core import SchemaError, SchemaValidator, core_schema
from strands.tools.tools import PythonAgentTool
from strands.types.tools import AgentTool, ToolSpec

from .._json import dumps, loads

_FREE_STEPS, _STEPS_PER_BYTE = 10_000, 20


def stand_in(name: str) -> AgentTool:
    """What hooks see as the selected tool. Our middleware answers the call, so it is never entered."""

    def never(*args: Any, **kwargs: Any) -> Any:
        raise RuntimeError(f"{name} runs in the browser")

    return PythonAgentTool(name, {"name": name, "description": name, "inputSchema": {"json": {}}}, never)


def argument_error(spec: ToolSpec, arguments: Any) -> str | None:
    """What is wrong with the arguments, by the client's own schema."""
    try:
        error = _best_error(spec["inputSchema"]["json"], arguments)
    except Exception as cause:  # A broken schema raises anything from KeyError to RecursionError.
        return f"the client's schema for this tool cannot be checked ({type(cause).__name__}: {cause!s:.200})"
    return f"{error.message:.500} (at {error.json_path})" if error else None


def _best_error(schema: Any, arguments: Any) -> Any:
    """The schema is a client's, so the work that it can cause is bounded."""
    import jsonschema  # Slow to import, and many apps have no browser tools.
    from referencing import Registry

    text = dumps(schema)
    if b'"patternProperties":' in text:
        raise ValueError("patternProperties can take exponential time; use propertyNames")
    steps = iter(range(_FREE_STEPS + _STEPS_PER_BYTE * len(dumps(arguments))))

    def pattern(validator: Any, regex: str, value: Any, schema: Any) -> Iterator[jsonschema.ValidationError]:
        if isinstance(value, str) and not _matches(regex, value):
            yield jsonschema.ValidationError(f"{value!r} does not match {regex!r}")

    def counted(keyword: Any, *given: Any) -> Any:
        if next(steps, None) is None:
            raise ValueError("it takes too many steps")
        return keyword(*given)

    base = jsonschema.validators.validator_for(schema)
    keywords = {name: partial(counted, check) for name, check in {**base.VALIDATORS, "pattern": pattern}.items()}
    bounded = jsonschema.validators.extend(base, keywords)  # type: ignore[no-untyped-call]
    # A nested `$schema` would switch back to the stock keywords. With an empty registry, no `$ref` is fetched.
    validator = bounded(loads(text.replace(b'"$schema":"', b'"$comment":"')), registry=Registry())
    return jsonschema.exceptions.best_match(validator.iter_errors(arguments))


def _matches(regex: str, value: str) -> bool:
    """The pattern is a client's, so it runs on an engine that takes linear time. One with look-around is skipped."""
    try:
        return SchemaValidator(core_schema.str_schema(pattern=regex)).isinstance_python(value)
    except SchemaError:
        return True
