// All that a thread's events add up to: the chat, the cards, the shared state and what waits for an answer.

import { Activity } from "./activity.js";
import { applyPatch } from "./json-patch.js";
import { Run } from "./run.js";
import { ToolCall, timeOf } from "./tool-call.js";

export class Thread {
  activity = new Activity();
  /** The entry agent's chat. Each item has a `kind`: user, text, reasoning, call, card, output or notice. */
  items = [];
  runs = [];
  state = {};
  /** What the last run paused for: `{interrupt}` or `{call}`, each with its `group`. */
  pauses = [];
  /** The ids of calls whose arguments are still streaming. */
  writing = new Set();
  running = false;
  #byId = new Map();
  #entryCalls = new Map();
  #log = [];

  feed(event) {
    this.#log.push({ event });
    if (event.type === "RUN_STARTED") this.runs.push(new Run(event));
    this.runs.at(-1)?.feed(event);
    this.activity.feed(event);
    this.#handlers[event.type]?.(event);
    if (!event.subagentRunId) this.#chatHandlers[event.type]?.(event);
  }

  addMessage(message) {
    if (this.#byId.has(message.id)) return;
    this.#log.push({ message });
    this.#add(message.id, { kind: "user", message });
  }

  /** The thread as it was before this user message. */
  before(messageId) {
    const thread = new Thread();
    const starts = ({ event, message }) => (message ? [message] : (event.input?.messages ?? []));
    for (const entry of this.#log) {
      if (starts(entry).some((message) => message.id === messageId)) break;
      if (entry.event) thread.feed(entry.event);
      else thread.addMessage(entry.message);
    }
    return thread;
  }

  get lastMessage() {
    return this.items.findLast((item) => item.kind === "user")?.message;
  }

  call = (id) => this.#entryCalls.get(id) ?? this.activity.call(id);

  /** Calls with no result yet, of the entry agent and of the cards in this state. */
  openCalls(status) {
    const groups = [...this.activity.groups.values()].filter((group) => group.status === status);
    const calls = [this.#entryCalls, ...groups.map((group) => group.calls)].flatMap((calls) => [...calls.values()]);
    return calls.filter((call) => call.status === "running");
  }

  #add(id, item) {
    this.#byId.set(id, item);
    this.items.push(item);
    return item;
  }

  #extend(kind, { messageId, delta }) {
    const item = this.#byId.get(messageId) ?? this.#add(messageId, { kind, text: "" });
    item.text += delta;
  }

  #pausesOf({ interrupts = [], pendingToolCallIds = [] }) {
    // An interrupt outcome has no list of waiting calls, though a question can wait beside an approval.
    const asked = (call) => call.name === "ask_user" && !interrupts.some(({ toolCallId }) => toolCallId === call.id);
    const calls = interrupts.length ? this.openCalls("interrupted").filter(asked) : pendingToolCallIds.map(this.call);
    return [
      ...interrupts.map((interrupt) => ({ interrupt, group: this.activity.groups.get(interrupt.subagentRunId) })),
      ...calls.filter(Boolean).map((call) => ({ call, group: call.group })),
    ];
  }

  #end(event) {
    const run = this.runs.at(-1);
    const error = this.activity.errorByRun.get(run?.id);
    this.running = false;
    this.writing.clear();
    this.pauses = this.#pausesOf(event.outcome ?? {});
    if (!this.pauses.length) for (const call of this.#entryCalls.values()) call.cancel(timeOf(event));
    if (event.result != null) this.items.push({ kind: "output", value: event.result });
    if (error) this.items.push({ kind: "notice", error });
    else if (event.outcome?.type === "cancelled") this.items.push({ kind: "notice" });
  }

  #handlers = {
    RUN_STARTED: (event) => {
      this.running = true;
      this.pauses = [];
      for (const message of event.input?.messages ?? []) if (message.role === "user") this.addMessage(message);
      this.runs.at(-1).message = this.lastMessage;
    },
    RUN_FINISHED: (event) => this.#end(event),
    RUN_ERROR: (event) => this.#end(event),
    STATE_SNAPSHOT: ({ snapshot }) => (this.state = snapshot),
    STATE_DELTA: ({ delta }) => {
      try {
        this.state = applyPatch(this.state, delta);
      } catch (error) {
        this.items.push({ kind: "notice", error: { message: `A change of state does not apply: ${error.message}` } });
      }
    },
    SUBAGENT_STARTED: ({ subagentRunId: id }) => {
      const group = this.activity.groups.get(id);
      const placed = this.activity.cardAt(group.toolCallId) === group && this.call(group.toolCallId);
      if (group.parentGroup === null && !placed && !this.#byId.has(id)) this.#add(id, group);
    },
    TOOL_CALL_START: ({ toolCallId }) => this.writing.add(toolCallId),
    TOOL_CALL_END: ({ toolCallId }) => this.writing.delete(toolCallId),
  };

  #chatHandlers = {
    TEXT_MESSAGE_CONTENT: (event) => this.#extend("text", event),
    REASONING_MESSAGE_CONTENT: (event) => this.#extend("reasoning", event),
    TOOL_CALL_START: (event) => {
      if (this.#entryCalls.has(event.toolCallId)) return this.#entryCalls.get(event.toolCallId).restart();
      this.#entryCalls.set(event.toolCallId, new ToolCall(event));
      this.items.push(this.call(event.toolCallId));
    },
    TOOL_CALL_ARGS: ({ toolCallId, delta }) => this.#entryCalls.get(toolCallId)?.append(delta),
    TOOL_CALL_RESULT: (event) => this.#entryCalls.get(event.toolCallId)?.finish(event),
  };
}
