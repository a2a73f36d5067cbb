"""Start one server under test, with its default settings: servers.py NAME solo|team PORT."""

from __future__ import annotations

import json
import logging
import sys
from pathlib import Path
from typing import Any

import uvicorn
import workloads


def ours(shape: str) -> Any:
    from kaboo_agui import create_app

    return create_app(getattr(workloads, shape))


def ag_ui_strands(shape: str) -> Any:
    from ag_ui_strands import StrandsAgent, create_strands_app

    return create_strands_app(StrandsAgent(getattr(workloads, shape)(), name="lead"), "/invocations")


def kaboo_workflows(shape: str) -> Any:
    from kaboo_workflows.adapters.agui import create_agui_app

    agent = {"model": "scripted", "tools": ["workloads:save"], "agent_kwargs": {"callback_handler": None}}
    delegates = workloads.DELEGATES if shape == "team" else []
    config: dict[str, Any] = {
        "models": {"scripted": {"provider": "workloads:Chosen", "model_id": "scripted"}},
        "agents": dict.fromkeys(["lead", *delegates], agent),
        "entry": "team" if delegates else "lead",
    }
    if delegates:
        connections = [{"agent": name, "description": name} for name in delegates]
        config["orchestrations"] = {"team": {"mode": "delegate", "entry_name": "lead", "connections": connections}}
    Path("config.yaml").write_text(json.dumps(config))
    return create_agui_app("config.yaml")


def bare_strands(shape: str) -> Any:
    """The reference: run the agents through stream_async and send only the final answer."""
    from starlette.applications import Starlette
    from starlette.responses import Response
    from starlette.routing import Route

    async def run(request: Any) -> Response:
        messages = (await request.json())["messages"]
        history = [{"role": m["role"], "content": [{"text": m["content"]}]} for m in messages]
        async for event in getattr(workloads, shape)().stream_async(history):
            last = event
        text = {"type": "TEXT_MESSAGE_CONTENT", "delta": str(last["result"]).removesuffix("\n")}
        return Response("".join(f"data: {json.dumps(e)}\n\n" for e in (text, {"type": "RUN_FINISHED"})))

    return Starlette(routes=[Route("/invocations", run, methods=["POST"])])


if __name__ == "__main__":
    name, shape, port = sys.argv[1:]
    logging.disable()  # ag-ui-strands logs tracebacks on every run; that is not held against it
    app = globals()[name.replace("-", "_")](shape)
    uvicorn.run(app, host="127.0.0.1", port=int(port), log_level="error")
