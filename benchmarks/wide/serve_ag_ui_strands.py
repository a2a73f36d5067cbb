"""ag-ui-strands, with one app for each plan."""

from __future__ import annotations

from collections.abc import AsyncIterator
from typing import Any

from ag_ui.core import StateDeltaEvent
from ag_ui_strands import StrandsAgent, StrandsAgentConfig, ToolBehavior, create_strands_app

from .agents import COUNTING, PLANS, Team
from .hosting import host


async def counting(context: Any) -> AsyncIterator[StateDeltaEvent]:
    for change in COUNTING:
        # The run ends with a snapshot of the request's state, which would undo a delta alone.
        context.input_data.state["canvas"]["count"] = change["value"]
        yield StateDeltaEvent(delta=[change])


BEHAVIORS = {"count": ToolBehavior(custom_result_handler=counting), "pay": ToolBehavior(interrupt_on_call=True)}


def app_for(name: str) -> Any:
    plan = PLANS[name]
    if isinstance(plan, Team):
        # A factory, because one shared team refuses a second run at once.
        agent = StrandsAgent(plan.build, name=name)
    else:
        config = StrandsAgentConfig(tool_behaviors={name: BEHAVIORS[name]} if name in BEHAVIORS else {})
        agent = StrandsAgent(plan.build(), name=name, hooks=list(plan.hooks), config=config)
    return create_strands_app(agent, f"/agent/{name}/run")


if __name__ == "__main__":
    host(app_for, {})
