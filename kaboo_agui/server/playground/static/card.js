// A sub-agent's card: its task, status, timeline, usage and output, with its own delegates inside.

import { h, list, setAttribute, setText, show, showText, slot } from "./dom.js";
import { count, number, tokens } from "./format.js";
import { avatar, icon, tint } from "./icons.js";
import { jsonTree } from "./json-tree.js";
import { markdownView } from "./markdown.js";
import { linkTo } from "./route.js";
import { toolRow } from "./tool-row.js";

const BADGES = {
  active: "working",
  interrupted: "needs input",
  completed: "done",
  stopped: "stopped",
  error: "failed",
};
// Deeper cards start closed, as each level takes width from the next.
const OPEN_DEPTH = 3;

/** A delegating call gives way to its card. */
export const placeCards = (items, thread) =>
  items.map((item) => (item.kind === "call" && thread.activity.cardAt(item.id)) || item);

function entriesOf(group, thread) {
  const entries = placeCards(group.timeline, thread).filter((entry) => entry.text !== "");
  return [...new Set([...entries, ...group.children])];
}

function taskOf(group, thread) {
  const input = thread.call(group.toolCallId)?.input?.input;
  return typeof input === "string" ? input : group.task;
}

function factsOf({ agentName, title, usage, traceId }) {
  return [
    agentName !== title && `Agent ${agentName}`,
    usage?.totalTokens && `${count(usage.inputTokens, "token")} in, ${number(usage.outputTokens)} out`,
    usage?.cacheReadInputTokens && `${number(usage.cacheReadInputTokens)} read from cache`,
    usage?.cacheWriteInputTokens && `${number(usage.cacheWriteInputTokens)} written to cache`,
    usage?.cost && `Cost ${number(usage.cost)}`,
    traceId && `Trace ${traceId}`,
  ].filter(Boolean);
}

/** Depth 0 is the drill-in, which shows everything. */
export function cardView(group, thread, depth = 1) {
  const [badge, usage, task, problem, facts] = ["span.badge", "span.usage", "p.task", "p.problem", "p.facts"].map((s) =>
    h(s),
  );
  const [timeline, output] = [h("div.entries"), h("div")];
  const setEntries = list(timeline, (entry) => {
    if (entry.kind === "card") return cardView(entry, thread, depth + 1);
    return entry.kind === "text" ? markdownView(entry) : toolRow(entry, thread, depth === 0);
  });
  const setOutput = slot(output, (value) => ({
    element: h("div.output", h("h4", group.outputSchemaName ?? "Output"), jsonTree(value)),
  }));
  const body = h("div.card-body", { hidden: depth > OPEN_DEPTH }, task, timeline, output, problem, facts);
  const name = [avatar(group.title), h("span.title", group.title)];
  const onclick = () => update(show(body, body.hidden));
  const toggle = depth ? h("button.card-name", { onclick }, icon("chevron"), name) : h("h2.card-name", name);
  const label = `Open ${group.title}`;
  const link =
    depth > 0 &&
    h("a.icon-button", { href: linkTo({ card: group.id }), "aria-label": label, title: label }, icon("open"));
  const element = tint(
    h("article.card", { "aria-label": group.title }, h("header", toggle, usage, badge, link), body),
    group.title,
  );

  function update() {
    setAttribute(element, "data-status", group.status);
    setText(badge, BADGES[group.status]);
    setText(usage, tokens(group.usage));
    if (depth) setAttribute(toggle, "aria-expanded", !body.hidden);
    if (body.hidden) return;
    showText(task, taskOf(group, thread));
    setEntries(entriesOf(group, thread));
    setOutput(group.structuredOutput);
    showText(problem, group.status === "error" && group.error);
    showText(facts, depth === 0 && factsOf(group).join(" · "));
  }
  return { element, update };
}
