// The agent picker, the thread list and the theme switch.

import { describe } from "./api.js";
import { h, list, setAttribute, setText, show, showText } from "./dom.js";
import { icon, iconButton } from "./icons.js";
import { currentRoute, go, linkTo } from "./route.js";
import { toggleTheme } from "./theme.js";

const nameOf = (thread) => thread?.name || "Untitled";

function threadView({ id }, index, attempt) {
  const link = h("a", { href: linkTo({ agent: index.agentId, thread: id, card: undefined }) });
  const verb = index.onServer ? "Delete" : "Forget";
  const remove = iconButton("trash", verb, () => {
    if (!confirm(`${verb} “${link.textContent}”?`)) return;
    attempt(async () => {
      await index.remove(id);
      if (currentRoute().thread === id) go({ thread: undefined, card: undefined });
    });
  });
  const update = (thread) => {
    setText(link, nameOf(thread));
    setAttribute(link, "aria-current", currentRoute().thread === id && "page");
    setAttribute(remove, "aria-label", `${verb} ${nameOf(thread)}`);
  };
  return { element: h("li", link, index.canRemove && remove), update };
}

export function sidebarView(agents, index) {
  const options = Object.entries(agents).map(([id, { name }]) =>
    h("option", { value: id, selected: id === index.agentId }, name || id),
  );
  const onchange = ({ target }) => go({ agent: target.value, thread: undefined, card: undefined });
  const [items, problem] = [h("ul"), h("p.problem", { hidden: true })];
  const empty = h("p.muted", "None yet");
  const more = h("button.quiet", { onclick: () => attempt(() => index.more()) }, "Show more");
  const element = h(
    "div.sidebar",
    h("header", h("img", { src: "playground/icon.svg", alt: "" }), h("strong", "kaboo"), h("span.muted", "playground")),
    options.length > 1 && h("label.field", "Agent", h("select", { onchange }, options)),
    h("button", { onclick: () => go({ thread: undefined, card: undefined }) }, icon("plus"), "New thread"),
    h(
      "nav",
      { "aria-label": "Threads" },
      h("h2", index.onServer ? "Threads" : "This browser’s threads"),
      problem,
      empty,
      items,
      more,
    ),
    h("button.quiet", { onclick: toggleTheme }, icon("theme"), "Switch theme"),
  );
  const setThreads = list(
    items,
    (thread) => threadView(thread, index, attempt),
    ({ id }) => id,
  );

  async function attempt(work) {
    try {
      await work();
      showText(problem, "");
    } catch (error) {
      showText(problem, describe(error));
    }
    update();
  }

  function update() {
    setThreads(index.threads);
    show(empty, !index.threads.length);
    show(more, index.hasMore);
  }
  return { element, update, refresh: () => attempt(() => index.refresh()) };
}
