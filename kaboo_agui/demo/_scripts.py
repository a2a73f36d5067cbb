"""What each agent's model says when there is no real one. Every figure in it is read from a tool's result."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from typing import Any

from strands.types.content import Messages
from strands.types.tools import ToolResult

from ..testing import ModelRequest, ScriptedModel, Step, call, think

PROMPTS = ("Build me a sales dashboard", "Email the report to the team", "Add a regional breakdown")

_LONGEST_SCRIPT = 4
_HELP = (
    "This demo runs on a **scripted** model, so it knows just three requests:\n\n"
    + "".join(f"- {prompt}\n" for prompt in PROMPTS)
    + "\nThe agents, tools and stream are real. To ask anything else, give `kaboo-agui demo` a `--model`."
)


class Turn:
    """What an agent knows so far: its task, its tools, and the latest result of each."""

    def __init__(self, request: ModelRequest) -> None:
        self.tools = request.tool_names
        self.task = ""
        self.results: dict[str, ToolResult] = {}
        names: dict[str, str] = {}
        for message in request.messages:
            for block in message["content"]:
                if "toolUse" in block:
                    names[block["toolUse"]["toolUseId"]] = block["toolUse"]["name"]
                elif "toolResult" in block:
                    self.results[names[block["toolResult"]["toolUseId"]]] = block["toolResult"]
            if message["role"] == "user":  # The person's own words come first, and the page's context after them.
                self.task = next((block["text"] for block in message["content"] if "text" in block), self.task)

    def asks_for(self, pattern: str) -> bool:
        return re.search(pattern, self.task, re.IGNORECASE) is not None

    def text(self, tool: str) -> str:
        content = self.results[tool]["content"]
        return "".join(block["text"] if "text" in block else json.dumps(block.get("json")) for block in content).strip()

    def data(self, tool: str) -> Any:
        return json.loads(self.text(tool))


def scripted_model(agent: str, pace: float) -> ScriptedModel:
    def step(number: int, messages: Messages) -> Step:
        # A script runs from its top for each reply, so that it needs no memory, and stops at the reply that is due.
        return next(islice(_SCRIPTS[agent](Turn(model.requests[-1])), number, None))

    model = ScriptedModel(*(partial(step, number) for number in range(_LONGEST_SCRIPT)), pace=pace)
    return model


def _lead(turn: Turn) -> Iterator[Step]:
    if turn.asks_for(r"\b(e-?mail|send)\b"):
        yield from _email(turn)
    elif turn.asks_for(r"\bregion"):
        yield ["I'll hand that to the designer.", call("designer", input="Chart sales by region.")]
        yield turn.text("designer")
    elif turn.asks_for(r"\bdashboard"):
        yield [
            think("A dashboard needs headline figures, a trend and a view by product. Two agents can work at once."),
            "I'll put the analyst on the headline figures and the designer on the products.",
            call("analyst", input="Show the headline figures and the revenue trend."),
            call("designer", input="Chart sales by product, with a table."),
        ]
        yield (
            f"Your dashboard is ready.\n\n- **Overall:** {turn.text('analyst')}\n"
            f"- **Products:** {turn.text('designer')}\n\n"
            f"*This model is scripted, and the data is made up.* Next, try “{PROMPTS[1]}” or “{PROMPTS[2]}”."
        )
    else:
        yield _HELP


def _email(turn: Turn) -> Iterator[Step]:
    yield call("sales_totals")
    yield [
        "Here is the email. It needs your approval.",
        call("send_report", to="team@example.com", subject="Sales, January to June", body=_summary(turn)),
    ]
    outcome = turn.text("send_report")
    yield outcome if outcome.startswith("Accepted") else "I did not send the report."


def _analyst(turn: Turn) -> Iterator[Step]:
    yield ["I'll start with the totals.", call("sales_totals")]
    totals = turn.data("sales_totals")
    note = "Jan to Jun; Q2 against Q1"
    yield [
        call(
            "add_metric", title="Revenue", value=totals["revenue"], unit="$", change=totals["revenue_growth"], note=note
        ),
        call("add_metric", title="Units sold", value=totals["units"], change=totals["units_growth"], note=note),
        call("add_metric", title="Average price", value=round(totals["revenue"] / totals["units"], 2), unit="$"),
    ]
    yield ["The forecaster can draw the trend.", call("forecaster", input="Chart revenue and forecast next quarter.")]
    yield f"{_summary(turn)} {turn.text('forecaster')}"


def _forecaster(turn: Turn) -> Iterator[Step]:
    yield call("forecast_revenue")
    figures = turn.data("forecast_revenue")
    months = figures["actual"] | {f"{month}*": revenue for month, revenue in figures["forecast"].items()}
    title = "Monthly revenue (* forecast)"
    yield call("add_chart", title=title, kind="line", labels=list(months), values=list(months.values()), unit="$")
    yield f"On this trend, next quarter brings ${sum(figures['forecast'].values()):,}."


def _designer(turn: Turn) -> Iterator[Step]:
    return _regions(turn) if turn.asks_for("region") else _products(turn)


def _products(turn: Turn) -> Iterator[Step]:
    yield ["I'll rank the products first.", call("sales_by", dimension="product")]
    rows = turn.data("sales_by")["rows"]
    yield _bars("Revenue by product", rows, "revenue")
    cells = [[row["name"], row["units"], f"${row['revenue']:,}", f"{row['revenue_growth']:+}%"] for row in rows]
    yield call("add_table", title="Products", columns=["Product", "Units", "Revenue", "Q2 against Q1"], rows=cells)
    fastest = max(rows, key=lambda row: row["revenue_growth"])
    yield f"{rows[0]['name']} bring in the most. {fastest['name']} grows fastest, at {fastest['revenue_growth']}%."


def _regions(turn: Turn) -> Iterator[Step]:
    measure = "revenue"
    if "ask_user" in turn.tools:
        question = {"question": "Which measure should I compare the regions by?", "options": ["Revenue", "Units sold"]}
        yield ["One question before I draw it.", call("ask_user", questions=[question])]
        if "ask_user" in turn.results and "units" in turn.text("ask_user").lower():
            measure = "units"
    yield call("sales_by", dimension="region")
    rows = sorted(turn.data("sales_by")["rows"], key=lambda row: -row[measure])
    yield _bars(f"{measure.capitalize()} by region", rows, measure)
    yield f"The regions are on the dashboard. {rows[0]['name']} leads in {measure}, and {rows[-1]['name']} trails."


def _bars(title: str, rows: list[dict[str, Any]], measure: str) -> Step:
    unit = {"unit": "$"} if measure == "revenue" else {}
    labels, values = [row["name"] for row in rows], [row[measure] for row in rows]
    return call("add_chart", title=title, kind="bar", labels=labels, values=values, **unit)


def _summary(turn: Turn) -> str:
    totals = turn.data("sales_totals")
    return f"Revenue was ${totals['revenue']:,} from January to June, with Q2 {totals['revenue_growth']:+}% on Q1."


_SCRIPTS: dict[str, Callable[[Turn], Iterator[Step]]] = {
    "lead": _lead,
    "analyst": _analyst,
    "forecaster": _forecaster,
    "designer": _designer,
}
