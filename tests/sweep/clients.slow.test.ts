import { expect, test } from "vitest";
import { anyDialectProvider } from "../support/any-dialect.ts";
import { AGENT_COUNT, runAgents } from "../support/doubling-agents.ts";

test("every client comes through the variations and hiccups that its library handles", async () => {
  const { results, exitCode } = await runAgents((await anyDialectProvider()).env, { faults: true });
  const trials = results.filter(({ fault }) => fault);
  expect(exitCode).toBe(1);
  expect(trials.filter(({ status }) => status !== "passed" && status !== "failed")).toEqual([]);
  const handled = trials.filter(({ fault }) =>
    /rate_limit|bad_gateway|connection_reset|keep_alive|split_reads|blank_lines/.test(fault),
  );
  expect(new Set(handled.map(({ scenario }) => scenario)).size).toBe(AGENT_COUNT);
  expect(handled.filter(({ status }) => status === "failed")).toEqual([]);
  for (const { status, message } of trials)
    if (status === "failed") expect(message).toMatch(/The agent .* It should /s);
});
