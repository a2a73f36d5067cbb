// Light or dark: the system's choice, until the person makes another.

import { forBrowser } from "./storage.js";

const system = () => (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light");

export function applyTheme() {
  document.documentElement.style.colorScheme = forBrowser.get("theme") ?? "";
}

export function toggleTheme() {
  const next = (forBrowser.get("theme") ?? system()) === "dark" ? "light" : "dark";
  forBrowser.set("theme", next === system() ? null : next);
  applyTheme();
}
