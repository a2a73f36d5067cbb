// Streaming Markdown. A text is cut into pieces, so only its last piece is rendered again as it grows.

import { requestJson } from "./api.js";
import { h } from "./dom.js";

// The server's limits for one request.
const MAX_CHARACTERS = 32_000;
const MAX_TEXTS = 200;
// A piece ends at the first blank line past the one size, and at any line break or space past the other.
const PIECE = 1500;
const LONG_PIECE = 12_000;
const CACHED = 2000;
const PAUSE_MS = 40;

const policy = window.trustedTypes?.createPolicy("markdown", { createHTML: (html) => html });
const cache = new Map();
const waiting = new Set();
let rendering = false;

/** After a space if there is one, and never between the halves of a surrogate pair. */
function cutInLine(text, start) {
  const cut = Math.max(start + PIECE, text.lastIndexOf(" ", start + LONG_PIECE) + 1);
  return text.codePointAt(cut - 1) > 0xffff ? cut + 1 : cut;
}

/** Where the first piece of `text` ends, or 0 while that depends on text yet to come. */
function firstCut(text) {
  let fence = "";
  let afterBlank = false;
  for (let start = 0, end; start < text.length; start = end + 1) {
    end = text.indexOf("\n", start);
    if (end < 0) end = text.length;
    const line = text.slice(start, Math.min(end, start + 200));
    const startsBlock = afterBlank && /^(?![-*+] |\d+[.)] )\S/.test(line) && (end < text.length || line.length > 12);
    if (!fence && start > (startsBlock ? PIECE : LONG_PIECE)) return start;
    if (!fence && end - start > LONG_PIECE) return cutInLine(text, start);
    const [, mark = "", rest] = /^\s*(`{3,}|~{3,})(.*)/.exec(line) ?? [];
    if (fence) fence = mark.startsWith(fence) && !rest.trim() ? "" : fence;
    else if (!rest?.includes("`")) fence = mark;
    afterBlank = !line.trim();
  }
  return 0;
}

function nextBatch() {
  const batch = [];
  let size = 0;
  for (const piece of waiting) {
    if (batch.length === MAX_TEXTS || (size += piece.text.length) > MAX_CHARACTERS) break;
    batch.push([piece, piece.text]);
    waiting.delete(piece);
  }
  return batch;
}

async function renderWaiting() {
  rendering = true;
  // Let the rest of this frame's texts join the batch.
  await null;
  while (waiting.size) {
    const batch = nextBatch();
    const texts = batch.map(([, text]) => text);
    // Without the server the text stays readable as it is, and the page reports the outage elsewhere.
    const { html } = await requestJson("POST", "playground/markdown", { texts }).catch(() => ({ html: [] }));
    batch.forEach(([piece, text], index) => piece.show(text, html[index]));
    await new Promise((resolve) => setTimeout(resolve, PAUSE_MS));
  }
  rendering = false;
}

class Piece {
  element = h("div.piece");
  text = "";
  #shown = "";
  #rendered = false;

  set(text) {
    if (text === this.text) return;
    this.text = text;
    waiting.delete(this);
    if (cache.has(text) || text.length > MAX_CHARACTERS) return this.show(text, cache.get(text));
    if (!this.#rendered) this.show(text);
    waiting.add(this);
    if (!rendering) renderWaiting();
  }

  show(text, html) {
    // A slow answer must not replace a later one.
    if (text !== this.text && !waiting.has(this)) return;
    this.#rendered = html !== undefined;
    this.element.classList.toggle("plain", !this.#rendered);
    if (this.#rendered) {
      // The one place where markup enters the page. The server escapes raw HTML and keeps only http(s) links.
      this.element.innerHTML = policy?.createHTML(html) ?? html;
      cache.delete(this.#shown);
      cache.set((this.#shown = text), html);
      if (cache.size > CACHED) cache.delete(cache.keys().next().value);
    } else this.element.textContent = this.text;
  }
}

/** A view of `item.text`, which only ever grows. */
export function markdownView(item) {
  const element = h("div.markdown");
  let [piece, start, seen] = [null, 0, 0];
  const update = () => {
    if (item.text.length === seen) return;
    seen = item.text.length;
    for (let cut = 1; cut; start += cut) {
      const rest = item.text.slice(start);
      cut = firstCut(rest);
      if (!piece) element.append((piece = new Piece()).element);
      piece.set(cut ? rest.slice(0, cut) : rest);
      if (cut) piece = null;
    }
  };
  return { element, update };
}
