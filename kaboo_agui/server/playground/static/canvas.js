// Shared state: the widgets, a ghost for each one that is being written, who is at work, and the rest as JSON.

import { h, list, setAttribute, setText, show, slot } from "./dom.js";
import { asText, isObject } from "./format.js";
import { avatar, icon } from "./icons.js";
import { jsonTree } from "./json-tree.js";
import { linkTo } from "./route.js";
import { draw, widgetView } from "./widgets.js";

const GHOST_KINDS = new Map([
  ["add_metric", () => "metric"],
  ["add_chart", (input) => (input?.kind === "line" ? "line" : "bar")],
  ["add_table", () => "table"],
]);

const kindOf = (call) => GHOST_KINDS.get(call.name)(call.input);

function split(state) {
  const { widgets, ...workspace } = isObject(state?.kaboo_workspace) ? state.kaboo_workspace : {};
  if (!Array.isArray(widgets))
    return { widgets: [], rest: isObject(state) && !Object.keys(state).length ? null : state };
  const { kaboo_workspace: _, ...rest } = state;
  if (Object.keys(workspace).length) rest.kaboo_workspace = workspace;
  return { widgets, rest: Object.keys(rest).length ? rest : null };
}

/** Each run's snapshot brings new objects, so widgets are told apart by their content. */
function keyed(widgets, known) {
  const seen = new Set();
  return widgets.map((widget, index) => {
    const json = known.get(widget) ?? JSON.stringify(widget);
    const key = seen.has(json) ? `${index}:${json}` : json;
    seen.add(json);
    return { widget, json, key };
  });
}

function ghostView(call) {
  const [title, body] = [h("h3"), h("div")];
  const setBody = slot(body, (input) => {
    const picture = draw({ ...input, kind: kindOf(call) });
    return { element: picture ? h("div", picture) : h("div.skeleton") };
  });
  const element = h("section.widget.ghost", { "aria-busy": "true" }, title, body);
  // Bring the work into view, unless the person is looking at something else on the canvas.
  queueMicrotask(() => element.closest(".panel:not(:hover)") && element.scrollIntoView({ block: "nearest" }));
  const update = () => {
    setAttribute(element, "data-kind", kindOf(call));
    setText(title, asText(call.input?.title) || "Drawing…");
    setBody(call.input ?? call);
  };
  return { element, update };
}

function workerView(group) {
  const doing = h("span.muted");
  const element = h("a.worker", { href: linkTo({ card: group.id }) }, avatar(group.title), group.title, doing);
  const update = () => {
    const call = group.timeline.at(-1);
    setText(doing, call?.status === "running" ? (call.label ?? call.name) : "");
  };
  return { element, update };
}

export function canvasView(thread) {
  const [workers, metrics, grid, tree] = ["div.workers", "div.metrics", "div.widgets", "div"].map((s) => h(s));
  const presence = h(
    "div.presence",
    { role: "group", "aria-label": "Working now" },
    h("span.muted", "Working now"),
    workers,
  );
  const empty = h(
    "div.empty",
    icon("canvas"),
    h("h3", "Nothing on the canvas yet"),
    h("p", "What the agents put in shared state appears here as they work."),
  );
  const element = h("div.canvas", empty, metrics, grid, tree, presence);
  const tiles = (parent) =>
    list(
      parent,
      (tile) => (tile.call ? ghostView(tile.call) : widgetView(tile.widget)),
      (tile) => tile.call ?? tile.key,
    );
  const [setMetrics, setGrid, setWorkers] = [tiles(metrics), tiles(grid), list(workers, workerView)];
  const toggled = new Map();
  const setRest = slot(tree, (rest) => ({
    element: h(
      "section.widget",
      { "aria-label": "Shared state" },
      h("h3", "Shared state"),
      jsonTree(rest, { toggled, depth: 3 }),
    ),
  }));
  let [state, widgets, rest] = [undefined, [], null];

  function update() {
    if (state !== thread.state) {
      const parts = split((state = thread.state));
      widgets = keyed(parts.widgets, new Map(widgets.map(({ widget, json }) => [widget, json])));
      setRest((rest = parts.rest));
    }
    // A tool puts its widget up before its result arrives.
    const landed = (call) =>
      !thread.writing.has(call.id) && widgets.some(({ widget }) => widget?.title === call.input?.title);
    const calls = thread.running
      ? thread.openCalls("active").filter((call) => GHOST_KINDS.has(call.name) && !landed(call))
      : [];
    const all = [...widgets, ...calls.map((call) => ({ call }))];
    const isMetric = ({ call, widget }) => (call ? kindOf(call) : widget?.kind) === "metric";
    setMetrics(all.filter(isMetric));
    setGrid(all.filter((tile) => !isMetric(tile)));
    const working = thread.activity.working();
    setWorkers(working);
    show(presence, working.length);
    show(empty, !all.length && rest == null);
  }
  return { element, update };
}
