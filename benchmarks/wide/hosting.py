"""What the three server processes share: one port for every plan, and for the library calls."""

from __future__ import annotations

import logging
import sys
from collections.abc import AsyncIterator, Callable
from functools import cache
from typing import Any

import uvicorn
from starlette.requests import Request
from starlette.responses import StreamingResponse


def host(app_for: Callable[[str], Any], calls: dict[str, Callable[[str], AsyncIterator[str]]]) -> None:
    """Serve /agent/PLAN/... from that plan's app, and /call/NAME from a function of the prompt.

    Library calls run here, and not in the client, so that each has its own Python and can be killed.
    """
    app_for = cache(app_for)

    async def route(scope: Any, receive: Any, send: Any) -> None:
        match scope["path"].split("/"):
            case ["", "call", name]:
                app = StreamingResponse(calls[name](await Request(scope, receive).json()))
            case ["", "agent", plan, *_]:
                app = app_for(plan)
            case _:
                app = app_for("solo")
        await app(scope, receive, send)

    logging.disable()  # ag-ui-strands logs tracebacks on every run; that is not held against it.
    uvicorn.run(route, host="127.0.0.1", port=int(sys.argv[1]), log_level="error", lifespan="off")
