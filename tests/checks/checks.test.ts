import assert from "node:assert/strict";
import { check, reply, z } from "agentlab";
import { describe, expect, test } from "vitest";
import { doubler, fakeProvider, says } from "../support/fake-provider.ts";
import { ask, doing, double, runInMemory } from "../support/in-process.ts";
import { project } from "../support/project.ts";

const metered = { usage: { inputTokens: 5, outputTokens: 1 } };
const SCRIPT = [
  reply.calls(
    [
      ["double", { n: 4, tags: ["a"] }],
      ["double", { n: "x" }],
      ["missing", {}],
    ],
    metered,
  ),
  reply.call("ping", {}, metered),
  reply.text("It is 8.", metered),
];

const CASES = [
  [check.calledTool("double"), "passed"],
  [check.calledTool(double, { n: 4 }, { times: 1 }), "passed"],
  [check.calledTool("double", { tags: [/a/] }), "passed"],
  [check.calledTool("double", { n: 5 }), "failed"],
  [check.calledTool("double", { n: "x" }), "failed"],
  [check.calledTool("double", { tags: [] }), "failed"],
  [check.calledTool("double", {}, { times: 2 }), "failed"],
  [check.calledTool("double", { when: new Date(0) }), "failed"],
  [check.calledTool("double", { filter: {} }), "failed"],
  [check.neverCalled("missing"), "passed"],
  [check.neverCalled("ping"), "failed"],
  [check.calledInOrder("double", "ping"), "passed"],
  [check.calledInOrder("ping", "double"), "failed"],
  [check.answer("is 8"), "passed"],
  [check.answer(/^8/), "failed"],
  [check.value(z.object({ turns: z.literal(3) })), "passed"],
  [check.value(z.string()), "failed"],
  [check.ended("max_turns"), "failed"],
  [check.maxTurns(3), "passed"],
  [check.maxTurns(2), "failed"],
  [check.maxTokens(18), "passed"],
  [check.maxTokens(17), "failed"],
  [
    check.that(
      "x",
      async (e) => e.toolCalls.length === 4 && e.modelCalls[1].messages.length === 5 && e.mode === "mock",
    ),
    "passed",
  ],
  [check.that("truthy is not true", (e) => e.toolCalls.filter(() => false)), "failed"],
  [check.that("throws", (e) => e.value.a.b), "failed"],
  [check.answer("no").only("live"), "skipped"],
  [check.answer("no").when(() => false, "not exercised"), "skipped"],
  [check.rubric("is polite"), "skipped"],
];

test("each check passes and fails when it should, and a failed one gives both sides", async () => {
  const scenarios = CASES.map(([one], at) => ({ name: `${at} ${one.label}`, mock: SCRIPT, run: ask, checks: [one] }));
  const { statuses, results } = await runInMemory(scenarios, { mode: ["mock"] });
  expect(statuses).toEqual(Object.fromEntries(scenarios.map(({ name }, at) => [name, CASES[at][1]])));
  for (const { message } of results.filter(({ status }) => status === "failed"))
    expect(message).toMatch(/expected: \S.*\n\s+actual: +\S/);
});

test("all checks run after one fails, and after an assertion in run", async () => {
  function run(lab) {
    lab.check("inline", false, { saw: 1 });
    assert.equal(1, 2);
  }
  const [result] = (await runInMemory(doing("s", run, { checks: [check.answer("a"), check.that("last", () => true)] })))
    .results;
  expect(result.status).toBe("failed");
  expect(result.checks.map((check) => check.status)).toEqual(["failed", "failed", "failed", "passed"]);
  expect(result.checks[1].actual).toContain("1 !== 2");
});

test("the answer is the returned string, the value's text, or the last reply if nothing is returned", async () => {
  const answering = (value, at) => ({
    name: `s${at}`,
    mock: [reply.text("reply")],
    run: (lab) => ask(lab).then(() => value),
  });
  const { results } = await runInMemory(["own", { text: "field" }, undefined, 7].map(answering));
  expect(results.map((result) => result.answer)).toEqual(["own", "field", "reply", null]);
});

describe("a rubric", () => {
  const scenario = { name: "s", run: ask, checks: [check.rubric("states the result"), check.maxTurns(2)] };

  async function judged(grade, config = {}) {
    const [agent, judge] = [await fakeProvider(doubler), await fakeProvider([says(grade)])];
    const p = project({
      "agentlab.config.json": JSON.stringify({ judge: "strict", judgeBaseUrl: judge.url, ...config }),
    });
    const env = { AGENTLAB_API_KEY: "for-the-agent-only" };
    const ran = await runInMemory(scenario, { ...agent.flags, record: true, env, project: p });
    return { p, judge, result: ran.results[0] };
  }

  test("is judged by its own model, outside the agent's totals, and replays", async () => {
    const { p, judge, result } = await judged('```json\n{"reason": "It says 8.", "pass": true}\n```');
    expect(result).toMatchObject({ status: "passed", answer: "That is 8.", usage: { inputTokens: 40 } });
    expect(judge.requests[0].body.model).toBe("strict");
    expect(judge.requests[0].body.messages[1].content).toMatch(/states the result.*Double 4.*That is 8/);
    expect(judge.requests[0].headers.authorization).toBeUndefined();
    const { results } = await runInMemory(scenario, { project: p, mode: ["replay"] });
    expect(results[0].checks[0]).toMatchObject({ status: "passed", actual: "It says 8." });
    expect(judge.requests).toHaveLength(1);
  });

  test.each([
    ['{"reason": "Vague.", "pass": false}', {}, "failed", "Vague."],
    ["Looks fine to me", {}, "errored", "gave no grade"],
    ["{}", { judge: undefined }, "errored", "AGENTLAB_JUDGE"],
  ])("never passes on %s", async (grade, config, status, words) => {
    expect((await judged(grade, config)).result).toMatchObject({ status, message: expect.stringContaining(words) });
  });
});

test("check.noted passes on a subset of one note, and otherwise shows what was noted", async () => {
  function run(lab) {
    lab.note("stock", { item: "milk", left: 3 });
    lab.note("stock", { item: "bread", left: 0 });
    lab.note("bare");
  }
  const checks = [
    check.noted("stock", { item: /^mi/, left: 3 }),
    check.noted("bare"),
    check.noted("stock", { item: "milk", left: 0 }),
    check.noted("bare", { left: 3 }),
    check.noted("stok"),
  ];
  expect((await runInMemory(doing("s", run, { checks }))).results[0].checks).toMatchObject([
    { status: "passed" },
    { status: "passed" },
    { status: "failed", actual: '{ "item": "milk", "left": 3 }; { "item": "bread", "left": 0 }' },
    { status: "failed" },
    { status: "failed", actual: "no such note. The notes are: stock, bare" },
  ]);
});
