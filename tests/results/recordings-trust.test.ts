import { check, reply } from "agentlab";
import { expect, test } from "vitest";
import { publish } from "../../src/report/pages.ts";
import { prune } from "../../src/results/prune.ts";
import { liveAt } from "../scenario/own-agent.ts";
import { fakeProvider, says } from "../support/fake-provider.ts";
import { ask, runInMemory } from "../support/in-process.ts";
import { project } from "../support/project.ts";

const RIGHT = { name: "s", run: ask, checks: [check.answer("right")] };
const RECORDING = "recordings/c/s.json";

async function record(dir, answers, more = {}) {
  const server = await fakeProvider(answers.map((answer) => (typeof answer === "string" ? says(answer) : answer)));
  return runInMemory(RIGHT, liveAt(server, { record: true, repeat: answers.length, project: dir, ...more }));
}
const replayed = async (dir) => (await runInMemory(RIGHT, { project: dir, mode: ["replay"] })).named.s;

test("a failure is recorded where there is no recording, and never in place of a pass", async () => {
  const dir = project();
  for (const [answer, status] of [
    ["wrong", "failed"],
    ["right", "passed"],
    ["wrong", "passed"],
  ]) {
    await record(dir, [answer]);
    expect((await replayed(dir)).status).toBe(status);
  }
});

test("the lucky trial of a scenario that failed or errored as a whole is not recorded", async () => {
  const [failed, errored] = [project(), project()];
  await record(failed, ["right", "wrong", "right"]);
  await record(errored, ["right", { status: 401, json: {} }]);
  expect((await replayed(failed)).status).toBe("failed");
  expect(errored.has(RECORDING)).toBe(false);
});

test("a recording is validated whole, and a bad one breaks no later run", async () => {
  const dir = project();
  await record(dir, ["right"]);
  const good = JSON.parse(dir.read(RECORDING));
  const withCall = (fields) => ({ ...good, calls: [{ ...good.calls[0], ...fields }] });
  const damaged = [
    { ...good, recordedAt: 5 },
    { ...good, model: {} },
    { ...good, calls: [null] },
    withCall({ providerMs: "slow" }),
    withCall({ response: { status: "ok" } }),
  ];
  for (const content of damaged) {
    dir.write({ [RECORDING]: JSON.stringify(content) });
    expect(await replayed(dir)).toMatchObject({ status: "errored", message: expect.stringContaining("is damaged") });
  }
  expect((await publish(dir.path("reports"))).problems).toEqual([]);
});

test("no live trace is deleted by later runs, whatever its status", async () => {
  const dir = project();
  const checks = [[check.answer("x").only("mock")], [check.answer("x")], [check.neverCalled("x")], [], [], []];
  const server = await fakeProvider((_, { number }) => says(`Paid reply ${number}.`));
  for (const each of checks) {
    await runInMemory({ name: "s", run: ask, checks: each }, liveAt(server, { project: dir }));
    prune((await publish(dir.path("reports"))).store);
  }
  const traces = dir.files("reports").filter((name) => name.endsWith(".jsonl"));
  expect(traces.some((name) => name.includes("archive"))).toBe(true);
  expect(new Set(traces.flatMap((name) => dir.read(name).match(/Paid reply \d/g) ?? [])).size).toBe(checks.length);
});

test("a recording from a server that names itself llama.cpp is labelled so on the page", async () => {
  const dir = project();
  await record(dir, [{ ...says("right"), headers: { server: "llama.cpp" } }]);
  await runInMemory({ ...RIGHT, mock: [reply.text("right")] }, { project: dir });
  await publish(dir.path("reports"));
  const pages = dir.files("reports").filter((name) => name.endsWith(".html"));
  expect(pages.filter((name) => dir.read(name).includes("served by llama.cpp"))).toHaveLength(1);
});
