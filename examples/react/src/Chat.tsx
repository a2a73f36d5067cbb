import {
  CopilotChat,
  type Message,
  useAgent,
  useConfigureSuggestions,
  useCopilotKit,
  useDefaultRenderTool,
} from "@copilotkit/react-core/v2";
import { useActivity } from "./activity";
import { useApprovals } from "./approval";
import { Call } from "./Card";
import { DrillIn } from "./DrillIn";
import { useFailure } from "./failure";
import { ASK_USER, useQuestions } from "./question";

const PROMPTS = ["Build me a sales dashboard", "Email the report to the team", "Add a regional breakdown"];
const suggestions = PROMPTS.map((prompt) => ({ title: prompt, message: prompt }));
const messageView = { transformMessages: forTheChat };

/** What a sub-agent says belongs in its card. Only its questions are lifted into the chat. */
function forTheChat(messages: Message[]): Message[] {
  return messages.flatMap((message) => {
    if (!message.subagentRunId) return [message];
    if (message.role !== "assistant") return [];
    const toolCalls = message.toolCalls?.filter((call) => call.function.name === ASK_USER);
    return toolCalls?.length ? [{ ...message, content: "", toolCalls }] : [];
  });
}

export function Chat({ threadId }: { threadId: string }) {
  const { agent } = useAgent();
  const { executingToolCallIds } = useCopilotKit();
  const { subagents, openId } = useActivity();
  const failure = useFailure();
  // CopilotKit sends no new message while an approval or a question is open.
  const mustDecide = agent.pendingInterrupts.length > 0 || executingToolCallIds.size > 0;

  useApprovals();
  useQuestions();
  useConfigureSuggestions({ suggestions, available: "always" });
  useDefaultRenderTool({
    render: ({ toolCallId, name, parameters }) => (
      <Call id={toolCallId} name={name} args={JSON.stringify(parameters)} />
    ),
  });

  return (
    <section className="chat" aria-label="Chat">
      {failure && (
        <p className="error" role="alert">
          {failure}
        </p>
      )}
      {openId && <DrillIn subagent={subagents[openId]} />}
      {/* Hidden, not unmounted: it holds the connection. */}
      <div className="transcript" hidden={!!openId}>
        <CopilotChat
          threadId={threadId}
          messageView={messageView}
          input={{ textArea: { disabled: mustDecide } }}
          suggestionView={{ hidden: mustDecide }}
        />
      </div>
    </section>
  );
}
