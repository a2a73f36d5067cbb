// Remembered values. Keys carry the page's path, so that two apps on one origin stay apart.

import { parseJson } from "./format.js";

function store(area) {
  const name = (key) => `kaboo:${location.pathname}:${key}`;
  // A browser may block storage, or it may be full. Values then last as long as the page.
  const unsaved = new Map();
  return {
    get(key) {
      try {
        return unsaved.get(key) ?? parseJson(window[area].getItem(name(key))) ?? undefined;
      } catch {
        return undefined;
      }
    },
    set(key, value) {
      try {
        window[area].setItem(name(key), JSON.stringify(value));
        unsaved.delete(key);
      } catch {
        unsaved.set(key, value);
      }
    },
  };
}

export const forTab = store("sessionStorage");
export const forBrowser = store("localStorage");
