import { useAgent } from "@copilotkit/react-core/v2";
import { Fragment } from "react";
import { type Subagent, useActivity } from "./activity";

/** A tool call: the card of the sub-agent that it started, or else one row. */
export function Call({ id, name, args }: { id: string; name: string; args: string }) {
  const { agent } = useAgent();
  const subagent = Object.values(useActivity().subagents).find((each) => each.toolCallId === id);
  if (subagent) return <Card subagent={subagent} />;

  const result = agent.messages.find((message) => message.role === "tool" && message.toolCallId === id);
  return (
    <details className="call">
      <summary>{result ? name : `${name}…`}</summary>
      <pre>{args}</pre>
      {result && <pre>{String(result.content)}</pre>}
    </details>
  );
}

export function Card({ subagent }: { subagent: Subagent }) {
  const { agent } = useAgent();
  const { openId, open } = useActivity();
  const replies = agent.messages
    .filter((each) => each.role === "assistant")
    .filter((each) => each.subagentRunId === subagent.id);

  return (
    <article className="card" aria-label={subagent.title}>
      <header>
        <strong>{subagent.title}</strong>
        <span className="status" data-status={subagent.status}>
          {subagent.status}
        </span>
        {openId !== subagent.id && (
          <button aria-label={`Open ${subagent.title}`} onClick={() => open(subagent.id)}>
            Open
          </button>
        )}
      </header>
      <p className="muted">{subagent.task}</p>
      {replies.map((reply) => (
        <Fragment key={reply.id}>
          {reply.content && <p>{reply.content}</p>}
          {reply.toolCalls?.map((call) => (
            <Call key={call.id} id={call.id} name={call.function.name} args={call.function.arguments} />
          ))}
        </Fragment>
      ))}
      {subagent.error && <p className="error">{subagent.error}</p>}
    </article>
  );
}
