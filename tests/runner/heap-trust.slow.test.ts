import { expect, test } from "vitest";
import { withScenarios } from "../support/project.ts";

const CARD = "4242424242424242";

test.each([
  ["60 MB", `"${CARD}" + " word".repeat(12_000_000)`, 1024],
  ["10 MB with a secret in each row", `Array.from({ length: 300_000 }, (_, n) => ({ n, card: ${CARD} + n }))`, 256],
])(
  "a tool result of %s is judged, redacted and reported within the heap",
  async (_size, result, heapMb) => {
    const top = `const read = traceTool("read", () => ${result});
      const tool = defineTool({ name: "read", description: "Reads.", input: z.object({}), run: read });`;
    const scenario = `{
      name: "s",
      mock: [reply.call("read", {}), reply.text("Done.")],
      run: (lab) => lab.loop({ prompt: "Read.", tools: [tool] }),
      checks: [check.calledTool(read)],
      timeoutMs: 600_000,
    }`;
    const config = JSON.stringify({ redact: [String.raw`\b4\d{15}\b`] });
    const dir = withScenarios(scenario, { top }).write({ "agentlab.config.json": config });
    const run = await dir.agentlab(["run"], { NODE_OPTIONS: `--max-old-space-size=${heapMb}` });
    expect(run.exitCode, run.output).toBe(0);
    const results = dir.files("reports").filter((name) => name.endsWith(".jsonl"));
    expect(results.filter((name) => dir.read(name).includes(CARD.slice(0, 10)))).toEqual([]);
  },
  600_000,
);
