// The forms for an interrupt. Each calls `answer` with the fields of its `resume` entry.

import { h, show, showText } from "./dom.js";
import { asText, isObject } from "./format.js";
import { jsonTree } from "./json-tree.js";

const SCOPES = { once: "Approve", thread: "Approve for this thread", always: "Always approve" };

export const resolved = (payload) => ({ status: "resolved", payload });

const button = (label, onclick, style = "") => h(`button${style}`, { type: "button", onclick }, label);

/** The editor's JSON, or undefined after showing what is wrong with it. */
function read(editor, problem, accepts = () => true) {
  try {
    const value = JSON.parse(editor.value);
    if (accepts(value)) return value;
    showText(problem, "The arguments must be a JSON object.");
  } catch (error) {
    showText(problem, `That is not JSON: ${error.message}`);
  }
  editor.focus();
}

function deadline(expiresAt) {
  const time = new Date(expiresAt);
  if (typeof expiresAt !== "string" || Number.isNaN(time.getTime())) return null;
  const when = time.toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
  return h("span.muted", `${time < Date.now() ? "Expired" : "Expires"} ${when}`);
}

export function approvalForm({ message, tool_name: tool, tool_input: input, scopes, expiresAt }, answer) {
  const editor = h("textarea.code", { rows: 6, "aria-label": "Arguments as JSON", spellcheck: "false", hidden: true });
  const reason = h("input", { "aria-label": "Reason for denying", placeholder: "Reason, if you deny" });
  const shown =
    input === undefined ? null : h("div.arguments", tool && h("h4", asText(tool)), jsonTree(input, { depth: 5 }));
  const problem = h("p.problem", { role: "alert", hidden: true });

  function approve(scope) {
    const edited = editor.hidden ? input : read(editor, problem, isObject);
    if (!editor.hidden && edited === undefined) return;
    answer(resolved({ status: "approved", scope, ...(asText(edited) !== asText(input) && { tool_input: edited }) }));
  }

  function edit({ target }) {
    show(shown, !editor.hidden);
    show(editor, editor.hidden);
    showText(problem, "");
    editor.value = asText(input, 2);
    target.textContent = editor.hidden ? "Edit" : "Undo edit";
    editor.focus();
  }

  const deny = () => answer(resolved({ status: "cancelled", reason: reason.value.trim() || undefined }));
  const offered = Object.keys(SCOPES).filter(
    (scope) => scope === "once" || (Array.isArray(scopes) && scopes.includes(scope)),
  );
  const approvals = offered.map((scope) =>
    button(SCOPES[scope], () => approve(scope), scope === "once" ? ".primary" : ""),
  );
  return [
    h("p.message", asText(message ?? `Allow ${asText(tool)}?`)),
    shown,
    editor,
    problem,
    h("div.actions", approvals, isObject(input) && button("Edit", edit)),
    h("div.actions", reason, button("Deny", deny, ".danger")),
    deadline(expiresAt),
  ];
}

/** For a kind of interrupt that only the app's own frontend knows how to draw. */
export function jsonForm({ message, ...details }, answer, skip) {
  const editor = h("textarea.code", { rows: 3, "aria-label": "Answer as JSON", placeholder: "Answer as JSON" });
  const problem = h("p.problem", { role: "alert", hidden: true });
  const submit = () => {
    const value = read(editor, problem);
    if (value !== undefined) answer(value);
  };
  return [
    message && h("p.message", asText(message)),
    h("div.arguments", jsonTree(details)),
    editor,
    problem,
    h("div.actions", button("Answer", submit, ".primary"), button("Skip", skip)),
  ];
}
