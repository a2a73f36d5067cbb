// Runs the real AG-UI client for tests/support/client.py: one JSON request a line in, one JSON reply a line out.
import { createInterface } from "node:readline";
import { format } from "node:util";
import * as pinned from "@ag-ui/client";
import * as newest from "ag-ui-client-newest";

const clients = { pinned, newest };
const agents = new Map();
let problems = [];

// The client only warns about a dropped field or a failed patch. Here that is a failure.
console.warn = console.error = (...parts) => problems.push(format(...parts).slice(0, 2000));
console.log = console.info = console.debug = () => {};
process.on("unhandledRejection", (error) => problems.push(`unhandled rejection: ${error}`));

async function run(agent, parameters = {}) {
  const events = [];
  try {
    await agent.runAgent(parameters, { onEvent: ({ event }) => void events.push(event) });
  } catch (error) {
    problems.push(String(error?.message ?? error).slice(0, 2000));
  }
  return { events, messages: agent.messages, state: agent.state, interrupts: agent.pendingInterrupts ?? [] };
}

// In pieces, as from a socket: the client's size limit applies only to what it has to buffer.
function recorded(events) {
  const bytes = Buffer.from(events.map((event) => `data: ${JSON.stringify(event)}\n\n`).join(""));
  let at = 0;
  const pull = (stream) => (at < bytes.length ? stream.enqueue(bytes.subarray(at, (at += 1 << 18))) : stream.close());
  return new Response(new ReadableStream({ pull }), { headers: { "content-type": "text/event-stream" } });
}

const operations = {
  async verify({ version, events }) {
    await run(new clients[version].HttpAgent({ url: "http://127.0.0.1/", fetch: async () => recorded(events) }));
    return {};
  },
  async run({ version, key, url, threadId, headers, messages, parameters }) {
    if (!agents.has(key)) agents.set(key, new clients[version].HttpAgent({ url, threadId, headers }));
    const agent = agents.get(key);
    agent.url = url;
    agent.addMessages(messages);
    return run(agent, parameters);
  },
};

for await (const line of createInterface({ input: process.stdin })) {
  const request = JSON.parse(line);
  problems = [];
  const reply = await operations[request.operation](request);
  process.stdout.write(`${JSON.stringify({ ...reply, problems })}\n`);
}
