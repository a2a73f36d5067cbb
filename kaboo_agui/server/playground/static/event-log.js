// One run's events as they came over the wire.

import { h, list, setText, show } from "./dom.js";
import { asText, clip, count } from "./format.js";

const PAGE = 200;
const LONGEST = 50_000;

const gist = (event) =>
  event.toolCallName ?? event.name ?? event.delta ?? event.content ?? event.message ?? event.outcome?.type ?? "";

function eventView(event, run, thread) {
  const seconds = event.timestamp === undefined ? "" : ((event.timestamp - run.start) / 1000).toFixed(2);
  const agent = thread.activity.groups.get(event.subagentRunId)?.title;
  const summary = h(
    "summary",
    h("span.time", seconds),
    h("code", event.type),
    agent && h("span.agent", agent),
    h("span.gist", clip(asText(gist(event)), 120)),
  );
  const ontoggle = () => element.childElementCount === 1 && element.append(h("pre", clip(asText(event, 2), LONGEST)));
  const element = h("details.event", { ontoggle, "data-family": event.type.split("_")[0] }, summary);
  return { element };
}

export function eventLogView(run, thread) {
  // The first page stays put while the run streams, so that a row can be read and opened.
  let [limit, matches, searched] = [PAGE, [], 0];
  const oninput = () => update(([limit, matches, searched] = [PAGE, [], 0]));
  const filter = h("input", {
    type: "search",
    "aria-label": "Filter events",
    placeholder: "Filter by type, id or text",
    oninput,
  });
  const more = h("button", { onclick: () => update((limit += PAGE)) }, "Show more");
  const [total, rows] = [h("span.muted"), h("div.events")];
  const setRows = list(rows, (event) => eventView(event, run, thread));

  function update() {
    const wanted = filter.value.trim().toLowerCase();
    for (; searched < run.events.length; searched++) {
      const event = run.events[searched];
      if (!wanted || JSON.stringify(event).toLowerCase().includes(wanted)) matches.push(event);
    }
    setText(total, count(matches.length, "event"));
    setRows(matches.slice(0, limit));
    show(more, matches.length > limit);
  }
  return { element: h("div.event-log", h("div.toolbar", filter, total), rows, more), update };
}
