// The message box, with its attachments and the Send and Stop buttons.

import { MAX_BYTES, attachmentChip, bytesOf, nameOf, partOf } from "./attachments.js";
import { h, list, show, showText } from "./dom.js";
import { icon, iconButton } from "./icons.js";
import { forTab } from "./storage.js";

export function composerView(conversation, onSend) {
  const draftKey = `draft:${conversation.agentId}:${conversation.threadId}`;
  let parts = [];

  const input = h("textarea", {
    rows: 1,
    "aria-label": "Message",
    placeholder: "Write a message",
    oninput: save,
    onkeydown,
    onpaste,
  });
  const picker = h("input", { type: "file", multiple: true, hidden: true, onchange: () => attach(picker.files) });
  const send = h("button.primary.round", { "aria-label": "Send", title: "Send (Enter)" }, icon("send"));
  const onStop = () => conversation.stop(input.focus());
  const stop = h(
    "button.primary.round",
    { type: "button", "aria-label": "Stop", title: "Stop", onclick: onStop },
    icon("stop"),
  );
  const [chips, problem] = [h("div.attachments"), h("p.problem", { role: "alert", hidden: true })];
  const setChips = list(chips, (part) => {
    const remove = () => save((parts = parts.filter((other) => other !== part)));
    return { element: attachmentChip(part, iconButton("close", `Remove ${nameOf(part)}`, remove)) };
  });
  const row = h(
    "div.row",
    iconButton("attach", "Attach files", () => picker.click()),
    input,
    send,
    stop,
  );
  const element = h(
    "form.composer",
    { onsubmit, ondragover: (event) => event.preventDefault(), ondrop },
    chips,
    problem,
    row,
    picker,
  );
  input.value = forTab.get(draftKey) ?? "";

  function save() {
    forTab.set(draftKey, input.value);
    update();
  }

  async function attach(chosen) {
    const files = [...chosen];
    picker.value = "";
    showText(problem, "");
    for (const file of files) {
      try {
        if (!file.size) throw new Error("it is empty");
        if (parts.reduce((sum, part) => sum + bytesOf(part), file.size) > MAX_BYTES) {
          throw new Error(`a message can carry ${MAX_BYTES / 2 ** 20} MB`);
        }
        const part = await partOf(file);
        save(parts.push(part));
      } catch (error) {
        showText(problem, `Could not attach ${file.name}: ${error.message}`);
      }
    }
  }

  function ondrop(event) {
    if (!event.dataTransfer.files.length) return;
    event.preventDefault();
    attach(event.dataTransfer.files);
  }

  function onpaste(event) {
    attach(event.clipboardData.files);
  }

  function onkeydown(event) {
    if (event.key === "Enter" && !event.shiftKey && !event.isComposing) onsubmit(event);
  }

  const canSend = () => !conversation.running && !conversation.outage && Boolean(input.value.trim() || parts.length);

  function onsubmit(event) {
    event?.preventDefault();
    if (!canSend()) return;
    const [text, sent] = [input.value.trim(), parts];
    conversation.send(sent.length ? [...(text ? [{ type: "text", text }] : []), ...sent] : text, () => {
      input.value = [text, input.value].filter(Boolean).join("\n");
      save(parts.unshift(...sent));
    });
    [input.value, parts] = ["", []];
    showText(problem, "");
    save();
    onSend();
    input.focus();
  }

  function update() {
    setChips(parts);
    show(stop, conversation.running);
    show(send, !conversation.running);
    send.disabled = !canSend();
  }

  function say(text) {
    input.value = text;
    save();
    onsubmit();
  }

  return { element, update, say, focus: () => input.focus() };
}
