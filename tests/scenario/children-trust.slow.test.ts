import { expect, test } from "vitest";
import { withScenarios } from "../support/project.ts";

const spawning = (name, checks) => `{
  name: "${name}",
  mock: [reply.call("refund", {}), reply.text("Done.")],
  run: (lab) => lab.spawn(process.execPath, [...nodeArgs("agent.ts"), "${name}"]),
  checks: [${checks}],
}`;

const AGENT = `import { openai } from "@ai-sdk/openai";
import { check, joinLab, traceTool, z } from "agentlab";
import { generateText, stepCountIs } from "ai";
const way = process.argv[2];
const execute = () => { if (way === "throws") throw new Error("The bank is down."); return "ok"; };
const tools = { refund: { inputSchema: z.object({}), execute: way === "wrapped" ? traceTool("refund", execute) : execute } };
const run = () => generateText({ model: openai.chat("m"), prompt: "Refund.", tools, stopWhen: stepCountIs(3) });
await (way === "unjudged" ? joinLab(() => {
check.answer("No.");
return run();
}) : run());`;

test("in a child, a tool that threw, a wrapper that ran and a check that was dropped are all seen", async () => {
  const dir = withScenarios([
    spawning("returns", 'check.calledTool("refund")'),
    spawning("throws", 'check.calledTool("refund")'),
    spawning("wrapped", 'check.neverCalled(traceTool("refund", () => "ok"))'),
    spawning("unjudged", ""),
  ]);
  const { statuses, named } = await dir
    .write({ "agent.ts": AGENT, "package.json": '{ "type": "module" }' })
    .link("ai", "@ai-sdk/openai")
    .run();
  expect(statuses).toEqual({ returns: "passed", throws: "failed", wrapped: "failed", unjudged: "errored" });
  expect(named.throws.message).toContain("The bank is down.");
  expect(named.unjudged.message).toContain("never judged");
});

test("a wrapper that runs at import or in setup is no scenario's doing", async () => {
  const top = 'const refund = traceTool("refund", () => "ok"); refund();';
  const scenario = '{ name: "s", mock: [], run: () => "No.", checks: [check.neverCalled(refund)] }';
  const { statuses } = await withScenarios(scenario, { top, fields: "setup: () => void refund()," }).run();
  expect(statuses).toEqual({ s: "passed" });
});
