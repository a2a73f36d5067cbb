"""Where in a run's tree the current code is. Like the run itself, this rides in OpenTelemetry's context."""

from __future__ import annotations

from collections.abc import AsyncGenerator
from typing import Any, Self

from opentelemetry import context as otel

PLACE_KEY = otel.create_key("kaboo-agui-place")


def current_place() -> Any:
    """The Scope, Invocation or Call, or None outside a run."""
    return otel.get_value(PLACE_KEY)


class Within:
    """Iterates a generator in a place. The place is set only while the generator runs, never for its consumer."""

    __slots__ = ("_context", "_events")

    def __init__(self, place: object, events: AsyncGenerator[Any, None]) -> None:
        self._context = otel.set_value(PLACE_KEY, place)
        self._events = events

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Any:
        token = otel.attach(self._context)
        try:
            return await self._events.__anext__()
        except SystemExit as error:  # It would end the event loop, and every other run.
            raise RuntimeError(f"sys.exit({error.code!r}) was called") from error
        finally:
            # Strands keeps spans current across its yields.
            self._context = otel.get_current()
            otel.detach(token)

    async def aclose(self) -> None:
        token = otel.attach(self._context)
        try:
            await self._events.aclose()
        finally:
            otel.detach(token)
