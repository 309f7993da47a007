import { z } from "agentlab";
import { expect, test } from "vitest";
import { asks, fakeProvider, says, toolCall } from "../support/fake-provider.ts";
import { ask, runInMemory } from "../support/in-process.ts";

/** Runs a loop with an `output` schema against these replies. */
async function loopWith(replies, options = {}) {
  const provider = await fakeProvider(replies);
  const schema = z.object({ n: z.number(), unit: z.string().default("kg") });
  async function run(lab) {
    const { output, ended, turns } = await ask(lab, { output: schema, ...options });
    return JSON.stringify({ output, ended, turns });
  }
  const { results } = await runInMemory({ name: "s", run }, provider.flags);
  const [result] = results;
  const lastSent = provider.requests.map(({ body }) => body.messages.at(-1).content);
  return { ...result, loop: result.status === "errored" ? undefined : JSON.parse(result.answer), lastSent };
}

test("the model is told the shape, may use tools, and its answer comes back parsed", async () => {
  const { loop, lastSent } = await loopWith([asks(toolCall("double", { n: 4 })), says('{"n": 8}')]);
  expect(loop).toEqual({ output: { n: 8, unit: "kg" }, ended: "no_tool_calls", turns: 2 });
  expect(lastSent[0]).toMatch(/^Double 4\.\n\n.*"required":\["n"\]/);
});

test.each([
  ['Here it is:\n```json\n{"n": 8}\n```', "kg"],
  ['{"n": 8, "unit": "```1```"}', "```1```"],
])("the JSON is found in %j", async (text, unit) => {
  expect((await loopWith([says(text)])).loop.output).toEqual({ n: 8, unit });
});

test("an answer that does not fit goes back to the model, with the reason", async () => {
  const { loop, lastSent } = await loopWith([says("Eight."), says('{"n": "8"}'), says('{"n": 8}')]);
  expect(loop).toMatchObject({ output: { n: 8 }, turns: 3 });
  expect(lastSent.slice(1)).toEqual([
    expect.stringContaining("not valid JSON"),
    expect.stringContaining("schema: n: "),
  ]);
});

test.each([
  ["max_turns", says("Eight."), 2],
  ["length", says('{"n": 8}', { finish: "length" }), 1],
])("a loop that ends with %s has no output, and fails", async (ended, answer, turns) => {
  const { loop, status } = await loopWith([answer], { maxTurns: 2 });
  expect(loop).toEqual({ ended, turns });
  expect(status).toBe("failed");
});

test("an output that is not a zod schema is refused before any call", async () => {
  const { message, lastSent } = await loopWith([says("{}")], { output: { type: "object" } });
  expect(message).toContain("must be a zod 4 schema");
  expect(lastSent).toEqual([]);
});
