import { describe, expect, test } from "vitest";
import { doubler, fakeProvider, says } from "../support/fake-provider.ts";
import { doubling as doublingHere, runInMemory } from "../support/in-process.ts";
import { chapter, doubling, project, withScenarios } from "../support/project.ts";

const many = (count, wrong = -1) =>
  Array.from({ length: count }, (_, n) =>
    n === wrong ? doubling(`n${n}`).replace("Eight: 8.", "No idea.") : doubling(`n${n}`),
  );

describe("--repeat", () => {
  const flaky = () => fakeProvider((body, { number }) => (number === 1 ? says("It is 8, I guess.") : doubler(body)));

  test("fails on one bad trial, and groups the trials by path", async () => {
    const { exitCode, stdout } = await withScenarios(doubling()).agentlab([
      "run",
      ...(await flaky()).live,
      "--repeat",
      "5",
    ]);
    expect(exitCode).toBe(1);
    expect(stdout).toMatch(/4 of 5[\s\S]*double/);
  });

  test.each([
    [0.8, 0],
    [0.9, 1],
  ])("with a passRate of %s, 4 of 5 exits %s", async (rate, code) => {
    expect(
      (await runInMemory(doublingHere("s", { passRate: rate }), { ...(await flaky()).flags, repeat: 5 })).exitCode,
    ).toBe(code);
  });

  test("does not let a passRate excuse an error", async () => {
    const { flags } = await fakeProvider((body, { number }) =>
      number === 1 ? { status: 401, json: {} } : doubler(body),
    );
    expect((await runInMemory(doublingHere("s", { passRate: 0.5 }), { ...flags, repeat: 4 })).exitCode).toBe(3);
  });
});

test("the limits on concurrency and calls hold across chapters", async () => {
  const provider = await fakeProvider((body) => ({ ...doubler(body), delayMs: 100 }));
  const p = project({ "chapters/a.ts": chapter(many(6)), "chapters/b.ts": chapter(many(6)) });
  const { exitCode, results } = await p.run([...provider.live, "--concurrency", "3", "--max-calls", "15"]);
  expect(provider.requests).toHaveLength(15);
  expect(Math.max(...provider.requests.map((request) => request.open))).toBe(3);
  expect(exitCode).toBe(3);
  expect(results.find(({ status }) => status === "errored").message).toContain("--max-calls");
});

test("cost comes from the config's prices, and is absent without them", async () => {
  const { live, flags } = await fakeProvider(doubler);
  const p = withScenarios(doubling());
  expect((await runInMemory(doublingHere(), flags)).results[0].usage).toEqual({ inputTokens: 40, outputTokens: 10 });
  p.write({ "agentlab.config.json": '{ "prices": { "fake": { "input": 100, "output": 1000 } } }' });
  const { results, stderr } = await p.run(live);
  expect(results[0].usage.costUsd).toBeCloseTo(0.014);
  expect(stderr).toContain("$0.0140");
});

test("JUnit is written for a run that could not start, so no older file speaks for it", async () => {
  const p = withScenarios(doubling());
  await p.run(["--junit", "out/junit.xml"]);
  await p.run(["nothing", "--junit", "out/junit.xml"]);
  expect(p.read("out/junit.xml")).toMatch(/<error [^>]*No chapter matches/);
});

test("on GitHub Actions a failure becomes an annotation and a line of the summary", async () => {
  const p = withScenarios(many(2, 1));
  const { stderr } = await p.run([], { GITHUB_ACTIONS: "true", GITHUB_STEP_SUMMARY: p.path("summary.md") });
  expect(stderr).toMatch(/^::error file=chapters\/c\.ts.*No idea/m);
  expect(p.read("summary.md")).toContain("n1");
});
