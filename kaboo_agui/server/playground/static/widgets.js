// The widgets under `/kaboo_workspace/widgets`. One that is not of a known shape is drawn as JSON.

import { chart } from "./charts.js";
import { h } from "./dom.js";
import { asText, count, number, quantity } from "./format.js";
import { jsonTree } from "./json-tree.js";

const MOST_ROWS = 500;
const NUMERIC = /^[-+−]?\p{Sc}?[\d,.]+%?$/u;

function metric({ value, unit, change, note }) {
  const trend =
    Number.isFinite(change) &&
    h(change < 0 ? "span.down" : "span.up", `${change < 0 ? "▼" : "▲"} ${number(Math.abs(change))}%`);
  return [h("p.figure", h("strong", quantity(value, unit)), trend), note != null && h("p.muted", asText(note))];
}

function table({ columns, rows, title }) {
  const shown = rows.slice(0, MOST_ROWS);
  const styles = columns.map((_, index) =>
    shown.every((row) => NUMERIC.test(asText(row[index]))) ? ".align-right" : "",
  );
  const cells = (tag, row) =>
    columns.map((_, index) =>
      h(tag + styles[index], Number.isFinite(row[index]) ? number(row[index]) : asText(row[index] ?? "")),
    );
  const element = h(
    "table",
    h("thead", h("tr", cells("th", columns))),
    h(
      "tbody",
      shown.map((row) => h("tr", cells("td", row))),
    ),
  );
  return [
    h("div.table", { tabindex: 0, role: "group", "aria-label": asText(title) }, element),
    rows.length > MOST_ROWS && h("p.muted", `And ${count(rows.length - MOST_ROWS, "more row")}`),
  ];
}

// The bound leaves room for an axis to be rounded outwards.
const isPlottable = (value) => typeof value === "number" && Math.abs(value) < 1e300;

const isSeries = ({ labels, values }) =>
  Array.isArray(labels) && Array.isArray(values) && values.length > 0 && values.every(isPlottable);

const KINDS = new Map([
  ["metric", [({ value }) => Number.isFinite(value), metric]],
  ["bar", [isSeries, chart]],
  ["line", [isSeries, chart]],
  ["table", [({ columns, rows }) => Array.isArray(columns) && Array.isArray(rows) && rows.every(Array.isArray), table]],
]);

/** The widget's picture, or nothing if it is not of a known shape. */
export function draw(widget) {
  const [fits, picture] = KINDS.get(widget?.kind) ?? [];
  return fits?.(widget) ? picture(widget) : undefined;
}

export function widgetView(widget) {
  const title = asText(widget?.title ?? "Widget");
  const picture = draw(widget);
  const attributes = { "aria-label": title, "data-kind": picture ? widget.kind : "json" };
  return { element: h("section.widget", attributes, h("h3", title), picture ?? jsonTree(widget)) };
}
