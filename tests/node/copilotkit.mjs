// Drives a server with the real @copilotkit/core, as a page would. Prints what it saw in each scene, as JSON.
import { format } from "node:util";
import { CopilotKitCore, ɵcreateThreadStore as createThreadStore } from "@copilotkit/core";
import { z } from "zod";

const runtimeUrl = process.argv[2];
const problems = [];
globalThis.window = {}; // Without one, the core never fetches /info.
console.warn = console.error = (...parts) => problems.push(format(...parts).slice(0, 500));

async function until(condition) {
  while (!condition()) await new Promise((resolve) => setTimeout(resolve, 5));
}

async function open(threadId, options = {}) {
  const core = new CopilotKitCore({ runtimeUrl, ...options });
  const errors = [];
  core.subscribe({ onError: ({ code }) => void errors.push(code) });
  await until(() => /^(connected|error)$/.test(core.runtimeConnectionStatus));
  const agent = core.getAgent("default");
  agent.threadId = threadId;
  const events = [];
  agent.subscribe({ onEvent: ({ event }) => void events.push(event) });
  return {
    core,
    agent,
    connect: () => core.connectAgent({ agent }),
    holds: () => until(() => events.some((event) => event.toolCallName === "hold")),
    send(content) {
      agent.addMessage({ id: crypto.randomUUID(), role: "user", content });
      return core.runAgent({ agent });
    },
    view: () => ({
      chat: agent.messages.filter((m) => !m.subagentRunId && m.content).map((m) => `${m.role}: ${m.content}`),
      calls: agent.messages.flatMap((m) => m.toolCalls ?? []).map((c) => c.function.name + c.function.arguments),
      state: agent.state,
      waiting: agent.pendingInterrupts.map((pause) => pause.metadata.tool_name),
      outcome: events.findLast((event) => event.type === "RUN_FINISHED")?.outcome.type,
      errors,
    }),
  };
}

async function reloaded(threadId) {
  const page = await open(threadId);
  await page.connect();
  return page;
}

const scenes = {
  async run() {
    const page = await reloaded("run");
    await page.send("keep");
    await page.send("hello");
    return { live: page.view(), reloaded: (await reloaded("run")).view() };
  },
  async stop() {
    const page = await open("stop");
    const running = page.send("hold");
    await page.holds();
    page.core.stopAgent({ agent: page.agent });
    await running;
    const stopped = page.view();
    await page.send("hello");
    return { stopped, after: page.view() };
  },
  async rejoin() {
    const [first, second, third] = await Promise.all([open("rejoin"), open("rejoin"), open("rejoin")]);
    const running = first.send("hold");
    await first.holds();
    await third.send("hello");
    const following = second.connect();
    await second.holds();
    second.core.stopAgent({ agent: second.agent });
    await Promise.all([running, following]);
    return { first: first.view(), second: second.view(), third: third.view() };
  },
  async resume() {
    await (await open("resume")).send("pay");
    const page = await reloaded("resume");
    const paused = page.view();
    const payload = { status: "approved", scope: "once" };
    const resume = page.agent.pendingInterrupts.map(({ id }) => ({ interruptId: id, status: "resolved", payload }));
    await page.core.runAgent({ agent: page.agent, resume });
    return { paused, live: page.view(), reloaded: (await reloaded("resume")).view() };
  },
  async frontendTool() {
    const handled = [];
    const handler = async (given) => (handled.push(given), "painted");
    const paint = { name: "paint", description: "Paint.", parameters: z.object({ colour: z.string() }), handler };
    const page = await open("frontendTool", { tools: [paint] });
    await page.send("paint");
    await page.send("deep_paint");
    return { handled, live: page.view(), reloaded: (await reloaded("frontendTool")).view() };
  },
  async suggestions() {
    const page = await open("suggestions");
    await page.send("hello");
    page.core.addSuggestionsConfig({ instructions: "Be brief.", available: "always" });
    page.core.reloadSuggestions("default");
    const current = () => page.core.getSuggestions("default");
    await until(() => current().suggestions.length && !current().isLoading);
    return current().suggestions.map(({ title }) => title);
  },
  async threads() {
    const store = createThreadStore({ fetch });
    const names = () => store.getState().threads.map(({ name }) => name);
    store.start();
    store.setContext({ runtimeUrl, agentId: "default", limit: 4 });
    await until(() => names().length === 4);
    store.fetchNextPage();
    await until(() => names().length > 4);
    const listed = store.getState().threads.map(({ id }) => id);
    await store.renameThread("run", "Renamed");
    await store.archiveThread("stop");
    await store.deleteThread("rejoin");
    store.stop();
    return listed;
  },
};

const seen = { problems };
for (const [name, scene] of Object.entries(scenes)) seen[name] = await scene();
process.stdout.write(JSON.stringify(seen), () => process.exit(0));
