// The chat column: a welcome, the transcript or one card drilled into, what waits for an answer, and the composer.

import { cardView } from "./card.js";
import { composerView } from "./composer.js";
import { h, list, setText, show, showText, slot } from "./dom.js";
import { textOf, tokens } from "./format.js";
import { icon } from "./icons.js";
import { pauseView } from "./pause.js";
import { currentRoute, go, linkTo } from "./route.js";
import { scroller } from "./scroller.js";
import { transcriptView } from "./transcript.js";

const BULLET = /^\s*- (?=\S)/;
const DEFAULT_PROMPTS = ["What can you do?", "Which tools do you have?"];

/** The bulleted lines of an agent's description are its suggested prompts. */
function readDescription(description = "") {
  const lines = description.split("\n");
  const prompts = lines.filter((line) => BULLET.test(line)).map((line) => line.replace(BULLET, "").trim());
  return {
    blurb: lines
      .filter((line) => !BULLET.test(line))
      .join(" ")
      .trim(),
    prompts,
  };
}

function drillView(group, thread) {
  const path = [];
  for (let step = group; step; step = thread.activity.groups.get(step.parentGroup)) path.unshift(step);
  const crumb = ({ id, title }) =>
    id === group.id ? h("span", { "aria-current": "page" }, title) : h("a", { href: linkTo({ card: id }) }, title);
  const crumbs = [{ title: "Chat" }, ...path].map((step) => h("li", crumb(step)));
  const card = cardView(group, thread, 0);
  const nav = h("nav.breadcrumb", { "aria-label": "Breadcrumb", tabindex: -1 }, h("ol", crumbs));
  return { element: h("div.drill", nav, card.element), update: card.update };
}

function statusOf({ outage, running, thread }) {
  if (outage || !thread.runs.length) return "";
  if (running) return "Working";
  return thread.pauses.length ? "Waiting for your answer" : (thread.items.at(-1)?.error?.message ?? "Finished");
}

export function chatView(conversation, agent) {
  const { blurb, prompts } = readDescription(agent.description);
  const composer = composerView(conversation, () => currentRoute().card && go({ card: undefined }));
  const welcome = h(
    "div.welcome",
    h("img", { src: "playground/icon.svg", alt: "" }),
    h("h2", agent.name),
    h("p.muted", blurb),
  );
  const [transcript, drill, pauses, suggestions, usage] = ["div", "div", "div.pauses", "div.suggestions", "span"].map(
    (s) => h(s),
  );
  const regenerate = h(
    "button.quiet",
    { onclick: () => conversation.regenerate(composer.focus()) },
    icon("redo"),
    "Regenerate",
  );
  const footer = h("div.turn-end", regenerate, usage);
  const dots = h("div.dots", h("i"), h("i"), h("i"));
  const area = scroller(h("div.column", welcome, transcript, drill, pauses, dots, footer, suggestions));
  const [banner, status] = [h("p.banner.problem", { role: "alert" }), h("p.unseen", { role: "status" })];
  const element = h(
    "section.chat",
    { "aria-label": "Chat" },
    area.element,
    h("div.column.dock", banner, composer.element),
    status,
  );

  const setThread = slot(transcript, transcriptView);
  const setDrill = slot(drill, (group) => drillView(group, conversation.thread));
  const setPauses = list(pauses, (pause) => pauseView(pause, conversation, agent.name, composer.focus));
  const setSuggestions = list(suggestions, (text) => ({
    element: h("button", { onclick: () => composer.say(text) }, text),
  }));
  let shown = {};
  let chatPosition = Infinity;

  function updateScroll(card, message, pause) {
    if (card !== shown.card) {
      area.scrollTo(card ? 0 : chatPosition);
      // The link that led here is gone from view, and would take the keyboard's place with it.
      const target = card ? drill.querySelector("nav") : element.querySelector(".scroll");
      if (!composer.element.contains(document.activeElement)) target.focus({ preventScroll: true });
    }
    if (!card && (message !== shown.message || (pause && pause !== shown.pause))) area.follow();
    shown = { card, message, pause };
  }

  function update() {
    const { thread, running, outage, loading, problem } = conversation;
    const card = thread.activity.groups.get(currentRoute().card);
    const idle = !running && !outage && !loading && !card && !thread.pauses.length;
    if (card && !shown.card) chatPosition = area.position();
    show(welcome, !thread.items.length && !loading);
    show(transcript, !card);
    if (!card) setThread(thread);
    setDrill(card);
    setPauses(thread.pauses);
    show(dots, running && !card && !thread.activity.working().length);
    show(footer, idle && thread.lastMessage);
    const turn = thread.runs.filter((run) => run.message === thread.runs.at(-1).message);
    setText(
      usage,
      tokens({
        totalTokens: turn.reduce((sum, run) => sum + (thread.activity.usageByRun.get(run.id)?.totalTokens ?? 0), 0),
      }),
    );
    const unasked = (prompt) => !thread.items.some((item) => item.message && textOf(item.message.content) === prompt);
    setSuggestions(idle ? (prompts.length || thread.items.length ? prompts : DEFAULT_PROMPTS).filter(unasked) : []);
    showText(banner, outage ? `${outage} Trying again…` : problem);
    setText(status, statusOf(conversation));
    composer.update();
    updateScroll(card?.id, thread.lastMessage?.id, thread.pauses[0]);
  }

  return { element, update };
}
