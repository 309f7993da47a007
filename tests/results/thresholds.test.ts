import { check, reply } from "agentlab";
import { describe, expect, test } from "vitest";
import { cases, modelThat, runCases } from "../support/cases.ts";
import { doing, runInMemory } from "../support/in-process.ts";
import { chapter, withScenarios } from "../support/project.ts";

const fields = { threshold: 0.8 };
const closeness = check.score("closeness", ({ answer }) => (answer === "right" ? 0.8 : 0.6));

describe("check.score", () => {
  const scored = async (...checks) => (await runInMemory(doing("s", () => "x", { checks }))).results[0];

  test("is kept, and fails only below its min", async () => {
    expect(
      await scored(
        check.score("a", () => 0),
        check.score("b", async () => 0.5, { min: 0.5 }),
      ),
    ).toMatchObject({
      status: "passed",
      scores: { a: 0, b: 0.5 },
    });
    expect(await scored(check.score("a", () => 0.4, { min: 0.5 }))).toMatchObject({
      status: "failed",
      scores: { a: 0.4 },
    });
  });

  test.each([Number.NaN, 1.01, -1, "1", true, undefined])("of %s is an error", async (value) => {
    expect(await scored(check.score("a", () => value))).toMatchObject({ status: "errored", scores: {} });
  });

  test("that throws, or has another's name, is an error", async () => {
    expect((await scored(check.score("a", () => JSON.parse("")))).status).toBe("errored");
    expect(
      (
        await scored(
          check.score("a", () => 1),
          check.score("a", () => 0),
        )
      ).status,
    ).toBe("errored");
  });

  test.each([
    ["passed", () => 1],
    ["a", 1],
    ["a", () => 1, { min: 50 }],
    ["a", () => 1, { max: 1 }],
    ["a", () => 1, 0.5],
  ])("refuses the arguments %j, %j, %j", (...given) =>
    expect(() => check.score(...given)).toThrow(/check.score needs/),
  );
});

