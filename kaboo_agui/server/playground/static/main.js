// Start the page, and keep it on the agent and thread that the address names.

import { describe, newId, requestJson } from "./api.js";
import { Conversation } from "./conversation.js";
import { h, slot } from "./dom.js";
import { icon } from "./icons.js";
import { currentRoute, go, linkTo } from "./route.js";
import { sidebarView } from "./sidebar.js";
import { applyTheme } from "./theme.js";
import { ThreadIndex } from "./thread-index.js";
import { narrow, titleOf, workspaceView } from "./workspace.js";

const RETRY_MS = 2000;
const CHECK_MS = 5000;

async function loadInfo() {
  for (;;) {
    try {
      return await requestJson("GET", "info");
    } catch (error) {
      document.body.replaceChildren(
        h("div.empty", { role: "alert" }, icon("warning"), h("h3", describe(error)), h("p", "Trying again…")),
      );
      await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
    }
  }
}

applyTheme();
const { agents, threadEndpoints } = await loadInfo();
const [drawer, stage] = [h("aside.drawer", { "aria-label": "Agents and threads" }), h("div.stage")];
const app = h("div.app", drawer, h("div.scrim", { onclick: () => showMenu(false) }), stage);
const setWorkspace = slot(stage, (conversation) =>
  workspaceView(conversation, agentOf(conversation), () => showMenu(true)),
);
let conversation, index, sidebar, frame;

/** A lone factory is listed as "default", which is no name to show. */
function agentOf({ agentId }) {
  const name = agents[agentId].name || agentId;
  return { ...agents[agentId], name: name === "default" ? "Assistant" : name };
}

function showMenu(open) {
  if (open === app.classList.contains("menu-open")) return;
  app.classList.toggle("menu-open", open);
  stage.inert = open;
  (open ? drawer : stage).querySelector("button")?.focus();
}

/** However fast events come, the page is drawn once a frame. */
function changed() {
  frame ??= requestAnimationFrame(() => {
    frame = undefined;
    setWorkspace(conversation);
  });
}

function settled({ agentId, threadId, thread }) {
  if (agentId !== index.agentId) return;
  if (thread.runs.length) index.remember({ id: threadId, name: titleOf(thread), time: thread.runs.at(-1).start });
  sidebar.refresh();
}

function followAddress() {
  const route = currentRoute();
  const agent = [route.agent, "default", ...Object.keys(agents)].find((id) => Object.hasOwn(agents, id));
  const thread = route.thread || newId();
  history.replaceState(null, "", linkTo({ agent, thread }));
  showMenu(false);
  if (agent !== index?.agentId) {
    index = new ThreadIndex(agent, threadEndpoints);
    sidebar = sidebarView(agents, index);
    drawer.replaceChildren(sidebar.element);
    sidebar.refresh();
  }
  sidebar.update();
  const moved = agent !== conversation?.agentId || thread !== conversation.threadId;
  if (moved) {
    conversation?.close();
    conversation = new Conversation(agent, thread, { changed, settled });
    if (route.thread) conversation.join();
  }
  setWorkspace(conversation);
  if (moved && !narrow.matches) stage.querySelector("textarea").focus();
}

function onEscape() {
  const card = conversation.thread.activity.groups.get(currentRoute().card);
  if (stage.inert) showMenu(false);
  else if (card) go({ card: card.parentGroup ?? undefined });
}

document.body.replaceChildren(app);
followAddress();
addEventListener("hashchange", followAddress);
addEventListener("keydown", ({ key }) => key === "Escape" && onEscape());
matchMedia("(max-width: 1180px)").addEventListener("change", () => showMenu(false));
narrow.addEventListener("change", changed);
setInterval(() => document.hidden || conversation.check(), CHECK_MS);
