import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { project, ROOT } from "../support/project.ts";

const source = (name) => readFileSync(join(ROOT, "chapters", name), "utf8");

/** A project with the chapter in it, after each `[text, replacement]`. */
function edited(...edits) {
  let text = source("ch39_callbacks.ts");
  for (const [from, to] of edits) {
    expect(text).toContain(from);
    text = text.replaceAll(from, to);
  }
  const shared = { "chapters/_orders.ts": source("_orders.ts"), "chapters/_shop.ts": source("_shop.ts") };
  return project({ ...shared, "chapters/ch39_callbacks.ts": text }).link("@langchain");
}

const failures = ({ checks }) => checks.filter(({ status }) => status === "failed").map(({ label }) => label);

test("every scenario passes under mock, and under every fault that it does not waive", {
  timeout: 180_000,
}, async () => {
  const { results, exitCode } = await edited().run(["--faults"]);
  expect(results.filter(({ fault }) => !fault).map(({ status }) => status)).toEqual(Array(7).fill("passed"));
  expect(exitCode).toBe(0);
});

test("each scenario fails when its mechanism is broken", async () => {
  const { results } = await edited(
    ["[tracer(events, ...hooks)]", "[]"],
    ["{ callbacks: [recorder] }", "{}"],
    ["{ [hook]: fail }, raiseError)", "{ [hook]: fail }, !raiseError)"],
    ["messages[0] = new HumanMessage(PLANTED)", "messages[0].content = PLANTED"],
    ["for (const message of messages) message.content = PLANTED", "messages[0] = new HumanMessage(PLANTED)"],
  ).run();
  expect(results.map(failures)).toEqual([
    [
      "the tracer sees the graph",
      "the tracer sees the tool",
      "the tracer sees as many model calls as went on the wire",
    ],
    ["the handler fires for the node's model call"],
    ["the call does not throw", "the caller gets the reply that came over the wire"],
    ["the caller gets the handler's error in its place"],
    ['the request on the wire holds only "the real, unmutated question"'],
    ["by default, the caller gets the tool's error", "with raiseError, the caller gets the handler's error"],
    ['the request on the wire holds only "a question that the handler planted"', "the caller's own message is changed"],
  ]);
});

test("the claim that other handlers still fire fails when they do not", async () => {
  const { results } = await edited(
    [', tracer(events, "handleLLMEnd")]', "]"],
    [', tracer(events, "handleToolError")]', "]"],
  ).run();
  expect(results.flatMap(failures)).toEqual([
    "the next handler still fires",
    "the next handler still fires",
    "the next handler fires both times",
  ]);
});
