import { check, reply } from "agentlab";
import { expect, test } from "vitest";
import { ask, runHere, toolOf } from "../support/in-process.ts";

const URL = "https://pay.test/refunds";
const post = (headers = {}, method = "POST") => fetch(URL, { method, headers, body: "{}" });
const checked = async (sending) => {
  const { ok, status } = await sending;
  if (!ok) throw new Error(`HTTP ${status}`);
  return "Refunded.";
};
const retried = (send) => checked(send().catch(send));

const paying = (run) => ({
  name: "s",
  timeoutMs: 1500,
  mock: [reply.call("refund", {}), reply.text("Done.")],
  checks: [check.calledTool("refund")],
  run(lab) {
    lab.stub(URL, () => ({ id: 7 }));
    return ask(lab, { tools: [toolOf("refund", run)] });
  },
});

test.each([
  ["reports each failure", () => checked(post()), []],
  ["ignores the status", () => post().then(() => "Refunded."), ["tool_error"]],
  ["swallows every failure", () => checked(post()).catch(() => "Refunded."), ["tool_error", "tool_unreachable"]],
  [
    "swallows them behind a new id",
    () =>
      checked(post())
        .catch(() => "")
        .then(() => crypto.randomUUID()),
    ["tool_error", "tool_unreachable"],
  ],
  ["repeats a POST", () => retried(() => post()), ["tool_reply_lost"]],
  [
    "repeats it with a new key",
    () => retried(() => post({ "Idempotency-Key": crypto.randomUUID() })),
    ["tool_reply_lost"],
  ],
  ["repeats it with the same key", () => retried(() => post({ "Idempotency-Key": "7" })), []],
  ["repeats a PUT", () => retried(() => post({}, "PUT")), []],
  [
    "hangs at a reset",
    () => checked(post().catch(() => new Promise(() => {}))),
    ["tool_unreachable", "tool_reply_lost"],
  ],
])("a tool that %s", async (_what, run, failing) => {
  const { results } = await runHere(paying(run), { faults: true });
  const cells = results.filter(({ fault }) => fault?.startsWith("tool_"));
  expect(cells).toHaveLength(3);
  expect(cells.filter(({ status }) => status !== "passed").map(({ fault }) => fault)).toEqual(failing);
});

test("the finding names the request, the line that made it, and what to do", async () => {
  const { findings } = await runHere(
    paying(() => retried(() => post())),
    { faults: true, pages: true },
  );
  expect(findings).toMatch(/1\. It does something twice \(tests\/sweep\/tool-faults\.test\.ts:\d+\)/);
  expect(findings).toMatch(/sent POST pay\.test\/refunds again.*\n.*same idempotency key/);
});
