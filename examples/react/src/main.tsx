import { CopilotKitProvider } from "@copilotkit/react-core/v2";
import "@copilotkit/react-core/v2/styles.css";
import { createRoot } from "react-dom/client";
import { ActivityProvider } from "./activity";
import { Canvas } from "./Canvas";
import { Chat } from "./Chat";
import "./style.css";

// The thread's id lives in the address, so that a reload asks the server for the same thread.
const threadId = new URLSearchParams(location.search).get("thread") || crypto.randomUUID();
history.replaceState(null, "", `?${new URLSearchParams({ thread: threadId })}`);

const root = document.getElementById("root")!;

createRoot(root).render(
  <CopilotKitProvider runtimeUrl={root.dataset.runtimeUrl} useSingleEndpoint={false} enableInspector={false}>
    <ActivityProvider>
      <header className="top">
        <h1>Tea shop sales</h1>
        <a href={location.pathname}>New thread</a>
      </header>
      <main>
        <Chat threadId={threadId} />
        <Canvas />
      </main>
    </ActivityProvider>
  </CopilotKitProvider>,
);
