// Requests to the server. Paths are relative, so the app can be mounted under a prefix.

import { askForToken } from "./sign-in.js";
import { asText, clip, parseJson } from "./format.js";
import { forTab } from "./storage.js";

/** The server answered, and the answer was no. Any other failure means that it could not be reached. */
export class Refusal extends Error {
  constructor(message, status) {
    super(message);
    this.temporary = status === 503;
  }
}

export const describe = (error) => (error instanceof Refusal ? error.message : "The server cannot be reached.");

// What a proxy says when the server behind it is down.
const GATEWAY_STATUSES = [502, 504];

async function causeOf(response) {
  const text = await response.text();
  const body = parseJson(text);
  const cause = body?.error?.message ?? body?.message ?? body?.error ?? body?.detail ?? text;
  return `${clip(asText(cause), 400) || response.statusText} (HTTP ${response.status})`;
}

export async function request(method, path, body, signal) {
  const token = forTab.get("token");
  const headers = {
    ...(token && { Authorization: `Bearer ${token}` }),
    ...(body && { "Content-Type": "application/json" }),
  };
  const response = await fetch(path, { method, headers, signal, body: JSON.stringify(body), cache: "no-store" });
  if (response.ok) return response;
  if (response.status === 401) {
    if (forTab.get("token") === token) await askForToken(Boolean(token));
    return request(method, path, body, signal);
  }
  const cause = await causeOf(response);
  throw GATEWAY_STATUSES.includes(response.status) ? new Error(cause) : new Refusal(cause, response.status);
}

export const requestJson = async (...parts) => (await request(...parts)).json();

/** The events of a server-sent stream, in the batches in which they arrive. */
export async function* eventsOf(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  for (let read = await reader.read(); !read.done; read = await reader.read()) {
    // Only the new text is searched, since one event can span many reads.
    const lines = read.value.split("\n");
    lines[0] = unfinished + lines[0];
    unfinished = lines.pop();
    yield lines.filter((line) => line.startsWith("data:")).map((line) => JSON.parse(line.slice(5)));
  }
}

/** `crypto.randomUUID` is missing on plain HTTP away from localhost. */
export const newId = () =>
  Array.from(crypto.getRandomValues(new Uint8Array(16)), (byte) => byte.toString(16).padStart(2, "0")).join("");
