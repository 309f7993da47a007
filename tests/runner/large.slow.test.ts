import { availableParallelism } from "node:os";
import { expect, test } from "vitest";
import { fakeProvider } from "../support/fake-provider.ts";
import { project } from "../support/project.ts";

const chapterOf = (count, fields, body) => `import { check, defineChapter } from "agentlab";
  export default defineChapter({ ${fields} scenarios: Array.from({ length: ${count} }, (_, n) => ({
    name: "case " + n, mock: [], async run() { ${body} }, checks: [check.answer(/\\d/)] })) });`;
const SLOW = "await new Promise((resolve) => setTimeout(resolve, 30)); return String(process.pid);";

test.runIf(availableParallelism() > 1).each([
  ["a large and slow chapter is split", 200, "", true],
  ["a serial one is not", 200, "serial: true,", false],
  ["a smaller one is not", 199, "", false],
])("%s, and each scenario has one result, in order", async (_what, count, fields, isSplit) => {
  const { exitCode, results, stderr } = await project({ "chapters/c.ts": chapterOf(count, fields, SLOW) }).run();
  expect(exitCode).toBe(0);
  expect(results.map(({ scenario }) => scenario)).toEqual(Array.from({ length: count }, (_, n) => `case ${n}`));
  expect(new Set(results.map(({ answer }) => answer)).size > 1).toBe(isSplit);
  expect(stderr.includes("give it serial: true")).toBe(isSplit);
});

test("a crash in one part of a split chapter costs only its own scenario", async () => {
  const body = `if (n === 180) process.kill(process.pid, "SIGKILL"); ${SLOW}`;
  const { exitCode, results } = await project({ "chapters/c.ts": chapterOf(200, "", body) }).run();
  expect([exitCode, results.length]).toEqual([3, 200]);
  expect(results.filter(({ status }) => status !== "passed")).toMatchObject([{ scenario: "case 180" }]);
});

test.each([
  ["every result stands", 'return n === 150 ? "none" : "1";'],
  [
    "a result errs after its page was drafted",
    'if (n === 5) globalThis.done = new Promise((go) => { globalThis.go = go; }).then(() => { throw new Error("late"); }); if (n === 240) go(); return "1";',
  ],
  [
    "a file changes during the run",
    'if (n === 240) (await import("node:fs")).appendFileSync("chapters/c.ts", "//"); return "1";',
  ],
])("the pages of a large run are those that the store gives, when %s", async (_what, body) => {
  const dir = project({ "chapters/c.ts": chapterOf(250, "", body) });
  const pages = () => ["c.html", "_c.2.html", "_c.3.html"].map((name) => dir.read(`reports/${name}`));
  await dir.run();
  const written = pages();
  await dir.agentlab(["report"]);
  expect(pages().map((page, at) => page === written[at])).toEqual([true, true, true]);
});

test("a chapter with a setup stays in one process, so that its fixture lasts until its last scenario", async () => {
  const setup = `async setup() {
    const fs = await import("node:fs");
    fs.writeFileSync("fixture", "");
    return () => fs.rmSync("fixture");
  },`;
  const body = `(await import("node:fs")).readFileSync("fixture"); ${SLOW}`;
  const { exitCode, results } = await project({ "chapters/c.ts": chapterOf(200, setup, body) }).run();
  expect([exitCode, results.length, new Set(results.map(({ answer }) => answer)).size]).toEqual([0, 200, 1]);
});

test.each([
  [
    "it takes a port when it is imported",
    (port) => `(await import("node:net")).createServer().listen(${port}, "127.0.0.1").unref();`,
    [],
  ],
  ["the concurrency is 1", () => "", ["--concurrency", "1"]],
])("a large chapter passes whole, in one process, when %s", async (_what, top, flags) => {
  const free = await fakeProvider([]);
  free.close();
  const { exitCode, results } = await project({ "chapters/c.ts": top(free.port) + chapterOf(200, "", SLOW) }).run(
    flags,
  );
  expect([exitCode, results.length, new Set(results.map(({ answer }) => answer)).size]).toEqual([0, 200, 1]);
});
