// An approval or a question, lifted into the chat under the name of the agent that waits for it.

import { approvalForm, jsonForm, resolved } from "./approval.js";
import { h, show } from "./dom.js";
import { asText } from "./format.js";
import { avatar } from "./icons.js";
import { areQuestions, questionForm } from "./question.js";

function callForm(call, answer) {
  const respond = (value) => answer(asText(value) || '""');
  const skip = () => answer("Skipped: the user chose not to answer.");
  const questions = call.input?.questions;
  if (call.name === "ask_user" && areQuestions(questions))
    return ["has a question", questionForm(questions, respond, skip)];
  return ["needs a result", jsonForm({ message: call.name, arguments: call.input ?? {} }, respond, skip)];
}

function interruptForm({ message, metadata }, answer) {
  const details = { message, ...metadata };
  const respond = (value) => answer(resolved(value));
  const skip = () => answer({ status: "cancelled" });
  if (details.type === "approval") return ["needs approval", approvalForm(details, answer)];
  if (details.type === "form" && areQuestions(details.questions))
    return ["has a question", questionForm(details.questions, respond, skip)];
  return ["needs an answer", jsonForm(details, respond, skip)];
}

export function pauseView(pause, conversation, entryName, answered) {
  const answer = (value) => answered(conversation.answer(pause, value));
  const [wish, form] = pause.call ? callForm(pause.call, answer) : interruptForm(pause.interrupt, answer);
  const name = pause.group?.title ?? entryName;
  const body = h("fieldset.pause-body", form);
  const done = h("p.muted", "Answered. The run goes on once every request has its answer.");
  const header = h("header", avatar(name), h("span", h("strong", name), ` ${wish}`));
  return {
    element: h("section.pause", { "aria-label": `${name} ${wish}` }, header, body, done),
    update() {
      body.disabled = Boolean(conversation.outage) || conversation.running;
      show(body, !pause.answer || conversation.running);
      show(done, body.hidden);
    },
  };
}
