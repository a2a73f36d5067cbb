"""The team: a lead, an analyst with a forecaster of its own, and a designer."""

from __future__ import annotations

from typing import Any

from strands import Agent, tool
from strands.models import Model

from ._canvas import add_chart, add_metric, add_table
from ._sales import forecast_revenue, sales_by, sales_totals
from ._scripts import scripted_model

APPROVE = ("send_report",)


@tool
def send_report(to: str, subject: str, body: str) -> str:
    """Email a report. The team's address is team@example.com."""
    return f"Accepted for {to}. This is a demo, so no mail goes out."


# `pace` is the seconds between a script's words. Clients see the docstring, and the playground suggests its list.
def team(model: Model | None = None, *, pace: float = 0.025) -> Agent:
    """A team that reports on a tea shop's made-up sales. Its model is scripted, unless you give it a real one.

    - Build me a sales dashboard
    - Email the report to the team
    - Add a regional breakdown
    """

    def agent(name: str, job: str, *tools: Any) -> Agent:
        return Agent(
            name=name,
            description=job,
            system_prompt=f"You are the {name} in a team that reports on a tea shop's sales. Your job: {job} "
            "Take every figure from a tool, and answer in a few sentences.",
            model=model or scripted_model(name, pace),
            tools=list(tools),
            callback_handler=None,
        )

    forecaster = agent("forecaster", "Forecasts revenue and charts the trend.", forecast_revenue, add_chart)
    analyst = agent(
        "analyst",
        "Puts the headline figures on the dashboard, and has the forecaster chart the trend.",
        sales_totals,
        add_metric,
        forecaster.as_tool(),
    )
    designer = agent(
        "designer",
        "Draws charts and tables by product or region. For regions, first asks the user which measure, if it can.",
        sales_by,
        add_chart,
        add_table,
    )
    return agent(
        "lead",
        "Has the analyst and the designer build the dashboard, sums up their findings, and emails reports on request.",
        analyst.as_tool(),
        designer.as_tool(),
        sales_totals,
        send_report,
    )
