"""A model call inside a run."""

from __future__ import annotations

import logging
from copy import deepcopy
from functools import partial
from typing import Any

from strands.middleware import InvokeModelContext

from ._history import has_results
from ._invocation import Invocation
from ._tap import tap

logger = logging.getLogger("kaboo_agui")


def prepare(invocation: Invocation, context: InvokeModelContext) -> InvokeModelContext:
    """The model call with the tap, the browser's tools and the run's context. None of them stays on the agent."""
    scope = invocation.scope
    scope.refuse_if_stopped()
    invocation.reader.start_over()
    twin: Any = object.__new__(_twin_class(type(context.model)))
    vars(twin).update(vars(context.model), stream=partial(tap, invocation, context.model))
    return context.replace(
        model=twin,
        tool_specs=context.tool_specs + _frontend_specs(invocation),
        messages=_Messages(_with_context(context.messages, scope.turn.context if invocation.hears_user else "")),
    )


class _Messages(list[Any]):
    """Strands copies the history once more on its way to the model. This makes the same copy in less time."""

    def __deepcopy__(self, memo: dict[int, Any]) -> list[Any]:
        return [_copy(message) for message in self]


def _copy(value: Any) -> Any:
    kind = type(value)
    if kind is dict:
        return {key: item if type(item) is str else _copy(item) for key, item in value.items()}
    return [_copy(item) for item in value] if kind is list else deepcopy(value)


def _twin_class(kind: type) -> type:
    """Strands names the provider in its reports by class. A twin must not close what the model still uses."""
    return type(kind.__name__, (kind,), {"__del__": lambda self: None}) if hasattr(kind, "__del__") else kind


def _frontend_specs(invocation: Invocation) -> list[Any]:
    scope, specs = invocation.scope, []
    for name, spec in scope.turn.tools.items():
        if invocation.is_frontend_tool(name):
            specs.append(spec)
        elif name not in scope.clashes:
            scope.clashes.add(name)
            logger.warning(
                "The client's tool %r is left out: the agent %r has one of that name.", name, invocation.name
            )
    return specs


def _with_context(messages: list[Any], context: str) -> list[Any]:
    for index in range(len(messages) - 1, -1, -1) if context else ():
        message = messages[index]
        if message["role"] == "user" and (index == 0 or not has_results(message)):
            told = {**message, "content": [*message["content"], {"text": context}]}
            return [*messages[:index], told, *messages[index + 1 :]]
    return messages
