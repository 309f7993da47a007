import { check, reply } from "agentlab";
import { expect, test } from "vitest";
import { ask, runHere } from "../support/in-process.ts";

test("the built-in loop gets the reply that a reset connection lost, and passes every fault", async () => {
  const scenario = {
    name: "s",
    mock: [reply.call("double", { n: 4 }), reply.text("8")],
    run: ask,
    checks: [check.calledTool("double", { n: 4 }), check.answer("8")],
  };
  const { results } = await runHere(scenario, { faults: true });
  expect(results.filter(({ fault }) => fault === "connection_reset")).toHaveLength(2);
  expect(results.filter(({ status }) => status !== "passed")).toEqual([]);
});
