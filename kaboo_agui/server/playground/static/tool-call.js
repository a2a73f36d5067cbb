// One tool call, with its arguments as far as they have streamed.

import { asText, parseJson } from "./format.js";

/** Close the open string and brackets of unfinished JSON. */
function close(text) {
  const closers = [];
  let inString = false;
  for (let at = 0; at < text.length; at++) {
    const character = text[at];
    if (character === '"') inString = !inString;
    else if (inString) at += character === "\\" ? 1 : 0;
    else if (character === "[" || character === "{") closers.push(character === "[" ? "]" : "}");
    else if (character === "]" || character === "}") closers.pop();
  }
  return (inString ? `${text}"` : text.trimEnd().replace(/[,:]$/, "")) + closers.reverse().join("");
}

export const meta = (event, key) => (typeof event.metadata?.[key] === "string" ? event.metadata[key] : undefined);

export const timeOf = (event) => event.timestamp ?? Date.now();

export class ToolCall {
  kind = "call";
  status = "running";
  #buffer = "";
  #unread = [];
  #input;

  constructor(event, group) {
    this.id = event.toolCallId;
    this.name = event.toolCallName;
    this.label = meta(event, "label");
    this.startedAt = timeOf(event);
    this.group = group;
  }

  append(delta) {
    this.#buffer += delta;
    this.#unread.push(this.#buffer.length);
  }

  /** The parse at the latest delta that has one. It is made on demand, as a parse per delta would be quadratic. */
  get input() {
    for (const end of this.#unread.splice(0).reverse()) {
      const value = parseJson(close(this.#buffer.slice(0, end)));
      if (value !== undefined) return (this.#input = value);
    }
    return this.#input;
  }

  restart() {
    this.#input = this.input;
    this.#buffer = "";
    this.status = "running";
  }

  finish(event) {
    this.result = asText(event.content);
    this.status = meta(event, "status") === "error" ? "error" : "success";
    this.endedAt = timeOf(event);
    for (const key of ["error", "fix", "label"]) this[key] = meta(event, key) ?? this[key];
  }

  cancel(time) {
    if (this.status === "running") Object.assign(this, { status: "cancelled", endedAt: time });
  }

  toJSON() {
    const { id, name, label, input, result, status, startedAt, endedAt, error, fix } = this;
    const named = { toolUseId: id, toolName: name, toolLabel: label, toolInput: input, toolResult: result };
    return { ...named, status, startedAt, endedAt, error, fix };
  }
}
