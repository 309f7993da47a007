import { setTimeout as sleep } from "node:timers/promises";
import { check, defineTool, reply, z } from "agentlab";
import { expect, test } from "vitest";
import { ask, doing, double, log, logged, runInMemory, shown, toolOf } from "../support/in-process.ts";

const echo = reply.from(({ messages }) =>
  reply.text(messages.flatMap(({ role, content }) => (role === "tool" ? content : [])).join("|")),
);

test("every bad call gets an error result that the model can read, and no tool runs for it", async () => {
  const boom = toolOf("boom", () => {
    throw new Error("no power");
  });
  const gated = toolOf("gated", () => log("ran"), { guard: async () => "Not approved." });
  const calls = [
    ["triple", {}],
    ["double", '{"n":'],
    ["double", { n: "4" }],
    ["double", "[4]"],
    ["boom", {}],
    ["gated", {}],
  ];
  const { results } = await runInMemory({
    name: "s",
    mock: [reply.calls(calls), echo],
    run: (lab) => ask(lab, { tools: [double, boom, gated] }),
  });
  expect(results[0].answer.split("|")).toEqual([
    'Error: There is no tool named "triple". The tools are: double, boom, gated.',
    'Error: The arguments are not a valid JSON object: {"n":',
    expect.stringMatching(/^Error: .*schema of double: n: .*expected number/),
    expect.stringContaining("not a valid JSON object"),
    "Error: no power",
    "Error: Not approved.",
  ]);
  expect(logged).toEqual([]);
});

test("tools run in the order asked, or together when told to, and results keep their order", async () => {
  const wait = toolOf("wait", ({ ms }) => sleep(ms, ms).then(log), { input: z.object({ ms: z.number() }) });
  const scenario = (parallelTools) => ({
    name: String(parallelTools),
    mock: [
      reply.calls([
        ["wait", { ms: 200 }],
        ["wait", { ms: 1 }],
      ]),
      echo,
    ],
    run: (lab) => ask(lab, { tools: [wait], parallelTools }),
  });
  const { results } = await runInMemory([scenario(false), scenario(true)]);
  expect(results.map((result) => result.answer)).toEqual(["200|1", "200|1"]);
  expect(logged).toEqual(["200", "1", "1", "200"]);
});

test("a loop that is cut off fails unless check.ended allows it, and runs no call from a cut reply", async () => {
  const cut = (name, ...checks) => ({ name, mock: [reply.call("ping", {}, { finish: "length" })], run: ask, checks });
  const { statuses } = await runInMemory([
    cut("unexpected"),
    cut("allowed", check.ended("length")),
    cut("allowed_elsewhere", check.ended("length").only("live")),
    {
      name: "one_of_two",
      mock: [reply.text("a", { finish: "content_filter" }), reply.text("b")],
      run: (lab) => ask(lab).then(() => ask(lab)),
      checks: [check.ended("no_tool_calls")],
    },
  ]);
  expect(statuses).toEqual({
    unexpected: "failed",
    allowed: "passed",
    allowed_elsewhere: "failed",
    one_of_two: "failed",
  });
  expect(logged).toEqual([]);
});

test("a conversation goes on from earlier messages, and its turns keep counting", async () => {
  const { results, project } = await runInMemory({
    name: "s",
    mock: [reply.text("one"), reply.from(({ messages }) => reply.json(messages.map(({ content }) => content)))],
    async run(lab) {
      const first = await lab.loop({ system: "old", prompt: "a" });
      return lab.loop({ system: "new", messages: first.messages, prompt: "b" });
    },
  });
  expect(JSON.parse(results[0].answer)).toEqual(["new", "a", "one", "b"]);
  expect(shown(project)).toMatch(/turn 1 [\s\S]*turn 2 /);
});

test("a sub-agent, spans and notes nest where they happened", async () => {
  const expert = toolOf("expert", (_args, { lab }) =>
    lab.span("thinking", async () => {
      lab.note("inside", { deep: true });
      return (await ask(lab)).text;
    }),
  );
  const { project } = await runInMemory({
    name: "s",
    mock: [reply.call("expert", {}), reply.text("inner"), reply.text("outer")],
    run: (lab) => ask(lab, { tools: [expert] }),
  });
  const lines = shown(project).split("\n");
  const depths = ["tool expert", "thinking", "inside {", "responded with: inner"].map((text) =>
    lines.find((line) => line.includes(text)).search(/\S/),
  );
  expect(depths[0]).toBeLessThan(depths[1]);
  expect(depths[1]).toBeLessThan(depths[2]);
  expect(depths[3]).toBe(depths[2]);
});

test("a tool's JSON Schema comes from its zod input, and params reach the body", async () => {
  const input = z.object({ n: z.int().describe("a count"), s: z.string().default("x") });
  const tools = [defineTool({ name: "t", description: "d", input, run() {} })];
  const { results } = await runInMemory({
    name: "s",
    mock: [reply.from(reply.json)],
    run: (lab) => ask(lab, { tools, params: { seed: 7 } }),
  });
  const request = JSON.parse(results[0].answer);
  expect(request.seed).toBe(7);
  expect(request.tools[0].function.parameters).toEqual({
    type: "object",
    properties: { n: { type: "integer", description: "a count" }, s: { type: "string", default: "x" } },
    required: ["n"],
  });
});

test("a misspelt loop option is an error, not a silent default", async () => {
  const { results } = await runInMemory(doing("s", (lab) => ask(lab, { maxturns: 1 })));
  expect(results[0].message).toMatch(/no option "maxturns".*maxTurns/);
});

test("callModel passes a stream's text on in pieces, does not repeat any, and can be given up", async () => {
  const call = (lab, options) =>
    lab.callModel({ messages: [{ role: "user", content: "x" }], stream: true, ...options });
  const listen = (lab) => call(lab, { onText: log });
  const { named } = await runInMemory([
    { name: "heard", mock: [reply.error(500), reply.text("one two three")], run: listen },
    { name: "cut", mock: [reply.text("four five six", { cut: true })], run: listen },
    {
      name: "given_up",
      mock: [reply.text("late", { delayMs: 20_000 })],
      run: (lab) => call(lab, { signal: AbortSignal.timeout(50) }),
    },
  ]);
  expect(logged).toEqual(["one two ", "three", "four fiv"]);
  expect([named.heard.status, named.cut.message]).toEqual(["passed", "The stream ended with no finish reason."]);
  expect(named.given_up.message).toContain("aborted due to timeout");
});
