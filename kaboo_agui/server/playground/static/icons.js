import { h, svg } from "./dom.js";

const PATHS = {
  attach: "M11 5v6a3 3 0 0 1-6 0V4a2 2 0 0 1 4 0v6.5a1 1 0 0 1-2 0V5",
  canvas: "M2.5 13.5h11M4.5 11V7.5M8 11V3M11.5 11V5.5",
  check: "M3.5 8.5l3 3 6-7",
  chevron: "M6 4l4 4-4 4",
  clock: "M8 2.5a5.5 5.5 0 1 0 .01 0M8 5v3.2l2 1.3",
  close: "M4 4l8 8M12 4l-8 8",
  file: "M4 2h5l3 3v9H4zM9 2v3h3",
  menu: "M2.5 4h11M2.5 8h11M2.5 12h11",
  minus: "M4 8h8",
  open: "M9.5 3H13v3.5M13 3L9 7M6.5 13H3V9.5M3 13l4-4",
  plus: "M8 3v10M3 8h10",
  redo: "M13 8a5 5 0 1 1-1.6-3.7L13 5.8M13 2.5v3.3H9.7",
  send: "M8 13V3M3.5 7.5L8 3l4.5 4.5",
  spinner: "M8 2.5A5.5 5.5 0 1 1 2.5 8",
  stop: "M5 5h6v6H5z",
  theme: "M13 9.5A5.5 5.5 0 1 1 6.5 3 5 5 0 0 0 13 9.5z",
  trash: "M3 4.5h10M6.5 4.5v-2h3v2M4.5 4.5l.5 9h6l.5-9",
  warning: "M8 2.5l6 11H2zM8 7v2.5M8 11.5v.1",
};

export const icon = (name) =>
  svg(`svg.icon.icon-${name}`, { viewBox: "0 0 16 16", "aria-hidden": "true" }, svg("path", { d: PATHS[name] }));

export const iconButton = (name, label, onclick) =>
  h("button.icon-button", { type: "button", "aria-label": label, title: label, onclick }, icon(name));

const HUES = [255, 175, 25, 325, 205, 130, 290, 50];

/** Give an element the colour that an agent has everywhere on the page. */
export function tint(element, name) {
  const hash = [...name].reduce((sum, character) => (sum * 31 + character.codePointAt(0)) % 9973, 0);
  element.style.setProperty("--hue", HUES[hash % HUES.length]);
  return element;
}

export const avatar = (name) => tint(h("span.avatar", { "aria-hidden": "true" }, [...name][0] ?? "?"), name);
