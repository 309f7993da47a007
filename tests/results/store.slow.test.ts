import { expect, test } from "vitest";
import { doubler, fakeProvider, says } from "../support/fake-provider.ts";
import { CLI, chapter, doing, doubling, eventually, execute, project, withScenarios } from "../support/project.ts";

test("the latest results include all of several runs made at once", async () => {
  const ids = ["a", "b", "c", "d"];
  const p = project(Object.fromEntries(ids.map((id) => [`chapters/${id}.ts`, chapter(doubling(`of_${id}`))])));
  const runs = await Promise.all(ids.map((id) => p.run([id])));
  expect(runs.map((run) => run.exitCode)).toEqual([0, 0, 0, 0]);
  for (const id of ids) {
    expect(p.read("reports/index.html")).toContain(`${id}.html`);
    expect(p.read(`reports/${id}.html`)).toContain(`of_${id}`);
  }
});

test("some trials of an interrupted run do not replace a whole set", async () => {
  const first = await fakeProvider((body, { number }) => (number === 1 ? says("No idea.") : doubler(body)));
  const second = await fakeProvider((body, { number }) => (number > 2 ? { end: "never" } : doubler(body)));
  const p = withScenarios(doubling());
  await p.run([...first.live, "--repeat", "3"]);
  const running = p.agentlab(["run", ...second.live, "--repeat", "3", "--concurrency", "1"]);
  await eventually(() => second.requests.length === 3, "the second trial began");
  running.child.kill("SIGINT");
  await running;
  expect(p.read("reports/c.html")).toContain("2 of 3");
});

// The note fits the limit on a file's size until it is redacted.
const GROWS = 'process.env.SHOP_TOKEN = "zq8x7k"; lab.note("n", "zq8x7k ".repeat(1e5));';

test("a temporary file that cannot grow gives a clear error and no pass", async () => {
  const p = withScenarios('{ name: "s", mock: [], run: (lab) => lab.note("n", "x".repeat(2e6)) }');
  const limited = `trap '' XFSZ; ulimit -f 1000; exec "${process.execPath}" "${CLI}" run`;
  const { exitCode, stdout } = await execute("bash", ["-c", limited], { cwd: p.dir });
  expect([exitCode, stdout]).toEqual([3, expect.stringContaining("Could not write to a temporary file")]);
});

test("a process's temporary file is emptied as it goes, and no result is lost", async () => {
  const body = `lab.note("n", "x".repeat(4e6)); lab.note("held", (await import("node:fs")).fstatSync(3).blocks * 512);`;
  const scenarios = Array.from(
    { length: 20 },
    (_, n) => `{ name: "s${n}", mock: [], run: async (lab) => { ${body} },
    checks: [check.that("little is held", ({ notes }) => notes[1].data < 40e6)] }`,
  );
  const { results } = await withScenarios(scenarios).run();
  expect(results.map(({ status }) => status)).toEqual(Array(20).fill("passed"));
});

test("files that cannot grow give a clear error and no pass", async () => {
  const p = withScenarios(doing("s", GROWS));
  const limited = `trap '' XFSZ; ulimit -f 1000; exec "${process.execPath}" "${CLI}" run`;
  const { exitCode, stderr } = await execute("bash", ["-c", limited], { cwd: p.dir });
  expect([exitCode, stderr]).toEqual([2, expect.stringMatching(/^Could not write reports.*c\.jsonl: /)]);
  expect((await p.agentlab(["report"])).exitCode).toBe(0);
});

test("a store that cannot be written stops the live calls", async () => {
  const provider = await fakeProvider(doubler);
  const scenarios = [doing("big", GROWS), ...Array.from({ length: 20 }, (_, n) => doubling(`n${n}`))];
  const p = withScenarios(scenarios).write({ "chapters/d.ts": chapter(doubling()) });
  const limited = `trap '' XFSZ; ulimit -f 1000; exec "${process.execPath}" "${CLI}" run --concurrency 1 ${provider.live.join(" ")}`;
  expect((await execute("bash", ["-c", limited], { cwd: p.dir })).exitCode).toBe(2);
  expect(provider.requests).toEqual([]);
});
