import { describe, expect, test } from "vitest";
import { doing, eventually, expectToEnd, withScenarios } from "../support/project.ts";

const TOP = `import { existsSync, readFileSync } from "node:fs";
import { isAlive as isRunning } from "${new URL("../support/is-alive.mjs", import.meta.url)}";
const node = (lab, file, options) => lab.spawn(process.execPath, [file], options);
const started = async () => { while (!existsSync("pid") || !readFileSync("pid", "utf8")) await sleep(10); };`;

const withChild = (files, ...scenarios) => withScenarios(scenarios, { top: TOP }).write(files);

const IDLER =
  'import { writeFileSync } from "node:fs"; writeFileSync("pid", String(process.pid)); setInterval(() => {}, 1000);';

describe("a child does not outlive its result", () => {
  const DIRECT = 'node(lab, "idler.mjs")';
  const WRAPPED = `lab.spawn("sh", ["-c", '"$0" idler.mjs; true', process.execPath])`;
  const LEFT_BEHIND = `await lab.spawn("sh", ["-c", '"$0" idler.mjs &', process.execPath])`;

  test.each([
    ["when the scenario returns", `${DIRECT}; await started();`],
    ["when the scenario throws", `${DIRECT}; await started(); throw new Error("No.");`],
    ["when a shell stands between them", `${WRAPPED}; await started();`],
    ["when its own parent has gone", `${LEFT_BEHIND}; await started();`],
  ])("%s", async (_when, body) => {
    // The next scenario looks, since the end of the run would kill it anyway.
    const next = doing("next", 'while (isRunning(readFileSync("pid", "utf8"))) await sleep(10);', "timeoutMs: 10_000");
    const p = withChild({ "idler.mjs": IDLER }, doing("first", body), next);
    expect((await p.run(["--concurrency", "1"])).statuses.next).toBe("passed");
  });

  test("when the scenario times out in a busy loop", async () => {
    const p = withChild(
      { "idler.mjs": IDLER },
      doing("s", `${WRAPPED}; await started(); for (;;);`, "timeoutMs: 4000"),
    );
    expect((await p.run()).statuses.s).toBe("errored");
    await expectToEnd(p.read("pid"));
  });

  test("when agentlab itself is killed", async () => {
    const p = withChild({ "idler.mjs": IDLER }, doing("s", `await ${WRAPPED};`));
    const running = p.agentlab(["run"]);
    await eventually(() => p.has("pid") && p.read("pid"), "the child starts");
    running.child.kill("SIGKILL");
    await expectToEnd(p.read("pid"));
  });
});
