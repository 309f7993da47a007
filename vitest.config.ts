import { join } from "node:path";
import { defineConfig } from "vitest/config";

const source = (path: string): string => join(import.meta.dirname, "src", path);

export default defineConfig({
  // A scenario that runs in process must share its modules with the core that runs it.
  resolve: {
    alias: [
      { find: /^agentlab$/, replacement: source("index.ts") },
      { find: /^agentlab\/(mcp|langchain)$/, replacement: source("integrations/$1/index.ts") },
    ],
  },
  test: { include: ["tests/**/*.test.ts"], testTimeout: 120_000, hookTimeout: 120_000 },
});
