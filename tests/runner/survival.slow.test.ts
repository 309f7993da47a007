import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { doubler, fakeProvider } from "../support/fake-provider.ts";
import { doing, doubling, eventually, expectToEnd, withScenarios } from "../support/project.ts";

const bad = (body, fields = "timeoutMs: 1500") => doing("bad", `lab.note("got_this_far"); ${body}`, fields);
const top = 'import { spawn, execFileSync } from "node:child_process";';

describe.each(["1", "3"])("with --concurrency %s, a scenario costs only its own result when it", (concurrency) => {
  test.each([
    ["spins", "while (true);", /still busy.*past the timeout of 1.5 s/],
    ["blocks on a program", 'execFileSync("sleep", ["600"]);', /still busy/],
    ["never settles", "await new Promise(() => {});", /Timed out after 1.5 s/],
    ["exits", "process.exit(0);", /exited with code 0/],
    ["is killed", 'process.kill(process.pid, "SIGKILL"); await sleep(500);', /killed by SIGKILL/],
    ["leaves a rejection", 'Promise.reject(new Error("floating"));', /floating/],
    ["throws after it has ended", 'setTimeout(() => { throw new Error("late"); }, 30);', /late/],
    ["exits after it has ended", "setTimeout(() => process.exit(0), 30);", /exited with code 0/],
  ])("%s", async (_what, body, cause) => {
    const slow = doing("after", "await sleep(200);");
    const p = withScenarios([doubling("before"), bad(body), slow], { top });
    const { statuses, named, exitCode, errors } = await p.run(["--concurrency", concurrency]);
    expect(statuses).toEqual({ before: "passed", bad: "errored", after: "passed" });
    expect(named.bad.message).toMatch(cause);
    expect([exitCode, errors]).toEqual([3, []]);
    expect((await p.agentlab(["show", "c", "--scenario", "bad"])).stdout).toContain("got_this_far");
  });
});

test("a scenario that is killed at once lasts at least as long as its spans", async () => {
  const pause = "Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 50)";
  const body = `await lab.span("pause", () => ${pause}); process.kill(process.pid, "SIGKILL"); await sleep(500);`;
  const { results } = await withScenarios([1, 2, 3].map((n) => doing(`s${n}`, body))).run();
  expect(results.map(({ durationMs }) => durationMs >= 40)).toEqual([true, true, true]);
});

