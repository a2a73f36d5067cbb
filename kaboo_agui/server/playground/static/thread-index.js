// An agent's threads: the server's list where it gives one, else the threads that this browser has used.

import { request, requestJson } from "./api.js";
import { forBrowser } from "./storage.js";

const PAGE = 50;
const REMEMBERED = 200;

export class ThreadIndex {
  threads = [];
  hasMore = false;
  #pages = 1;
  #latest;

  constructor(agentId, endpoints) {
    this.agentId = agentId;
    this.onServer = endpoints?.list === true;
    this.canRemove = !this.onServer || endpoints.mutations !== false;
  }

  get #own() {
    const threads = forBrowser.get(`threads:${this.agentId}`);
    return Array.isArray(threads) ? threads : [];
  }

  set #own(threads) {
    forBrowser.set(`threads:${this.agentId}`, threads.slice(0, REMEMBERED));
  }

  remember(thread) {
    const others = this.#own.filter(({ id }) => id !== thread.id);
    this.#own = [thread, ...others].sort((a, b) => b.time - a.time);
  }

  async refresh() {
    if (!this.onServer) return void (this.threads = this.#own);
    const listing = (this.#latest = this.#list());
    const result = await listing;
    if (listing === this.#latest) Object.assign(this, result);
  }

  more() {
    this.#pages += 1;
    return this.refresh();
  }

  /** Deletes a thread that the server lists. Any other is only forgotten here. */
  async remove(id) {
    if (this.onServer) await request("DELETE", `threads/${encodeURIComponent(id)}`, { agentId: this.agentId });
    this.#own = this.#own.filter((thread) => thread.id !== id);
    await this.refresh();
  }

  async #list() {
    const names = new Map(this.#own.map(({ id, name }) => [id, name]));
    const threads = [];
    let cursor;
    for (let page = 0; page < this.#pages && (page === 0 || cursor); page++) {
      const query = new URLSearchParams({ agentId: this.agentId, limit: PAGE, ...(cursor && { cursor }) });
      const body = await requestJson("GET", `threads?${query}`);
      threads.push(...body.threads.map(({ id, name }) => ({ id, name: name ?? names.get(id) })));
      cursor = body.nextCursor;
    }
    return { threads, hasMore: Boolean(cursor) };
  }
}
