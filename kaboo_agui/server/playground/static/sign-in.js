// The dialog that asks for a bearer token when the server says 401.

import { h } from "./dom.js";
import { forTab } from "./storage.js";

let asking;

function ask(rejected, resolve) {
  const attributes = { type: "password", required: true, autocomplete: "off", pattern: "\\s*[!-~]+\\s*" };
  const input = h("input", { ...attributes, title: "The token alone, without spaces" });
  const onsubmit = (event) => {
    event.preventDefault();
    forTab.set("token", input.value.trim());
    asking = undefined;
    dialog.remove();
    resolve();
  };
  const form = h(
    "form",
    { onsubmit },
    h("h2", { id: "sign-in" }, "This server needs a token"),
    h("p.muted", "It is sent as a bearer token, and kept until you close this tab."),
    h("label.field", "Token", input),
    rejected && h("p.problem", { role: "alert" }, "The server did not accept that token."),
    h("button.primary", "Sign in"),
  );
  // Nothing works without a token, so Escape must not leave an empty page behind.
  const dialog = h(
    "dialog",
    { "aria-labelledby": "sign-in", onclose: () => dialog.isConnected && dialog.showModal() },
    form,
  );
  document.body.append(dialog);
  dialog.showModal();
}

/** Resolves once a new token is stored. Requests that fail together share one dialog. */
export const askForToken = (rejected) => (asking ??= new Promise((resolve) => ask(rejected, resolve)));