test("a result starts when its scenario did, and not when the parent read of it", async () => {
  const p = withScenarios(
    [1, 2, 3].map((n) => doing(`s${n}`, "const now = Date.now(); await sleep(20); return String(now);")),
  );
  await p.run();
  const summaries = p
    .stored()
    .match(/^\{"summary":.*/gm)
    .map((line) => JSON.parse(line).summary);
  // Both times are whole milliseconds, and one is converted from another clock.
  expect(summaries.map(({ startedAt, answer }) => Date.parse(startedAt) <= Number(answer) + 5)).toEqual([
    true,
    true,
    true,
  ]);
});

test("a scenario that runs out of memory is named, and the next one runs", async () => {
  const p = withScenarios([
    bad("const all = []; while (true) all.push(Array(1e5).fill(all.length));", ""),
    doubling("after"),
  ]);
  const { named } = await p.run([], { NODE_OPTIONS: "--max-old-space-size=96" });
  expect([named.bad.message, named.after.status]).toEqual(["Its process ran out of memory.", "passed"]);
});

test("under live a crash errors what was in flight, and pays for no rerun", async () => {
  const provider = await fakeProvider((body, { number }) => ({ ...doubler(body), delayMs: number === 1 ? 5000 : 0 }));
  const p = withScenarios([doubling("flying"), bad("await sleep(1000); process.exit(7);", ""), doubling("waiting")]);
  const { statuses, named } = await p.run([...provider.live, "--concurrency", "2"]);
  expect(statuses).toEqual({ flying: "errored", bad: "errored", waiting: "passed" });
  expect(named.flying.message).toContain('exited with code 7, in "bad"');
  expect(provider.requests).toHaveLength(3);
});

test.each([
  [
    "nests spans without end",
    'const down = () => lab.span("deeper", down); await down().catch(() => {});',
    /more than 200 deep/,
  ],
  ["sends a huge request", 'await ask(lab, { prompt: "x".repeat(65 * 2 ** 20) }).catch(() => {});', /limit of 64 MB/],
  ["notes too much", 'for (let n = 0; n < 8; n++) lab.note("n", "x".repeat(30 * 2 ** 20));', /limit of 200 MB/],
  ["notes without end", 'while (true) lab.note("n");', /limit of 100000 notes/],
])("a scenario that %s meets a stated limit", async (_what, body, limit) => {
  expect((await withScenarios(doing("s", body)).run()).results[0]).toMatchObject({
    status: "errored",
    message: expect.stringMatching(limit),
  });
});

describe("no process outlives a run", () => {
  const startChild = 'log(process.pid); log(spawn("sleep", ["600"]).pid);';

  test("that ends by itself", async () => {
    const p = withScenarios(doing("s", `${startChild} setInterval(() => {}, 10);`), { top });
    expect((await p.run()).exitCode).toBe(0);
    for (const pid of p.logged()) await expectToEnd(pid);
  });

  test.each([
    ["SIGINT", "await sleep(600_000);"],
    ["SIGINT", "while (true);"],
    ["SIGTERM", "await sleep(600_000);"],
    ["SIGKILL", "while (true);"],
  ])("that gets %s during `%s`, and what had finished is kept", async (signal, body) => {
    const p = withScenarios([doubling("finished"), doing("slow", `${startChild} ${body}`), doubling("never")], { top });
    const running = p.agentlab(["run"]);
    await eventually(
      () => p.logged().length === 3 && running.seen.stdout.includes("finished"),
      "the slow scenario started",
    );
    running.child.kill(signal);
    const { exitCode } = await running;
    for (const pid of p.logged().slice(1)) await expectToEnd(pid);
    if (signal === "SIGKILL") await p.agentlab(["report"]);
    else expect(exitCode).toBe(130);
    expect(p.read("reports/c.html")).toContain("Eight: 8.");
    expect(p.logged()).toHaveLength(3);
  });
});

test("Ctrl-C runs the cleanups, and costs no earlier live result", async () => {
  const provider = await fakeProvider((body, { number }) => (number > 2 ? { end: "never" } : doubler(body)));
  const p = withScenarios(doing("s", 'lab.defer(() => log("deferred")); await ask(lab);'), {
    fields: 'setup: () => () => log("cleanup"),',
  });
  await p.run(provider.live);
  const running = p.agentlab(["run", ...provider.live]);
  await eventually(() => provider.requests.length === 3, "the second run called");
  running.child.kill("SIGINT");
  await running;
  expect(p.logged().slice(3)).toEqual(["deferred", "cleanup"]);
  expect(p.read("reports/c.html")).toContain("That is 8.");
});

const KILLS = Number(process.env.AGENTLAB_TEST_KILLS ?? 6);

test("a run killed at any moment leaves a store that opens, with every result that it had printed", {
  timeout: KILLS * 30_000,
}, async () => {
  const scenarios = `...Array.from({ length: 150 }, (_, n) => ({ name: "case_" + n + "_", mock: [reply.text("x".repeat(20_000))], run: (lab) => ask(lab) }))`;
  for (const [lines, extraMs] of fc.sample(fc.tuple(fc.integer({ min: 1, max: 160 }), fc.nat(30)), {
    seed: 11,
    numRuns: KILLS,
  })) {
    const p = withScenarios(scenarios);
    const running = p.agentlab(["run"]);
    await eventually(() => running.seen.stdout.split("\n").length > Math.min(lines, 150), "results were printed");
    await sleep(extraMs);
    running.child.kill("SIGKILL");
    const printed = (await running).stdout.match(/case_\d+_/g) ?? [];
    expect((await p.agentlab(["report"])).exitCode).toBe(0);
    const shown = printed.length > 0 ? (await p.agentlab(["show", "c"])).stdout : "";
    expect(printed.filter((name) => !shown.includes(`scenario ${name}`))).toEqual([]);
  }
});

test("an agent that was left inside a tool of its own errors its result when it goes on", async () => {
  const provider = await fakeProvider(doubler);
  const run = "() => new Promise((resolve) => agent(() => (resolve('Working.'), sleep(500, 8))).catch(() => {}))";
  const p = withScenarios(`{ name: "s", run: ${run}, checks: [check.answer("Working.")] }`, {
    top: 'import { agent } from "../agent.mjs";',
  });
  p.write({ "agent.mjs": readFileSync(new URL("../support/own-agent.mjs", import.meta.url)) });
  const { results } = await p.run(provider.live);
  expect(results).toMatchObject([{ status: "errored", message: expect.stringContaining("already ended") }]);
  expect(provider.requests).toHaveLength(1);
});
