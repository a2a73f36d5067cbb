// Fold AG-UI events into the tree of cards, as kaboo-react and kaboo_agui.activity do.

import { isObject } from "./format.js";
import { ToolCall, meta, timeOf } from "./tool-call.js";

function usageOf(entries, cost) {
  const sum = (key) => entries.reduce((total, entry) => total + (Number.isFinite(entry[key]) ? entry[key] : 0), 0);
  return {
    inputTokens: sum("inputTokens"),
    outputTokens: sum("outputTokens"),
    totalTokens: sum("totalTokens"),
    cacheReadInputTokens: sum("cachedInputTokens") || undefined,
    cacheWriteInputTokens: sum("cacheWriteInputTokens") || undefined,
    cost: typeof cost === "number" ? cost : undefined,
  };
}

class Group {
  kind = "card";
  runIds = [];
  timeline = [];
  calls = new Map();
  texts = new Map();
  children = [];

  constructor(event, runId) {
    this.id = event.subagentRunId;
    this.title = meta(event, "title") ?? event.name;
    this.agentName = event.name;
    this.parentGroup = event.parentSubagentRunId ?? null;
    this.toolCallId = event.parentToolCallId ?? null;
    this.task = meta(event, "task") ?? null;
    this.traceId = meta(event, "traceId");
    this.runId = runId;
  }

  addText(messageId) {
    const entry = { kind: "text", text: "" };
    this.texts.set(messageId, entry);
    this.timeline.push(entry);
    return entry;
  }

  toJSON() {
    const { kind, id, calls, texts, children, timeline, ...fields } = this;
    const entry = (item) =>
      item.kind === "text" ? { type: "text", text: item.text } : { type: "tool", toolUseId: item.id };
    return { ...fields, tools: [...calls.values()], timeline: timeline.map(entry) };
  }
}

export class Activity {
  groups = new Map();
  usageByRun = new Map();
  traceByRun = new Map();
  toolOutcomes = new Map();
  errorByRun = new Map();
  #runId = null;
  #cardsByCall = new Map();
  #messageOwners = new Map();
  #callOwners = new Map();

  feed(event) {
    this.#handlers[event.type]?.(event, this.groups.get(event.subagentRunId));
  }

  /** Stop whatever is still active. */
  settle(time) {
    for (const group of this.working()) {
      group.status = "stopped";
      for (const call of group.calls.values()) call.cancel(time);
    }
  }

  working = () => [...this.groups.values()].filter((group) => group.status === "active");

  /** The card that is drawn in place of a delegating call. */
  cardAt = (callId) => this.#cardsByCall.get(callId);

  call = (callId) => this.groups.get(this.#callOwners.get(callId))?.calls.get(callId);

  toJSON() {
    const filled = ["usageByRun", "traceByRun", "toolOutcomes", "errorByRun"].filter((key) => this[key].size);
    return Object.fromEntries(["groups", ...filled].map((key) => [key, Object.fromEntries(this[key])]));
  }

  #noteError({ message, code }) {
    if (this.#runId === null) return;
    const blank = typeof message !== "string" || !message.trim();
    this.errorByRun.set(this.#runId, { message: blank ? "The run failed." : message, code: code || undefined });
  }

  #addGroup(event) {
    const group = new Group(event, this.#runId);
    this.groups.set(group.id, group);
    this.groups.get(group.parentGroup)?.children.push(group);
    if (group.toolCallId !== null && !this.cardAt(group.toolCallId)) this.#cardsByCall.set(group.toolCallId, group);
    return group;
  }

  #callOwner = (event) => event.subagentRunId ?? this.#callOwners.get(event.toolCallId);

  #handlers = {
    RUN_STARTED: (event) => (this.#runId = event.runId),
    RUN_FINISHED: (event) => {
      if (event.usage?.length) this.usageByRun.set(event.runId, usageOf(event.usage));
      if (meta(event, "traceId")) this.traceByRun.set(event.runId, meta(event, "traceId"));
      if (event.outcome?.type !== "interrupt") this.settle(timeOf(event));
    },
    RUN_ERROR: (event) => {
      this.#noteError(event);
      this.settle(timeOf(event));
    },
    CUSTOM: ({ name, value }) => {
      if (name === "kaboo.run_error" && isObject(value)) this.#noteError(value);
    },
    SUBAGENT_STARTED: (event, group = this.#addGroup(event)) => {
      group.status = "active";
      if (this.#runId !== null && !group.runIds.includes(this.#runId)) group.runIds.push(this.#runId);
    },
    SUBAGENT_FINISHED: (event, group) => {
      if (!group) return;
      group.status = event.outcome?.type === "suspended" ? "interrupted" : "completed";
      if (isObject(event.result)) group.structuredOutput = event.result;
      group.outputSchemaName = meta(event, "outputSchema") ?? group.outputSchemaName;
      if (isObject(event.metadata?.usage)) group.usage = usageOf([event.metadata.usage], event.metadata.cost);
    },
    SUBAGENT_ERROR: (event, group) => {
      if (!group) return;
      group.status = event.code === "CANCELLED" ? "stopped" : "error";
      if (group.status === "error") group.error = event.message || group.error;
    },
    TEXT_MESSAGE_START: (event, group) => {
      if (event.subagentRunId) this.#messageOwners.set(event.messageId, event.subagentRunId);
      group?.addText(event.messageId);
    },
    TEXT_MESSAGE_CONTENT: ({ subagentRunId, messageId, delta }) => {
      const group = this.groups.get(subagentRunId ?? this.#messageOwners.get(messageId));
      if (group) (group.texts.get(messageId) ?? group.addText(messageId)).text += delta;
    },
    TOOL_CALL_START: (event, group) => {
      if (event.subagentRunId) this.#callOwners.set(event.toolCallId, event.subagentRunId);
      if (!group) return;
      if (group.calls.has(event.toolCallId)) return group.calls.get(event.toolCallId).restart();
      const call = new ToolCall(event, group);
      group.calls.set(call.id, call);
      group.timeline.push(call);
    },
    TOOL_CALL_ARGS: (event) =>
      this.groups.get(this.#callOwner(event))?.calls.get(event.toolCallId)?.append(event.delta),
    TOOL_CALL_RESULT: (event) => {
      const [owner, status] = [this.#callOwner(event), meta(event, "status")];
      if (owner) this.groups.get(owner)?.calls.get(event.toolCallId)?.finish(event);
      else if (status === "success" || status === "error") {
        this.toolOutcomes.set(event.toolCallId, { status, error: meta(event, "error"), fix: meta(event, "fix") });
      }
    },
  };
}
