import { useAgent, useCopilotKit } from "@copilotkit/react-core/v2";
import { useEffect, useState } from "react";

/** Why the latest run failed, or the server cannot be reached. */
export function useFailure() {
  const { copilotkit } = useCopilotKit();
  const { agent } = useAgent({ updates: [] });
  const [failure, setFailure] = useState<string>();

  useEffect(
    () => copilotkit.subscribe({ onError: ({ error }) => setFailure(error.message) }).unsubscribe,
    [copilotkit],
  );
  useEffect(
    () =>
      agent.subscribe({
        onRunStartedEvent: () => setFailure(undefined),
        // A failed resume, and any failure in a replay, comes as this event in place of RUN_ERROR.
        onCustomEvent: ({ event }) => {
          if (event.name === "kaboo.run_error") setFailure(event.value.message);
        },
      }).unsubscribe,
    [agent],
  );
  return failure;
}
