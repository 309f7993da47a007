import { check, reply } from "agentlab";
import { expect, test } from "vitest";
import { scenarios } from "../scenario/own-agent.ts";
import { ask, runInMemory } from "../support/in-process.ts";

test("a failure after a scripted call to an undeclared tool points to reply.when, and a pass says nothing", async () => {
  const list = scenarios(
    { failed: { checks: [check.calledTool("search")] }, passed: { checks: [check.answer("Done.")] } },
    { mock: [reply.call("search", {}), reply.text("Done.")], run: ask },
  );
  const { named } = await runInMemory(list);
  expect(named.failed.message).toMatch(
    /called search, which that request did not declare \(it had double, ping\).*reply\.when/,
  );
  expect(named.passed).toMatchObject({ status: "passed", message: null });
});
