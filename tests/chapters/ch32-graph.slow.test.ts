import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { project, ROOT } from "../support/project.ts";

const source = (name) => readFileSync(join(ROOT, "chapters", name), "utf8");

/** A project with the chapter in it, after each `[text, replacement]`. */
function edited(...edits) {
  let text = source("ch32_graph.ts");
  for (const [from, to] of edits) {
    expect(text).toContain(from);
    text = text.replaceAll(from, to);
  }
  const shared = { "chapters/_orders.ts": source("_orders.ts"), "chapters/_shop.ts": source("_shop.ts") };
  return project({ ...shared, "chapters/ch32_graph.ts": text }).link("@langchain");
}

const failures = ({ checks }) => checks.filter(({ status }) => status === "failed").map(({ label }) => label);

test("every scenario passes under mock, and under every fault that it does not waive", {
  timeout: 180_000,
}, async () => {
  const { results, exitCode } = await edited().run(["--faults"]);
  expect(results.filter(({ fault }) => !fault).map(({ status }) => status)).toEqual(Array(5).fill("passed"));
  expect(exitCode).toBe(0);
});

test("each scenario fails when its mechanism is broken", async () => {
  const { results } = await edited(
    ['.addEdge("model", END)', '.addNode("more", () => ({ messages: ["more"] })).addEdge("model", "more")'],
    ['.addEdge("model", "tools")', '.addConditionalEdges("model", () => END, ["tools", END])'],
    ['.addEdge("tools", "model")', '.addEdge("tools", END)'],
    ["() => update)", "() => (z.object({ messages: z.array(z.unknown()) }).parse(update), update))"],
  ).run();
  expect(results.map(failures)).toEqual([
    expect.arrayContaining(["only the model node runs", "the reply is appended to the state"]),
    expect.arrayContaining(["the tool node follows the model node, and the run ends"]),
    expect.arrayContaining(["the run goes back to the model after the tools, and ends there"]),
    expect.arrayContaining(["both end with the same roles in the same order"]),
    ["a malformed update raises nothing", "its string becomes a message from the user"],
  ]);
});
