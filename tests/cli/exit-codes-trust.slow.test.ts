import { rmSync } from "node:fs";
import { expect, test } from "vitest";
import { chapter, doing, doubling, eventually, project, withScenarios } from "../support/project.ts";

const FAILS = doing("fails", "return false;");
const ran = ({ results }) => results.map((result) => `${result.chapter} ${result.status}`).sort();

test("--model with no key, and --faults with nothing to rerun, are exit 2", async () => {
  const dir = withScenarios(doing("s", ""));
  const keyless = await dir.agentlab(["run", "--model", "openai:some-model"]);
  expect(keyless).toMatchObject({ exitCode: 2, output: expect.stringContaining("needs OPENAI_API_KEY") });
  const sweep = await dir.agentlab(["run", "--faults"]);
  expect(sweep).toMatchObject({ exitCode: 2, output: expect.stringContaining("nothing to rerun") });
});

test("with no chapters/, a bare run is exit 2, and a path or the config's globs find a monorepo's", async () => {
  const dir = project({ "packages/a/tests/one.ts": chapter(FAILS), "packages/b/tests/two.ts": chapter(doubling()) });
  expect(await dir.agentlab(["run"])).toMatchObject({ exitCode: 2, output: expect.stringContaining("agentlab init") });
  expect(ran(await dir.run(["packages/a/tests/one.ts"]))).toEqual([expect.stringMatching(/one failed$/)]);
  dir.write({ "agentlab.config.json": JSON.stringify({ chapters: ["packages/*/tests/*.ts"] }) });
  expect(ran(await dir.run())).toEqual([expect.stringMatching(/one failed$/), expect.stringMatching(/two passed$/)]);
});

test("chapters in subfolders run, and a recording that no scenario has is named", async () => {
  const dir = project({
    "chapters/c.ts": chapter(doubling()),
    "chapters/billing/cards/refunds.ts": chapter(FAILS),
    "recordings/c/renamed.json": "{}",
    "recordings/deleted/s.json": "{}",
  });
  const run = await dir.run();
  expect(ran(run)).toEqual([expect.stringMatching(/refunds failed$/), "c passed"]);
  expect(run.stderr).toMatch(/recordings\/c\/renamed\.json\s+recordings\/deleted\/s\.json/);
});

test("--failed reruns what an interrupt cut short or never reached, and not what passed", async () => {
  const hangs = doing("hangs", 'if (!process.env.MENDED) await sleep(log("hanging") && 1e6);');
  const dir = withScenarios([doing("passes", ""), hangs, doing("unreached", "")]);
  const first = dir.agentlab(["run"]);
  await eventually(() => dir.logged().length > 0, "the scenario began");
  first.child.kill("SIGINT");
  expect((await first).exitCode).toBe(130);
  expect((await dir.run(["--failed"], { MENDED: "1" })).statuses).toEqual({ hangs: "passed", unreached: "passed" });
});

test("merge refuses shards whose project files differ, and a shard with results missing", async () => {
  const top = 'import "../prompt.ts";';
  const dir = withScenarios([doubling("a"), doubling("b"), doubling("c")], { top }).write({ "prompt.ts": "// One" });
  const shard = (index, out) => dir.agentlab(["run", "--shard", `${index}/2`, "--out", out]);
  const merge = (...dirs) => dir.agentlab(["merge", ...dirs, "--out", "all"]);
  await Promise.all([shard(1, "one"), shard(2, "two")]);
  dir.write({ "prompt.ts": "// Two" });
  await shard(2, "changed");
  expect((await merge("one", "two")).exitCode).toBe(0);
  expect(await merge("one", "changed")).toMatchObject({
    exitCode: 2,
    output: expect.stringContaining("prompt.ts differs"),
  });
  const [file] = dir.files("one").filter((name) => name.endsWith("c.jsonl"));
  const lines = dir.read(file).split("\n");
  dir.write({
    [file]: `${lines
      .slice(
        0,
        lines.findLastIndex((line) => line.startsWith('{"summary"')),
      )
      .join("\n")}\n`,
  });
  expect((await merge("one", "two")).exitCode).toBe(2);
  rmSync(dir.path(file));
  expect(await merge("one", "two")).toMatchObject({ exitCode: 2, output: expect.stringContaining("lacks results") });
});

test("a scenario that alone brought its process down is not run again, and any other rerun is announced", async () => {
  const dies = doing("dies", 'await sleep(0); log("charged"); process.kill(process.pid, "SIGKILL");');
  const alone = withScenarios([dies, doing("next", "")]);
  expect((await alone.run()).statuses).toEqual({ dies: "errored", next: "passed" });
  expect(alone.logged()).toEqual(["charged"]);
  const waits = doing("waits", "if (globalThis.together) await sleep(1e6);");
  const shared = withScenarios([dies.replace("await", "globalThis.together = true; await"), waits]);
  const { output } = await shared.agentlab(["run", "--concurrency", "2"]);
  expect(output.match(/It runs again alone/g)).toHaveLength(2);
});

test("a stored result that is damaged is named, and breaks no later run", async () => {
  const dir = withScenarios([doubling("a"), doubling("b"), doubling("c")]);
  await dir.run();
  const [file] = dir.files("reports").filter((name) => name.endsWith("c.jsonl"));
  dir.write({
    [file]: dir.read(file).replace('"checks":[', '"checks":[null,').replaceAll('"attempts":[', '"attempts":[7,'),
  });
  const later = await dir.agentlab(["run", "--scenario", "c"]);
  expect(later).toMatchObject({ exitCode: 0, output: expect.stringContaining("c.jsonl") });
});
