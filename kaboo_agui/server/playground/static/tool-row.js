// A tool call as one line, which opens to its arguments and result.

import { h, setAttribute, setText, showText, slot } from "./dom.js";
import { asText, clip, duration, isObject, parseJson } from "./format.js";
import { icon } from "./icons.js";
import { jsonTree } from "./json-tree.js";

const REFUSED = /^(?:(Declined|Skipped|Expired)[:.]|\{\s*"status":\s*"cancelled"\s*\}$)/;
const ICONS = { running: "spinner", waiting: "clock", success: "check", error: "warning", cancelled: "minus" };
const WORDS = { running: "running", waiting: "waiting", success: "done", error: "failed", cancelled: "cancelled" };

export function statusOf(call, thread) {
  if (call.status === "success" && REFUSED.test(call.result)) return "cancelled";
  if (call.status !== "running") return call.status;
  if (call.group && call.group.status !== "active")
    return call.group.status === "interrupted" ? "waiting" : "cancelled";
  return thread.running ? "running" : "waiting";
}

function noteOf(call, status) {
  if (status === "success") return duration(call.endedAt - call.startedAt);
  return (status === "cancelled" && REFUSED.exec(call.result)?.[1]?.toLowerCase()) || WORDS[status];
}

/** The first words among the arguments, which mostly say what the call is about. */
function gist(value, depth = 3) {
  if (typeof value === "string") return clip(value, 120);
  if (!depth || value === null || typeof value !== "object") return "";
  const items = Object.values(value).slice(0, 10);
  return items.reduce((found, item) => found || gist(item, depth - 1), "");
}

function section(title, draw) {
  const element = h("div");
  return [element, slot(element, (value) => ({ element: h("div", h("h4", title), draw(value)) }))];
}

function resultTree(text) {
  const value = parseJson(text);
  return jsonTree(isObject(value) || Array.isArray(value) ? value : text);
}

export function toolRow(call, thread, open = false) {
  const [mark, name, about, note] = [h("span.mark"), h("span.name"), h("span.gist"), h("span.note")];
  const setMark = slot(mark, (status) => ({
    element: h("span", { role: "img", "aria-label": WORDS[status] }, icon(ICONS[status])),
  }));
  const [input, setInput] = section("Arguments", jsonTree);
  const [result, setResult] = section("Result", resultTree);
  const problem = h("p.problem");
  const details = h(
    "details",
    { open, ontoggle: update },
    h("summary", mark, name, about, note),
    h("div.tool-body", input, result),
  );
  const element = h("div.tool", details, problem);

  function update() {
    const status = statusOf(call, thread);
    setAttribute(element, "data-status", status);
    setMark(status);
    setText(name, call.label ?? call.name);
    setText(about, gist(call.input));
    setText(note, noteOf(call, status));
    const cause = [clip(asText(call.error ?? call.result), 500), call.fix].filter(Boolean).join("\n");
    showText(problem, status === "error" && cause);
    if (details.open) {
      setInput(call.input);
      setResult(call.result || undefined);
    }
  }
  return { element, update };
}
