import { defineConfig } from "vitest/config";

// Most tests start the CLI, and it starts processes of its own.
export default defineConfig({ test: { include: ["tests/**/*.test.ts"], testTimeout: 120_000, hookTimeout: 120_000 } });