describe("a threshold", () => {
  test.each([
    [8, 0],
    [7, 1],
  ])("with %i of 10 passing exits %i, and the failures still show", async (passing, exitCode) => {
    const run = await runCases(cases(10), (n) => +(n < passing), { fields });
    expect([run.exitCode, run.statuses.case_9]).toEqual([exitCode, "failed"]);
  });

  test("counts trials, and holds each model to it apart", async () => {
    const passes = (_n, model) => (model === "good" ? 5 : 3);
    const { thresholds, totals, exitCode } = await runCases(cases(2), passes, {
      fields,
      repeat: 5,
      model: ["good", "poor"],
    });
    expect([exitCode, ...thresholds.map(({ model, status }) => `${model} ${status}`)]).toEqual([
      1,
      "good passed",
      "poor failed",
    ]);
    expect(totals[1]).toMatchObject({ passed: 6, of: 10, passAll: { 2: 0.3, 5: 0 }, usage: { inputTokens: 200 } });
  });

  test("gates the mean of a score, and then still needs every case unless it says otherwise", async () => {
    const exitOf = async (threshold, checks = [closeness]) =>
      (await runCases(cases(6, { checks }), (n) => n % 2, { fields: { threshold } })).exitCode;
    expect([
      await exitOf({ closeness: 0.7 }),
      await exitOf({ closeness: 0.71 }),
      await exitOf({ nearness: 0.1 }),
    ]).toEqual([0, 1, 3]);
    const both = [closeness, check.answer("right")];
    expect([await exitOf({ closeness: 0.7 }, both), await exitOf({ passed: 0.5, closeness: 0.7 }, both)]).toEqual([
      1, 0,
    ]);
  });

  test("excuses no error, no mock failure, no scenario's own pass rate, and nothing in a narrowed run", async () => {
    const one = (n) => +(n > 0);
    const exits = [
      await runCases(cases(10), (n) => (n === 0 ? -1 : 1), { fields }),
      await runCases(cases(10, { mock: [reply.text("wrong")] }), () => 1, { fields, mode: ["mock", "live"] }),
      await runCases(cases(10, { passRate: 1 }), one, { fields }),
      await runCases(cases(10), one, { fields, scenario: "case_" }),
    ];
    expect(exits.map(({ exitCode }) => exitCode)).toEqual([3, 1, 1, 1]);
  });

  test.each([
    [{ record: true }, (n) => +(n < 9), 9],
    [{ record: true, repeat: 5 }, () => 4, 8],
    [{ update: true, mode: undefined }, (n) => +(n < 8), 8],
  ])("under %j records failures over passes, so that replay gives the same figure", async (flags, passes, passed) => {
    const { project } = await runCases(cases(10), () => 1, { fields, record: true });
    const edited = cases(10, {}, "Answer well.");
    expect((await runCases(edited, passes, { fields, project, ...flags })).exitCode).toBe(0);
    const { totals, exitCode } = await runInMemory(edited, { fields, project, mode: ["replay"] });
    expect([exitCode, totals[0].passed]).toEqual([0, passed]);
  });

  test("is not met on the few cases that have a recording", async () => {
    const mocked = cases(10, { mock: [reply.text("right")] });
    const { project } = await runCases(mocked, () => 1, { fields, record: true, scenario: "case_0" });
    const { exitCode, results } = await runInMemory(mocked, { fields, project });
    expect([exitCode, results.at(-1).message]).toEqual([3, expect.stringContaining("There is no recording")]);
  });

  test("on a score is missed under replay too, when its trials were recorded", async () => {
    const [scored, gated] = [cases(9, { checks: [closeness] }), { fields: { threshold: { closeness: 0.75 } } }];
    const { project, exitCode } = await runCases(scored, () => 1, { ...gated, record: true, repeat: 3 });
    const replayed = await runInMemory(scored, { ...gated, project, mode: ["replay"] });
    expect([exitCode, replayed.exitCode, replayed.totals[0].scores.closeness.toFixed(3)]).toEqual([1, 1, "0.667"]);
  });

  test("judges an agent that picks its own models as one", async () => {
    const { url } = await modelThat((n) => +(n > 0));
    const routed = cases(10).map((each, n) => ({
      ...each,
      run: async () => {
        const body = JSON.stringify({
          model: n === 0 ? "large" : "small",
          messages: [{ role: "user", content: String(n) }],
        });
        await fetch(`${url}/chat/completions`, { method: "POST", body });
      },
    }));
    const { exitCode, thresholds } = await runInMemory(routed, { fields, mode: ["live"] });
    expect([exitCode, thresholds]).toMatchObject([0, [{ model: "large, small" }]]);
  });

  test("on the page is that of the last whole run, and --failed does not pass it off", async () => {
    const gated = { fields: { threshold: { closeness: 0.75 } }, pages: true };
    const { project } = await runCases(cases(4, { checks: [closeness] }), (n) => +(n < 2), gated);
    project.write({ "chapters/c.ts": chapter([0, 1].map((n) => `{ name: "case_${n}", mock: [], run() {} }`)) });
    expect(await project.agentlab(["run", "--failed"])).toMatchObject({
      exitCode: 2,
      stderr: expect.stringContaining("missed its threshold"),
    });
    await runCases(cases(2, { checks: [closeness] }), () => 1, { ...gated, project });
    expect(project.read("reports/index.html").match(/threshold (met|missed)/g)).toEqual(["threshold met"]);
  });

  test("under --update judges what replayed and what ran live together", async () => {
    const { project } = await runCases(cases(10), () => 1, { fields, record: true });
    const edited = [...cases(10).slice(0, 9), cases(10, {}, "Other.")[9]];
    const { thresholds, exitCode } = await runCases(edited, () => 0, {
      fields,
      project,
      update: true,
      mode: undefined,
    });
    expect([exitCode, thresholds]).toMatchObject([0, [{ message: "9 of 10 cases passed, 90% (needs 80%)" }]]);
  });

  test.each([
    [9, 0],
    [5, 1],
  ])(
    "with %i of 10 passing is left by shards to merge, where JUnit and GitHub agree with exit %i",
    async (passing, code) => {
      const scenarios = `...Array.from({ length: 10 }, (_, n) => ({ name: "case_" + n, run: (lab) => lab.loop({ prompt: String(n) }), checks: [check.answer("right")] }))`;
      const [dir, { live }] = [
        withScenarios(scenarios, { fields: "threshold: 0.8," }),
        await modelThat((n) => +(n < passing)),
      ];
      for (const n of [1, 2])
        expect((await dir.run([...live, "--shard", `${n}/2`, "--out", `s${n}`])).exitCode).toBe(0);
      const env = { GITHUB_ACTIONS: "true", GITHUB_STEP_SUMMARY: dir.path("summary.md") };
      const { exitCode, output } = await dir.agentlab(["merge", "s1", "s2", "--junit", "junit.xml"], env);
      const signs = [
        dir.read("junit.xml").includes("<failure"),
        output.includes("::error"),
        dir.read("summary.md").includes("| ✗ "),
      ];
      expect([exitCode, ...signs]).toEqual([code, ...Array(3).fill(code === 1)]);
      expect(output).toContain(`live fake: ${passing} of 10 cases passed · ${passing}0% (95% interval`);
      expect(dir.read("reports/index.html")).toContain(code ? "threshold missed" : "threshold met");
    },
  );
});
