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

describe("the facts that format 2 kept only in words", () => {
  function opened(out) {
    const p = fixture("format-2-shop");
    const summaries = readStore(p.path(out)).runs[0].chapters[0].results.map(({ summary }) => summary);
    return { p, summaries, text: shown(p, { id: "shop", out: p.path(out) }) };
  }

  test("an update keeps its old run beside the new one", async () => {
    const { p, summaries, text } = opened("updated");
    expect(summaries.find(({ mode }) => mode === "replay").miss).toMatchObject({ isInTool: false });
    expect(text).toMatch(/model replay.*responded with: Order 7 has shipped/);
    await p.agentlab(["report", "--out", "updated"]);
    expect(p.read("updated/shop.html")).toContain("<del>[-briefly-]</del><ins>{+in one sentence+}</ins>");
  });

  test("a sweep keeps what the agent did under each fault", () => {
    const { summaries, text } = opened("swept");
    expect(text).toContain("faults: ✓ 32 recovered  ↑ 2 threw");
    expect(summaries.find(({ fault }) => fault?.name === "out_of_tokens").faultOutcome).toMatchObject({
      mark: "threw",
      did: expect.stringContaining("reported that it was cut off"),
    });
  });

  test("an interrupted result is known as one", () => {
    expect(opened("interrupted").summaries).toMatchObject([{ status: "skipped", interrupted: true }]);
  });

  test("a token from the environment need not be set in order to replay", async () => {
    expect((await fixture("format-2-shop").run(["--mode", "replay"])).statuses).toEqual({ "looks up": "passed" });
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
