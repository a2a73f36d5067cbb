import { type Interrupt, useInterrupt } from "@copilotkit/react-core/v2";
import { useState } from "react";

/** Show a prompt in the chat for each tool call that the server holds back. */
export function useApprovals() {
  useInterrupt({
    render: ({ interrupts, resolve }) => (
      <>
        {interrupts.map((interrupt) => (
          <Approval key={interrupt.id} interrupt={interrupt} decide={(status) => resolve({ status }, interrupt.id)} />
        ))}
      </>
    ),
  });
}

function Approval({ interrupt, decide }: { interrupt: Interrupt; decide(status: "approved" | "cancelled"): void }) {
  // The run resumes only when every prompt has its answer.
  const [decided, setDecided] = useState(false);
  const answer = (status: "approved" | "cancelled") => () => {
    setDecided(true);
    decide(status);
  };

  return (
    <fieldset className="prompt" disabled={decided}>
      <legend>{interrupt.message}</legend>
      <pre>{JSON.stringify(interrupt.metadata?.tool_input, null, 2)}</pre>
      <button onClick={answer("approved")}>Approve</button>
      <button onClick={answer("cancelled")}>Deny</button>
    </fieldset>
  );
}
