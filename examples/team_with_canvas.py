"""A lead delegates to an analyst, who gets a card and draws on the canvas.

Run it with `kaboo-agui serve examples/team_with_canvas.py:app --dev`.
"""

from strands import Agent, tool

from kaboo_agui import create_app, current_run
from kaboo_agui.testing import ScriptedModel, call


@tool
def add_metric(title: str, value: float) -> str:
    """Put a figure on the canvas."""
    widget = {"id": title, "kind": "metric", "title": title, "value": value}
    current_run().state.append("/kaboo_workspace/widgets", widget)
    return "added"


def team() -> Agent:
    analyst = Agent(
        name="analyst",
        description="Puts figures on the canvas",
        model=ScriptedModel(call("add_metric", title="Open orders", value=42), "I added the open orders."),
        tools=[add_metric],
        callback_handler=None,
    )
    return Agent(
        name="lead",
        model=ScriptedModel(call("analyst", input="Show the open orders"), "The figure is on the canvas."),
        tools=[analyst.as_tool()],
        callback_handler=None,
    )


app = create_app(team)
