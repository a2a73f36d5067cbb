// The entry agent's chat: messages, reasoning, tool rows, cards, structured output and notices.

import { attachmentChip } from "./attachments.js";
import { cardView, placeCards } from "./card.js";
import { h, list, setText } from "./dom.js";
import { textOf } from "./format.js";
import { icon } from "./icons.js";
import { jsonTree } from "./json-tree.js";
import { markdownView } from "./markdown.js";
import { toolRow } from "./tool-row.js";

function userView({ message: { content } }) {
  const files = Array.isArray(content) ? content.filter((part) => part.type !== "text") : [];
  const text = textOf(content);
  const chips = h("div.attachments", ...files.map((part) => attachmentChip(part)));
  return { element: h("div.user", chips, text && h("p.bubble", text)) };
}

/** Open while it streams and folded away afterwards, unless the person has chosen. */
function reasoningView(item, thread) {
  const [label, text] = [h("span"), markdownView(item)];
  let chosen = false;
  const summary = h("summary", { onclick: () => (chosen = true) }, icon("chevron"), label);
  const element = h("details.reasoning", { ontoggle: update }, summary, text.element);
  function update() {
    const live = thread.running && thread.items.at(-1) === item;
    setText(label, live ? "Thinking…" : "Reasoning");
    if (!chosen && element.open !== live) element.open = live;
    if (element.open) text.update();
  }
  return { element, update };
}

const outputView = ({ value }) => ({ element: h("div.output", h("h4", "Output"), jsonTree(value)) });

function noticeView({ error }) {
  if (!error) return { element: h("p.notice", icon("stop"), "Stopped") };
  return {
    element: h("p.notice.problem", icon("warning"), h("span", error.message, error.code && h("code", error.code))),
  };
}

const VIEWS = {
  user: userView,
  text: markdownView,
  reasoning: reasoningView,
  call: toolRow,
  card: cardView,
  output: outputView,
  notice: noticeView,
};

export function transcriptView(thread) {
  const element = h("div.transcript.entries");
  const setItems = list(element, (item) => VIEWS[item.kind](item, thread));
  return { element, update: () => setItems(placeCards(thread.items, thread)) };
}
