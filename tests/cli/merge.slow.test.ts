import { describe, expect, test } from "vitest";
import { doubler, fakeProvider } from "../support/fake-provider.ts";
import { chapter, doing, doubling, withScenarios } from "../support/project.ts";

const many = (count, wrong = -1) =>
  Array.from({ length: count }, (_, n) =>
    n === wrong ? doubling(`n${n}`).replace("Eight: 8.", "No idea.") : doubling(`n${n}`),
  );

describe("shards", () => {
  async function sharded(scenarios, count) {
    const p = withScenarios(scenarios);
    const runs = [];
    for (let n = 1; n <= count; n++) runs.push(await p.run(["--shard", `${n}/${count}`, "--out", `s${n}`]));
    return { p, runs };
  }

  test("cover each scenario once, and merge exits with the whole verdict", async () => {
    const { p, runs } = await sharded(many(5, 3), 2);
    expect(runs.flatMap((run) => Object.keys(run.named)).sort()).toEqual(["n0", "n1", "n2", "n3", "n4"]);
    const merged = await p.agentlab(["merge", "s2", "s1", "--junit", "all.xml"]);
    expect([merged.exitCode, p.read("all.xml").match(/<testcase /g).length]).toEqual([1, 5]);
    expect(merged.stdout).toContain("4 passed, 1 failed");
  });

  test("may be empty, and carry their files into the merge", async () => {
    const body = 'const path = lab.dir + "/a.txt"; appendFileSync(path, "kept"); lab.note("file", { path });';
    const { p, runs } = await sharded(doing("s", body), 2);
    expect(runs.map((run) => run.exitCode)).toEqual([0, 0]);
    expect((await p.agentlab(["merge", "s1", "s2"])).exitCode).toBe(0);
    const [, link] = p.read("reports/c.html").match(/href="(runs[^"]+)"/);
    expect(p.read(`reports/${link}`)).toBe("kept");
  });

  test("that are missing, repeated or from another source are refused", async () => {
    const { p } = await sharded(many(2), 2);
    p.write({ "chapters/c.ts": chapter(many(3)) });
    await p.run(["--shard", "2/2", "--out", "later"]);
    for (const [dirs, cause] of [
      [["s1"], "Shard 2/2 is missing"],
      [["s1", "s1", "s2"], "given twice"],
      [["s1", "later"], "different runs"],
      [["s1", "absent"], "absent holds no run"],
    ]) {
      const { exitCode, stderr } = await p.agentlab(["merge", ...dirs]);
      expect([exitCode, stderr]).toEqual([2, expect.stringContaining(cause)]);
    }
    expect(p.has("reports")).toBe(false);
  });
});

test("merge refuses shards of which only some ran live", async () => {
  const { url } = await fakeProvider(doubler);
  const p = withScenarios(many(2));
  await p.run(["--shard", "1/2", "--out", "a", "--model", "m", "--base-url", url]);
  await p.run(["--shard", "2/2", "--out", "b"]);
  expect(await p.agentlab(["merge", "a", "b"])).toMatchObject({
    exitCode: 2,
    stderr: expect.stringContaining("modes"),
  });
});
