// A picker of the thread's runs, above a view of the chosen one.

import { h, list, show, slot } from "./dom.js";
import { clip, textOf } from "./format.js";
import { icon } from "./icons.js";

export function inspectorView(thread, runView) {
  let chosen;
  // Choosing the latest run goes back to following whichever is the latest.
  const onchange = () =>
    update((chosen = picker.selectedIndex < thread.runs.length - 1 ? thread.runs[picker.selectedIndex] : undefined));
  const [picker, body] = [h("select", { "aria-label": "Run", onchange }), h("div")];
  const empty = h(
    "div.empty",
    icon("clock"),
    h("h3", "No runs yet"),
    h("p", "Send a message, and its run appears here."),
  );
  const setRun = slot(body, (run) => runView(run, thread));
  const setOptions = list(picker, (run) => {
    const index = thread.runs.indexOf(run);
    const resumed = index > 0 && thread.runs[index - 1].message === run.message ? " (resumed)" : "";
    return { element: h("option", `Run ${index + 1}${resumed}: ${clip(textOf(run.message?.content), 60)}`) };
  });

  function update() {
    const run = chosen ?? thread.runs.at(-1);
    show(empty, !run);
    show(picker, run);
    setOptions(thread.runs);
    if (picker.selectedIndex !== thread.runs.indexOf(run)) picker.selectedIndex = thread.runs.indexOf(run);
    setRun(run);
  }
  return { element: h("div.inspector", empty, picker, body), update };
}
