import { writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { check } from "agentlab";
import { expect, test } from "vitest";
import { githubAnnotations } from "../../src/report/github.ts";
import { scenarios } from "../scenario/own-agent.ts";
import { ask, runInMemory } from "../support/in-process.ts";

test("a scenario that ran in no mode errors, unless its modes, its skip or --mode left it out", async () => {
  const list = scenarios(
    {
      "no script": {},
      "no check for mock": { mock: [], run: () => "a", checks: [check.rubric("It is polite.")] },
      modes: { modes: ["live"] },
      skip: { skip: "Not yet." },
    },
    { run: ask },
  );
  const { statuses, exitCode } = await runInMemory(list);
  expect(statuses).toEqual({
    "no script": "errored",
    "no check for mock": "errored",
    modes: "skipped",
    skip: "skipped",
  });
  expect(exitCode).toBe(3);
  expect(new Set(Object.values((await runInMemory(list, { mode: ["mock"] })).statuses))).toEqual(new Set(["skipped"]));
});

test("published files have names that upload-artifact takes, and none is lost", async () => {
  const names = ["12:30.json", "12_30.json", 'a"<b>|*?.txt', ".hidden.log"];
  const run = (lab) => names.map((name) => writeFileSync(join(lab.dir, name), "{}"));
  const { project } = await runInMemory({ name: "s", mock: [], run });
  const published = project.files("reports").filter((path) => path.includes("/files/"));
  expect(published).toHaveLength(names.length);
  expect(published.filter((path) => /["*:<>?|]|^\./.test(basename(path)))).toEqual([]);
});

test("GitHub's ten annotations go to failures, each scenario first, and name files from the repository's root", () => {
  const failed = (scenario, fault) => ({
    chapter: "c",
    scenario,
    mode: "mock",
    trial: 1,
    status: "failed",
    checks: [],
    message: "No.",
    fault,
  });
  const faults = Array.from({ length: 12 }, (_, call) => failed("swept", { name: "http_500", call }));
  const models = faults.map((_, at) => ({ ...failed("many"), mode: "live", target: `m${at}` }));
  const chapters = [{ id: "c", file: "chapters/c.ts" }];
  const lines = githubAnnotations(
    { summaries: [...faults, ...models, failed("last")], errors: [{ message: "Other." }], chapters },
    "packages/bot",
  );
  expect(lines).toHaveLength(10);
  expect(lines[1]).toContain("last");
  for (const line of lines) expect(line).toMatch(/^::error file=packages\/bot\/chapters\/c\.ts,/);
});
