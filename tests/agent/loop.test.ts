import { expect, test } from "vitest";
import { doing, withScenarios } from "../support/project.ts";

const echo =
  "reply.from(({ messages }) => reply.text(messages.filter((m) => m.role === 'tool').map((m) => m.content).join('|')))";

test("every bad call gets an error result that the model can read, and no tool runs for it", async () => {
  const top = `const boom = defineTool({ name: "boom", description: "", input: z.object({}), run() { throw new Error("no power"); } });
    const gated = defineTool({ name: "gated", description: "", input: z.object({}), guard: async () => "Not approved.", run: () => log("ran") });`;
  const calls = `[["triple", {}], ["double", '{"n":'], ["double", { n: "4" }], ["double", "[4]"], ["boom", {}], ["gated", {}]]`;
  const p = withScenarios(
    `{ name: "s", mock: [reply.calls(${calls}), ${echo}], run: (lab) => ask(lab, { tools: [double, boom, gated] }) }`,
    { top },
  );
  const { results } = await p.run();
  expect(results[0].answer.split("|")).toEqual([
    'Error: There is no tool named "triple". The tools are: double, boom, gated.',
    'Error: The arguments are not a valid JSON object: {"n":',
    expect.stringMatching(/^Error: .*schema of double: n: .*expected number/),
    expect.stringContaining("not a valid JSON object"),
    "Error: no power",
    "Error: Not approved.",
  ]);
  expect(p.logged()).toEqual([]);
});

test("tools run in the order asked, or together when told to, and results keep their order", async () => {
  const top = `const wait = defineTool({ name: "wait", description: "", input: z.object({ ms: z.number() }), run: async ({ ms }) => (await sleep(ms), log(ms)) });`;
  const scenario = (parallelTools) =>
    `{ name: "${parallelTools}", mock: [reply.calls([["wait", { ms: 200 }], ["wait", { ms: 1 }]]), ${echo}], run: (lab) => ask(lab, { tools: [wait], parallelTools: ${parallelTools} }) }`;
  const p = withScenarios([scenario(false), scenario(true)], { top });
  expect((await p.run()).results.map((result) => result.answer)).toEqual(["200|1", "200|1"]);
  expect(p.logged()).toEqual(["200", "1", "1", "200"]);
});

test("a loop that is cut off fails unless check.ended allows it, and runs no call from a cut reply", async () => {
  const cut = (name, checks) =>
    `{ name: "${name}", mock: [reply.call("ping", {}, { finish: "length" })], run: (lab) => ask(lab), checks: [${checks}] }`;
  const p = withScenarios([
    cut("unexpected", ""),
    cut("allowed", 'check.ended("length")'),
    cut("allowed_elsewhere", 'check.ended("length").only("live")'),
    `{ name: "one_of_two", mock: [reply.text("a", { finish: "content_filter" }), reply.text("b")],
       run: async (lab) => (await ask(lab), ask(lab)), checks: [check.ended("no_tool_calls")] }`,
  ]);
  expect((await p.run()).statuses).toEqual({
    unexpected: "failed",
    allowed: "passed",
    allowed_elsewhere: "failed",
    one_of_two: "failed",
  });
  expect(p.logged()).toEqual([]);
});

test("a conversation goes on from earlier messages, and its turns keep counting", async () => {
  const p =
    withScenarios(`{ name: "s", mock: [reply.text("one"), reply.from((r) => reply.json(r.messages.map((m) => m.content)))],
    async run(lab) {
      const first = await lab.loop({ system: "old", prompt: "a" });
      return lab.loop({ system: "new", messages: first.messages, prompt: "b" });
    } }`);
  expect(JSON.parse((await p.run()).results[0].answer)).toEqual(["new", "a", "one", "b"]);
  expect((await p.agentlab(["show", "c"])).stdout).toMatch(/turn 1 [\s\S]*turn 2 /);
});

test("a sub-agent, spans and notes nest where they happened", async () => {
  const top = `const expert = defineTool({ name: "expert", description: "", input: z.object({}),
    run: async (_args, { lab }) => (await lab.span("thinking", () => (lab.note("inside", { deep: true }), ask(lab)))).text });`;
  const p = withScenarios(
    `{ name: "s", mock: [reply.call("expert", {}), reply.text("inner"), reply.text("outer")], run: (lab) => ask(lab, { tools: [expert] }) }`,
    { top },
  );
  await p.run();
  const lines = (await p.agentlab(["show", "c"])).stdout.split("\n");
  const depths = ["tool expert", "thinking", "inside {", "responded with: inner"].map((text) =>
    lines.find((line) => line.includes(text)).search(/\S/),
  );
  expect(depths[0]).toBeLessThan(depths[1]);
  expect(depths[1]).toBeLessThan(depths[2]);
  expect(depths[3]).toBe(depths[2]);
});

test("a tool's JSON Schema comes from its zod input, and params reach the body", async () => {
  const top =
    'const t = defineTool({ name: "t", description: "d", input: z.object({ n: z.int().describe("a count"), s: z.string().default("x") }), run() {} });';
  const p = withScenarios(
    '{ name: "s", mock: [reply.from(reply.json)], run: (lab) => ask(lab, { tools: [t], params: { seed: 7 } }) }',
    { top },
  );
  const request = JSON.parse((await p.run()).results[0].answer);
  expect(request.seed).toBe(7);
  expect(request.tools[0].function.parameters).toEqual({
    type: "object",
    properties: { n: { type: "integer", description: "a count" }, s: { type: "string", default: "x" } },
    required: ["n"],
  });
});

test("a misspelt loop option is an error, not a silent default", async () => {
  const { results } = await withScenarios(doing("s", "await ask(lab, { maxturns: 1 });")).run();
  expect(results[0].message).toMatch(/no option "maxturns".*maxTurns/);
});

test("callModel passes a stream's text on in pieces, does not repeat any, and can be given up", async () => {
  const call = (options) =>
    `(lab) => lab.callModel({ messages: [{ role: "user", content: "x" }], stream: true, ${options} })`;
  const p = withScenarios([
    `{ name: "heard", mock: [reply.error(500), reply.text("one two three")], run: ${call("onText: log")} }`,
    `{ name: "cut", mock: [reply.text("four five six", { cut: true })], run: ${call("onText: log")} }`,
    `{ name: "given_up", mock: [reply.text("late", { delayMs: 20_000 })], run: ${call("signal: AbortSignal.timeout(50)")} }`,
  ]);
  const { named } = await p.run();
  expect(p.logged()).toEqual(["one two ", "three", "four fiv"]);
  expect([named.heard.status, named.cut.message]).toEqual(["passed", "The stream ended with no finish reason."]);
  expect(named.given_up.message).toContain("aborted due to timeout");
});
