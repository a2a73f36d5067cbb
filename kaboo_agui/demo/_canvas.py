"""Tools that put widgets in shared state, where the canvas draws them.

They are async, with no await, so that two of them cannot interleave between reading the list and writing to it.
"""

from __future__ import annotations

from typing import Any, Literal

from strands import tool

from .. import current_run

WIDGETS = "/kaboo_workspace/widgets"


@tool
async def add_metric(
    title: str, value: float, unit: str | None = None, change: float | None = None, note: str | None = None
) -> str:
    """Put one headline figure on the dashboard.

    Args:
        title: What the figure is. It replaces a widget with the same title.
        value: The figure.
        unit: Such as "$".
        change: Its growth, in percent.
        note: A few words under it.
    """
    return _put("metric", title, value=value, unit=unit, change=change, note=note)


@tool
async def add_chart(
    title: str, kind: Literal["bar", "line"], labels: list[str], values: list[float], unit: str | None = None
) -> str | dict[str, Any]:
    """Put a chart on the dashboard.

    Args:
        title: What the chart shows. It replaces a widget with the same title.
        kind: Bars to compare things, a line for change over time.
        labels: The name of each bar or point.
        values: One number for each label.
        unit: Such as "$".
    """
    if len(labels) != len(values):
        return {"status": "error", "content": [{"text": "Give one value for each label."}]}
    return _put(kind, title, labels=labels, values=values, unit=unit)


@tool
async def add_table(title: str, columns: list[str], rows: list[list[str | float]]) -> str:
    """Put a table on the dashboard.

    Args:
        title: What the table shows. It replaces a widget with the same title.
        columns: The headings.
        rows: For each row, one cell for each column.
    """
    return _put("table", title, columns=columns, rows=rows)


def _put(kind: str, title: str, **fields: Any) -> str:
    id = "-".join(title.lower().split())
    widget = {"id": id, "kind": kind, "title": title} | {k: v for k, v in fields.items() if v is not None}
    state = current_run().state
    ids = [other["id"] for other in state.get(WIDGETS, [])]
    if id in ids:
        state.set(f"{WIDGETS}/{ids.index(id)}", widget)
    else:
        state.append(WIDGETS, widget)
    return f"“{title}” is on the dashboard."
