// The form for `ask_user`. It answers with an object from each question to its answer.

import { newId } from "./api.js";
import { h, showText } from "./dom.js";
import { asText, isObject } from "./format.js";

export const areQuestions = (value) =>
  Array.isArray(value) &&
  value.length > 0 &&
  value.every((item) => isObject(item) && typeof item.question === "string");

function field({ question, options, multiple }) {
  const name = newId();
  const choices = (Array.isArray(options) ? options : []).map((option) =>
    h("input", { type: multiple ? "checkbox" : "radio", name, value: asText(option) }),
  );
  const label = choices.length ? "Something else" : "Your answer";
  const own = h("input", { "aria-label": label, placeholder: label });
  if (!multiple) {
    own.addEventListener("input", () => choices.forEach((choice) => (choice.checked = false)));
    for (const choice of choices) choice.addEventListener("change", () => (own.value = ""));
  }
  const labels = choices.map((choice) => h("label.choice", choice, choice.value));
  return {
    element: h("fieldset", h("legend.message", question), h("div.choices", labels), own),
    read() {
      const values = [...choices.filter((choice) => choice.checked).map(({ value }) => value), own.value.trim()].filter(
        Boolean,
      );
      return values.length ? [question, multiple ? values : values[0]] : null;
    },
  };
}

export function questionForm(questions, answer, skip) {
  const fields = questions.map(field);
  const problem = h("p.problem", { role: "alert", hidden: true });
  const onsubmit = (event) => {
    event.preventDefault();
    const answers = fields.map(({ read }) => read());
    if (answers.every(Boolean)) answer(Object.fromEntries(answers));
    else showText(problem, "Answer each question, or skip.");
  };
  const actions = h(
    "div.actions",
    h("button.primary", "Answer"),
    h("button", { type: "button", onclick: skip }, "Skip"),
  );
  return h("form", { onsubmit }, ...fields.map(({ element }) => element), problem, actions);
}
