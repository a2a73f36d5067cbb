// One conversation on the page: its chat beside the canvas or the inspector. A narrow window shows one at a time.

import { canvasView } from "./canvas.js";
import { chatView } from "./chat.js";
import { h, setAttribute, setText, slot } from "./dom.js";
import { eventLogView } from "./event-log.js";
import { clip, textOf } from "./format.js";
import { iconButton } from "./icons.js";
import { inspectorView } from "./inspector.js";
import { currentRoute } from "./route.js";
import { forTab } from "./storage.js";
import { timelineView } from "./timeline.js";

const PANELS = {
  Canvas: canvasView,
  Timeline: (thread) => inspectorView(thread, timelineView),
  Events: (thread) => inspectorView(thread, eventLogView),
};
// The same width as in layout.css.
export const narrow = matchMedia("(max-width: 820px)");

/** A thread is named after its first message. */
export function titleOf(thread) {
  const first = thread.items.find((item) => item.kind === "user");
  return first ? clip(textOf(first.message.content).trim(), 80) || "Attachments" : "New thread";
}

function panelView(name, conversation) {
  const element = h("section.panel", { "aria-label": name, tabindex: 0 });
  const setThread = slot(element, PANELS[name]);
  return { element, update: () => setThread(conversation.thread) };
}

export function workspaceView(conversation, agent, openMenu) {
  const choose = (name) => update(forTab.set("view", name));
  const tabs = ["Chat", ...Object.keys(PANELS)].map((name) => h("button", { onclick: () => choose(name) }, name));
  const [title, side] = [h("h1"), h("div.side")];
  const chat = chatView(conversation, agent);
  const header = h("header.top", iconButton("menu", "Agents and threads", openMenu), title);
  const element = h("main.workspace", header, chat.element, h("nav.tabs", { "aria-label": "View" }, tabs), side);
  const setPanel = slot(side, (name) => panelView(name, conversation));
  let { card } = currentRoute();

  function update() {
    // A card opens in the chat, which a narrow window may not be showing.
    if (card !== (card = currentRoute().card) && narrow.matches) forTab.set("view", "Chat");
    const wanted = forTab.get("view");
    const view = Object.hasOwn(PANELS, wanted) ? wanted : narrow.matches ? "Chat" : "Canvas";
    setAttribute(element, "data-view", view);
    for (const tab of tabs) setAttribute(tab, "aria-pressed", tab.textContent === view);
    tabs[0].classList.toggle("waiting", conversation.thread.pauses.length > 0 || Boolean(conversation.outage));
    setText(title, conversation.loading && !conversation.thread.items.length ? "" : titleOf(conversation.thread));
    chat.update();
    setPanel(view === "Chat" ? null : view);
  }
  return { element, update };
}
