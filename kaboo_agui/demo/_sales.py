"""Half a year of a made-up tea shop's sales, and the tools that compute figures from them."""

from __future__ import annotations

from collections.abc import Iterable
from statistics import linear_regression
from typing import Any, Literal, NamedTuple

from strands import tool

MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun")
MONTHS_AHEAD = ("Jul", "Aug", "Sep")
PRICES = {"Kettles": 64, "Teapots": 38, "Green tea": 14, "Black tea": 11}
UNITS = {
    ("North", "Kettles"): (92, 88, 101, 110, 118, 131),
    ("North", "Teapots"): (120, 131, 126, 142, 150, 149),
    ("North", "Green tea"): (310, 335, 362, 401, 455, 498),
    ("North", "Black tea"): (420, 415, 398, 390, 371, 366),
    ("South", "Kettles"): (41, 45, 44, 52, 50, 58),
    ("South", "Teapots"): (76, 70, 84, 81, 93, 97),
    ("South", "Green tea"): (280, 301, 344, 372, 420, 470),
    ("South", "Black tea"): (190, 186, 181, 170, 168, 155),
    ("West", "Kettles"): (63, 58, 72, 69, 85, 90),
    ("West", "Teapots"): (88, 95, 104, 99, 112, 125),
    ("West", "Green tea"): (150, 172, 205, 231, 270, 322),
    ("West", "Black tea"): (260, 255, 262, 240, 244, 231),
}


class Sale(NamedTuple):
    region: str
    product: str
    month: str
    units: int
    revenue: int


SALES = [
    Sale(region, product, month, units, units * PRICES[product])
    for (region, product), monthly in UNITS.items()
    for month, units in zip(MONTHS, monthly, strict=True)
]


@tool
def sales_totals() -> dict[str, Any]:
    """Revenue in dollars and units sold from January to June, with their growth in percent from Q1 to Q2."""
    return _figures(SALES)


@tool
def sales_by(dimension: Literal["product", "region"]) -> dict[str, Any]:
    """The same figures as sales_totals for each product or region, highest revenue first."""
    names = {getattr(sale, dimension) for sale in SALES}
    rows = [{"name": name, **_figures([s for s in SALES if getattr(s, dimension) == name])} for name in names]
    return {"rows": sorted(rows, key=lambda row: -row["revenue"])}


@tool
def forecast_revenue() -> dict[str, Any]:
    """Revenue in dollars for each month so far, and a straight-line forecast for the next quarter."""
    actual = {month: sum(sale.revenue for sale in SALES if sale.month == month) for month in MONTHS}
    slope, start = linear_regression(range(len(actual)), list(actual.values()))
    forecast = {month: round(start + slope * at) for at, month in enumerate(MONTHS_AHEAD, len(actual))}
    return {"actual": actual, "forecast": forecast}


def _figures(sales: list[Sale]) -> dict[str, Any]:
    return {
        "revenue": sum(sale.revenue for sale in sales),
        "revenue_growth": _growth((sale.month, sale.revenue) for sale in sales),
        "units": sum(sale.units for sale in sales),
        "units_growth": _growth((sale.month, sale.units) for sale in sales),
    }


def _growth(amounts: Iterable[tuple[str, int]]) -> float:
    quarters = [0, 0]
    for month, amount in amounts:
        quarters[MONTHS.index(month) // 3] += amount
    return round(100 * (quarters[1] / quarters[0] - 1), 1)
