"""Our server, on a new SQLite file or on the store that KABOO_AGUI_STORE names."""

from __future__ import annotations

from collections.abc import AsyncIterator

from strands import tool

from kaboo_agui import EventType, ask, create_app, current_run, stream_events
from kaboo_agui.handlers import StreamHandlers

from .agents import COUNTING, PLANS, user_of
from .hosting import host

solo = PLANS["solo"].build


@tool
async def count() -> str:
    """Count to ten on the canvas."""
    for change in COUNTING:
        current_run().state.set(change["path"], change["value"])
    return "counted"


async def streamed(prompt: str) -> AsyncIterator[str]:
    yield "".join(
        [event.data["text"] async for event in stream_events(solo(), prompt) if event.type == EventType.TOKEN]
    )


async def asked(prompt: str) -> AsyncIterator[str]:
    texts: list[str] = []
    await ask(solo(), prompt, handlers=StreamHandlers(on_text_delta=texts.append))
    yield "".join(texts)


async def alone(prompt: str) -> AsyncIterator[str]:
    yield str(await solo().invoke_async(prompt)).removesuffix("\n")


if __name__ == "__main__":
    factories = {name: plan.build for name, plan in (PLANS | {"count": user_of(count)}).items()}
    app = create_app(factories, approve=["pay"], list_threads=True)
    host(lambda plan: app, {"stream_events": streamed, "ask": asked, "alone": alone})
