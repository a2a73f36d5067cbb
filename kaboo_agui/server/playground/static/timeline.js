// Which agent and tool ran when, in one run.

import { h, list, setAttribute, setText } from "./dom.js";
import { duration, number } from "./format.js";
import { tint } from "./icons.js";
import { statusOf } from "./tool-row.js";

/** The run's spans as a tree, flattened. A delegating call is left out, as its card stands for it. */
function rowsOf(run, thread) {
  const below = new Map();
  const add = (parent, row) => below.get(parent)?.push(row) ?? below.set(parent, [row]);
  for (const span of run.cards.values()) {
    const group = thread.activity.groups.get(span.id);
    if (group) add(run.cards.has(group.parentGroup) ? group.parentGroup : null, { span, group });
  }
  for (const span of run.calls.values()) {
    const call = thread.call(span.id);
    if (call && !thread.activity.cardAt(call.id)) add(call.group?.id ?? null, { span, call });
  }
  const flatten = (id, depth) =>
    (below.get(id) ?? [])
      .sort((a, b) => a.span.start - b.span.start)
      .flatMap((row) => [{ ...row, depth }, ...(row.group ? flatten(row.group.id, depth + 1) : [])]);
  return [{ span: run, depth: 0 }, ...flatten(null, 1)];
}

const runStatus = (run, thread) => (thread.activity.errorByRun.has(run.id) ? "error" : "");

function rowView({ span, group, call, depth }, run, thread) {
  const title = group?.title ?? call?.label ?? call?.name ?? "Whole run";
  const [name, bar, time, usage] = [
    h("th", { scope: "row", title }, title),
    h("div.span"),
    h("td.align-right"),
    h("td.align-right"),
  ];
  const element = h(call ? "tr.call" : "tr", name, h("td.track", bar), time, usage);
  if (group ?? call?.group) tint(element, (group ?? call.group).title);
  element.style.setProperty("--depth", Math.min(depth, 8));
  const update = () => {
    const length = Math.max(run.latest - run.start, 1);
    const end = span.end ?? run.latest;
    bar.style.left = `${(100 * (span.start - run.start)) / length}%`;
    bar.style.width = `${(100 * (end - span.start)) / length}%`;
    setAttribute(element, "data-status", call ? statusOf(call, thread) : (group?.status ?? runStatus(run, thread)));
    setText(time, duration(end - span.start));
    const total = call ? 0 : (group ? group.usage : thread.activity.usageByRun.get(run.id))?.totalTokens;
    setText(usage, total ? number(total) : "");
  };
  return { element, update };
}

export function timelineView(run, thread) {
  const body = h("tbody");
  const head = h(
    "tr",
    h("th", "Agent or tool"),
    h("th", "When"),
    h("th.align-right", "Time"),
    h("th.align-right", "Tokens"),
  );
  const setRows = list(
    body,
    (row) => rowView(row, run, thread),
    (row) => row.span,
  );
  return {
    element: h("table.timeline", { "aria-label": "Timeline" }, h("thead", head), body),
    update: () => setRows(rowsOf(run, thread)),
  };
}
