import fs from "node:fs";
import { describe, expect, test } from "vitest";
import { readStore } from "../../src/results/latest.ts";
import { RUN_FORMAT } from "../../src/results/run-format.ts";
import { doing, runInMemory, shown } from "../support/in-process.ts";
import { project, ROOT } from "../support/project.ts";

function fixture(name) {
  const p = project();
  fs.cpSync(`${ROOT}/tests/fixtures/${name}`, p.dir, { recursive: true });
  return p;
}

describe.each(Array.from({ length: RUN_FORMAT }, (_, n) => n + 1))("format %s", (format) => {
  test("has a run that opens whole", async () => {
    const p = fixture(`format-${format}`);
    const { runs, problems } = readStore(p.path("stored"));
    expect(problems).toEqual([]);
    expect(new Set(runs.flatMap(({ chapters }) => chapters[0].results.map((result) => result.format)))).toEqual(
      new Set([format]),
    );
    expect((await p.agentlab(["report", "--out", "stored"])).exitCode).toBe(0);
    const text = shown(p, { id: "sums", out: p.path("stored") });
    expect(text.match(/returned: 8/g)).toHaveLength(4);
    expect(text).toMatch(/model mock[\s\S]*model live.*20 in \/ 5 out[\s\S]*first token/);
    expect(p.read("stored/sums.html")).toMatch(/href="runs\/.*saved\.txt"/);
  });

  test("has recordings that replay", async () => {
    const p = fixture(`format-${format}`);
    expect(p.files("recordings").map((name) => JSON.parse(p.read(name)).format)).toEqual([format, format]);
    const { results } = await p.run(["--mode", "replay"]);
    expect(results.map(({ status, answer }) => `${status} ${answer}`)).toEqual(Array(2).fill("passed That is 8."));
  });
});

test("a run and a recording of a future format are refused by name, and kept", async () => {
  const p = fixture("future");
  const report = await p.agentlab(["report", "--out", "stored"]);
  expect([report.exitCode, report.stderr]).toEqual([2, expect.stringMatching(/run\.jsonl has format 999.*Upgrade/)]);
  const before = p.files("stored/runs");
  for (let n = 0; n < 3; n++) {
    const { results } = await runInMemory(
      doing("s", () => {}),
      { project: p, mode: ["replay"], out: "stored", pages: true },
    );
    expect(results[0].message).toMatch(/s\.json has format 999/);
  }
  expect(p.files("stored/runs")).toEqual(expect.arrayContaining(before));
});
