// CopilotKit keeps the messages and the state, but not the sub-agents. This follows them, live and in a replay.
import { useAgent } from "@copilotkit/react-core/v2";
import { createContext, type ReactNode, useContext, useEffect, useState } from "react";

export interface Subagent {
  id: string;
  title: string;
  task?: string;
  parentId?: string;
  toolCallId?: string;
  status: "working" | "needs input" | "done" | "stopped" | "failed";
  error?: string;
}

interface Activity {
  subagents: Record<string, Subagent>;
  /** The sub-agent that the person has drilled into. */
  openId?: string;
  open(id?: string): void;
}

const ActivityContext = createContext<Activity>(null!);

export const useActivity = () => useContext(ActivityContext);

export function ActivityProvider({ children }: { children: ReactNode }) {
  const { agent } = useAgent({ updates: [] });
  const [subagents, setSubagents] = useState<Activity["subagents"]>({});
  const [openId, open] = useState<string>();

  useEffect(() => {
    const update = (id: string, change: Partial<Subagent>) =>
      setSubagents((all) => ({ ...all, [id]: { ...all[id], ...change, id } }));

    return agent.subscribe({
      // A resumed run starts the same ids again.
      onSubagentStartedEvent: ({ event }) =>
        update(event.subagentRunId, {
          title: event.metadata?.title ?? event.name,
          task: event.metadata?.task,
          parentId: event.parentSubagentRunId,
          toolCallId: event.parentToolCallId,
          status: "working",
        }),
      onSubagentFinishedEvent: ({ event }) =>
        update(event.subagentRunId, { status: event.outcome?.type === "suspended" ? "needs input" : "done" }),
      onSubagentErrorEvent: ({ event: { subagentRunId, code, message } }) =>
        update(subagentRunId, code === "CANCELLED" ? { status: "stopped" } : { status: "failed", error: message }),
    }).unsubscribe;
  }, [agent]);

  return <ActivityContext value={{ subagents, openId, open }}>{children}</ActivityContext>;
}
