// One thread's traffic with the server: send, answer, stop, and rejoin after a break.

import { Refusal, describe, eventsOf, newId, request } from "./api.js";
import { Thread } from "./thread.js";

const ASK_USER = {
  name: "ask_user",
  description: "Ask the user one or more questions and wait for the answers. Give options when there are few choices.",
  parameters: {
    type: "object",
    required: ["questions"],
    properties: {
      questions: {
        type: "array",
        minItems: 1,
        items: {
          type: "object",
          required: ["question"],
          properties: {
            question: { type: "string" },
            options: { type: "array", items: { type: "string" } },
            multiple: { type: "boolean", description: "Whether several options may be chosen" },
          },
        },
      },
    },
  },
};

const MOVED_ON = "Skipped: the user wrote a new message instead. End your turn now.";
const RETRY_MS = [300, 1000, 2000, 3000];

const toolMessage = (call, content) => ({ id: newId(), role: "tool", toolCallId: call.id, content });

export class Conversation {
  thread = new Thread();
  /** Why the thread cannot be joined for now. */
  outage = "";
  loading = false;
  /** Why the server refused the last request. */
  problem = "";
  #sending = false;
  #queue = Promise.resolve();
  #closed = new AbortController();

  /** `changed` is called whenever there is something new to draw, and `settled` after each stream. */
  constructor(agentId, threadId, { changed, settled }) {
    Object.assign(this, { agentId, threadId, changed, settled });
  }

  get running() {
    return !this.outage && (this.#sending || this.thread.running);
  }

  /** Replay the thread, then follow its run if one is live. */
  join() {
    this.loading = true;
    return this.#inTurn(() => this.#rejoin());
  }

  /** Stop listening. A run goes on without us. */
  close() {
    this.#closed.abort();
  }

  /** `unsent` is called if the server did not take the message. */
  send(content, unsent) {
    const message = { id: newId(), role: "user", content };
    return this.#act(async () => {
      // As in kaboo-react, a message during a pause first ends that pause in a run of its own.
      if (this.thread.pauses.length && !(await this.#run(this.#answers(MOVED_ON), unsent))) return;
      this.thread.addMessage(message);
      await this.#run({ messages: [message] }, () => {
        this.thread = this.thread.before(message.id);
        unsent();
      });
    });
  }

  regenerate() {
    const message = this.thread.lastMessage;
    return this.#act(() => {
      this.thread = this.thread.before(message.id);
      this.thread.addMessage(message);
      return this.#run({ messages: [message] });
    });
  }

  /** Answer one pause: a `resume` entry's fields for an interrupt, the result for a call. The last answer resumes. */
  answer(pause, answer) {
    pause.answer = answer;
    if (this.thread.pauses.every((each) => each.answer)) this.#act(() => this.#run(this.#answers()));
    this.changed();
  }

  async stop() {
    try {
      await request("POST", this.#path(`stop/${encodeURIComponent(this.threadId)}`), {});
    } catch (error) {
      this.problem = `Could not stop the run. ${describe(error)}`;
      this.changed();
    }
  }

  /** Notice a server that went away while no stream was open. */
  async check() {
    if (this.running || this.outage || this.loading) return;
    await request("GET", "ping").catch((error) => error instanceof Refusal || this.join());
  }

  #answers(skipped) {
    const { pauses } = this.thread;
    const resume = pauses
      .filter((pause) => pause.interrupt)
      .map(({ interrupt, answer }) => ({ interruptId: interrupt.id, ...(answer ?? { status: "cancelled" }) }));
    const messages = pauses
      .filter((pause) => pause.call)
      .map(({ call, answer }) => toolMessage(call, answer ?? skipped));
    return resume.length ? { messages, resume } : { messages };
  }

  #path = (action) => `agent/${encodeURIComponent(this.agentId)}/${action}`;

  #open(action, input) {
    const body = { threadId: this.threadId, runId: newId(), protocolVersion: "1.0", tools: [ASK_USER], ...input };
    return request("POST", this.#path(action), body, this.#closed.signal);
  }

  /** One stream at a time: a run's response closes a moment after its last event. */
  #inTurn(work) {
    return (this.#queue = this.#queue.then(work).finally(this.changed));
  }

  #act(work) {
    this.problem = "";
    this.#sending = true;
    this.changed();
    return this.#inTurn(work);
  }

  /** Returns whether the run was taken and read to its end. */
  async #run(input, refused) {
    let taken = false;
    this.#sending = true;
    try {
      for await (const events of eventsOf(await this.#open("run", input))) {
        for (const event of events) {
          // A refusal is a RUN_ERROR with nothing before it but RUN_STARTED. The server keeps none of it.
          if (event.type === "RUN_ERROR" && !taken) throw new Refusal(event.message);
          this.thread.feed(event);
          if (event.type !== "RUN_STARTED" && !taken) this.settled(this);
          taken ||= event.type !== "RUN_STARTED";
        }
        this.#sending = !taken;
        this.changed();
      }
      if (taken && !this.thread.running) {
        this.settled(this);
        return true;
      }
    } catch (error) {
      if (error instanceof Refusal) this.problem = error.message;
    }
    this.#sending = false;
    if (this.#closed.signal.aborted) return false;
    if (!taken) refused?.();
    await this.#rejoin();
    return false;
  }

  async #rejoin() {
    for (let attempt = 0; !this.#closed.signal.aborted; attempt++) {
      try {
        await this.#replay();
        if (!this.thread.running) break;
      } catch (error) {
        if (error instanceof Refusal && !error.temporary) {
          Object.assign(this, { problem: error.message, outage: "" });
          this.thread.running = false;
          break;
        }
        this.outage = describe(error);
      }
      this.changed();
      await new Promise((resolve) => setTimeout(resolve, RETRY_MS[attempt] ?? RETRY_MS.at(-1)));
    }
    this.loading = false;
    this.settled(this);
  }

  async #replay() {
    const thread = new Thread();
    // The old picture stays up until there is a new one.
    const adopt = () => Object.assign(this, { thread, outage: "", loading: false }).changed();
    for await (const events of eventsOf(await this.#open("connect", { messages: [] }))) {
      for (const event of events) thread.feed(event);
      if (events.length) adopt();
    }
    adopt();
  }
}
