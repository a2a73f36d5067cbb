"""kaboo-workflows, with one config and app for each plan."""

from __future__ import annotations

import asyncio
import json
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any

from kaboo_workflows import EventType, StreamEvent, make_event_queue
from kaboo_workflows.adapters.agui import create_agui_app
from kaboo_workflows.converters import OpenAIStreamConverter, RawStreamConverter

from . import agents
from .agents import COUNTING, PLANS, Plan, Team
from .hosting import host


def counting(call: Any) -> list[dict[str, Any]]:
    return COUNTING


def declare(plan: Plan, config: dict[str, Any]) -> str:
    # A delegate's tool is named after its orchestration, if it has one, so that takes the plan's name.
    name = f"{plan.name}_agent" if plan.delegates else plan.name
    config["agents"][name] = {
        "model": {"provider": f"{__package__}.model:WideModel", "model_id": "scripted", "params": plan.model},
        "tools": [f"{agents.__name__}:{tool.tool_name}" for tool in plan.tools],
        "hooks": [f"{agents.__name__}:{type(hook).__name__}" for hook in plan.hooks],
        "agent_kwargs": plan.options,
        "interrupt": {"tools": ["pay"]} if agents.pay in plan.tools else None,
    }
    if plan.delegates:
        connections = [{"agent": declare(each, config), "description": each.name} for each in plan.delegates]
        config["orchestrations"][plan.name] = {"mode": "delegate", "entry_name": name, "connections": connections}
    return plan.name


def declare_team(team: Team, config: dict[str, Any]) -> str:
    names = [declare(node, config) for node in team.nodes]
    graph = {"edges": [{"from": a, "to": b} for a, b in team.edges()], "max_node_executions": len(names)}
    shape = {"agents": names} if team.mode == "swarm" else graph
    config["orchestrations"]["team"] = {"mode": team.mode, "entry_name": names[0], **shape}
    return "team"


def app_for(name: str) -> Any:
    plan = PLANS[name]
    config: dict[str, Any] = {"agents": {}, "orchestrations": {}}
    config["entry"] = declare_team(plan, config) if isinstance(plan, Team) else declare(plan, config)
    if name == "count":
        config["state_effects"] = [{"tool": "count", "mapper": "__main__:counting"}]
    Path("config.yaml").write_text(json.dumps(config))
    return create_agui_app("config.yaml", endpoint=f"/agent/{name}/run")


async def events(prompt: str) -> AsyncIterator[StreamEvent]:
    agent = PLANS["solo"].build()
    queue = make_event_queue({"lead": agent}, entry_name="lead")

    async def run() -> None:
        try:
            await agent.invoke_async(prompt)
        finally:
            await queue.close()

    running = asyncio.create_task(run())
    while event := await queue.get():
        yield event
    await running


async def streamed(prompt: str) -> AsyncIterator[str]:
    yield "".join([event.data["text"] async for event in events(prompt) if event.type == EventType.TOKEN])


# It has these two converters, but no route for either.
async def openai(prompt: str) -> AsyncIterator[str]:
    converter = OpenAIStreamConverter(entry_agent_name="lead")
    async for event in events(prompt):
        for chunk in converter.convert(event):
            yield f"data: {json.dumps(chunk)}\n\n"
    yield converter.done_marker()


async def ndjson(prompt: str) -> AsyncIterator[str]:
    converter = RawStreamConverter()
    async for event in events(prompt):
        for chunk in converter.convert(event):
            yield f"{json.dumps(chunk, default=str)}\n"


if __name__ == "__main__":
    host(app_for, {"stream_events": streamed, "openai": openai, "ndjson": ndjson})
