import { defineConfig } from "vite";

export default defineConfig({
  build: {
    // CopilotKit's dependencies carry "use client" lines, which mean nothing in a plain browser app.
    rolldownOptions: { onLog: (level, log, report) => log.code === "MODULE_LEVEL_DIRECTIVE" || report(level, log) },
  },
});
