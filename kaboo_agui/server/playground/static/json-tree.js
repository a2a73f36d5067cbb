// Any JSON as a tree. A branch is built when it is opened, so its size does not matter until then.

import { h } from "./dom.js";
import { clip, count, isObject } from "./format.js";

const PAGE = 100;
const LONG_STRING = 2000;

function leaf(value) {
  const text = typeof value === "string" ? value : JSON.stringify(value);
  const element = h(`span.json-${typeof value}`, clip(text, LONG_STRING));
  if (text.length > LONG_STRING) {
    element.append(" ", h("button.link", { onclick: () => element.replaceChildren(text) }, "Show all"));
  }
  return element;
}

const isLeaf = (value) => value === null || typeof value !== "object" || !Object.keys(value).length;

function member(key, value, path, options) {
  const name = h("span.json-key", key);
  if (isLeaf(value)) return h("li", name, leaf(value));
  const size = isObject(value) ? count(Object.keys(value).length, "key") : count(value.length, "item");
  const address = JSON.stringify(path);
  const open = options.toggled.get(address) ?? (path.length <= options.depth && Object.keys(value).length <= 20);
  const details = h("details", { open }, h("summary", name, h("span.muted", size)));
  const fill = () => details.open && details.childElementCount === 1 && details.append(members(value, path, options));
  details.addEventListener("toggle", () => {
    options.toggled.set(address, details.open);
    fill();
  });
  fill();
  return h("li", details);
}

function members(value, path, options) {
  const entries = Object.entries(value);
  const element = h("ul");
  const addPage = () => {
    element.append(...entries.splice(0, PAGE).map(([key, item]) => member(key, item, [...path, key], options)));
    if (!entries.length) return;
    const more = h(
      "li",
      h("button.link", { onclick: () => addPage(more.remove()) }, `Show more (${entries.length} left)`),
    );
    element.append(more);
  };
  addPage();
  return element;
}

/** `toggled` remembers which branches are open, for a tree that is built again when its value changes. */
export const jsonTree = (value, { depth = 2, toggled = new Map() } = {}) =>
  h("div.json", isLeaf(value) ? leaf(value ?? null) : members(value, [], { depth, toggled }));
