// One run as the inspector shows it: its raw events, and when each agent and tool was at work.

import { timeOf } from "./tool-call.js";

export class Run {
  events = [];
  /** `{id, start, end?}` by the id of a card or of a call, in order of appearance. */
  cards = new Map();
  calls = new Map();

  constructor(event) {
    this.id = event.runId;
    this.start = this.latest = timeOf(event);
  }

  feed(event) {
    this.events.push(event);
    this.latest = Math.max(this.latest, event.timestamp ?? 0);
    const { type, subagentRunId, toolCallId } = event;
    if (type === "SUBAGENT_STARTED") this.cards.set(subagentRunId, { id: subagentRunId, start: this.latest });
    if (type === "SUBAGENT_FINISHED" || type === "SUBAGENT_ERROR") this.#close(this.cards, subagentRunId);
    if (type === "TOOL_CALL_START") this.calls.set(toolCallId, { id: toolCallId, start: this.latest });
    if (type === "TOOL_CALL_RESULT") this.#close(this.calls, toolCallId);
    if (type === "RUN_FINISHED" || type === "RUN_ERROR") this.end = this.latest;
  }

  /** A call that was paused ends in a later run than it began in. */
  #close(spans, id) {
    if (!spans.has(id)) spans.set(id, { id, start: this.start });
    spans.get(id).end = this.latest;
  }
}
