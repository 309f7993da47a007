import fs from "node:fs";
import { reply } from "agentlab";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { readStore } from "../../src/results/latest.ts";
import { loadResult } from "../../src/results/run-reader.ts";
import { newRun, RunWriter } from "../../src/results/run-writer.ts";
import { isTrace } from "../../src/results/schemas.ts";
import { doubler, fakeProvider } from "../support/fake-provider.ts";
import { ask, doing, doubling, ping, runInMemory, shown, toolOf } from "../support/in-process.ts";
import { chapter, doubling as doublingSource, project } from "../support/project.ts";

/** Runs a chapter in the project as far as its pages, as `agentlab run` does. */
const runIn = (p, scenarios, options = {}) => runInMemory(scenarios, { project: p, pages: true, ...options });

const runFiles = (p) =>
  p
    .files("reports/runs")
    .filter((name) => name.endsWith("c.jsonl"))
    .sort();

test("any stored run reads back equal", () => {
  const { dir } = project();
  const text = fc.oneof(
    fc.string({ unit: "binary" }),
    fc.constantFrom("\0", "\u00001", ',"strings":[', "\ud800", "\n", "long ".repeat(20)),
  );
  const data = fc.oneof(fc.jsonValue(), fc.array(text), fc.dictionary(text, text));
  let round = 0;
  const property = fc.property(fc.uniqueArray(fc.tuple(text, data, text), { selector: ([name]) => name }), (rows) => {
    const out = `${dir}/${round++}`;
    const writer = new RunWriter(out, newRun(out, "p"));
    writer.addChapter({ id: "c", file: "c.ts", title: "t", source: "s", scenarios: rows.map(([name]) => ({ name })) });
    const results = rows.map(([scenario, value, output]) => ({
      summary: { chapter: "c", scenario, mode: "mock", trial: 1, status: "passed", answer: output, checks: [] },
      trace: { spans: [{ id: 0, notes: [{ data: value }] }], pool: [value, value], loops: [], output },
    }));
    for (const result of results) writer.addResult(result);
    const read = readStore(out).chapters[0].scenarios.flatMap((scenario) => scenario.results.map(loadResult));
    expect(JSON.stringify(read)).toBe(JSON.stringify(results));
  });
  fc.assert(property, { seed: 5, numRuns: 60 });
});

test("a hosted call of the wrong shape in a stored reply is damage", async () => {
  const { s: trace } = (await runInMemory(doubling("s"))).traces;
  const { reply } = trace.spans.find(({ kind }) => kind === "model").attempts[0];
  reply.hosted = [{ id: "a", name: "web_search", arguments: "{}", result: "found" }];
  expect(isTrace(trace)).toBe(true);
  reply.hosted[0].result = 5;
  expect(isTrace(trace)).toBe(false);
});

test("a message that every later call resends is stored once, on disk and in the page", async () => {
  const big = toolOf("big", () => `${"filler ".repeat(40)}needle`);
  const mock = [reply.call("big", {}), ...Array(8).fill(reply.call("ping", {})), reply.text("ok")];
  const p = project();
  await runIn(p, { name: "s", mock, run: (lab) => ask(lab, { tools: [big, ping] }) });
  for (const file of [runFiles(p)[0], "reports/c.html"]) expect(p.read(file).match(/needle/g)).toHaveLength(1);
});

describe("the latest results", () => {
  test("keep a live one through mock runs, skips and edits, while superseded mock runs are pruned", async () => {
    const { flags } = await fakeProvider(doubler);
    const p = project();
    await runIn(p, [doubling(), doubling("dropped")], flags);
    const edited = doubling("doubles", { modes: ["mock"] });
    await runIn(p, edited, { ...flags, source: "edited" });
    for (let n = 0; n < 3; n++) await runIn(p, edited, { source: "edited" });
    const page = p.read("reports/c.html");
    expect(page).toContain("That is 8.");
    expect(page).toMatch(/changed since/);
    expect(page).not.toContain(">dropped</a>");
    expect(runFiles(p)).toHaveLength(3);
  });

  test("move replaced live ones out of the way, and delete them only on request", async () => {
    const { flags } = await fakeProvider(doubler);
    const p = project();
    for (let n = 0; n < 3; n++) await runIn(p, doubling(), flags);
    const [archived] = p.files("reports/archive").filter((name) => name.endsWith("c.jsonl"));
    const mine = archived.replace("c.jsonl", "mine.txt");
    expect([runFiles(p).length, p.read(archived)]).toEqual([2, expect.stringContaining("That is 8.")]);
    await p.write({ [mine]: "keep" }).agentlab(["report", "--prune"]);
    expect(p.files("reports/archive")).toEqual([mine]);
  });

  test("drop an older run's extra trials, survive a chapter that stops loading, and forget one that is deleted", async () => {
    const { flags } = await fakeProvider(doubler);
    const p = project();
    for (const options of [{ id: "gone" }, {}, { ...flags, repeat: 3 }, flags]) await runIn(p, doubling(), options);
    expect(p.has("reports/gone.html")).toBe(true);
    fs.rmSync(p.path("chapters/gone.ts"));
    await p.write({ "chapters/c.ts": "oops(" }).run();
    expect(shown(p, { mode: ["live"] }).match(/scenario doubles/g)).toHaveLength(1);
    expect(p.has("reports/gone.html")).toBe(false);
  });
});

describe("files", () => {
  test("that agentlab did not write are left alone and named, and the results are kept", async () => {
    const p = project({ "chapters/c.ts": chapter(doublingSource()), "reports/c.html": "mine", "junit.xml": "mine" });
    const { exitCode, stderr } = await p.run(["--junit", "junit.xml"]);
    expect([exitCode, p.read("reports/c.html"), p.read("junit.xml")]).toEqual([2, "mine", "mine"]);
    expect(stderr).toMatch(/c\.html was not written by agentlab[\s\S]*junit\.xml was not/);
    expect(shown(p)).toContain("Eight: 8.");
  });

  test("lose only a torn last line, and a damaged line is named", async () => {
    const p = project();
    await runIn(p, [doubling("first"), doubling("second")]);
    const [file] = runFiles(p);
    const text = p.read(file);
    const torn = await p.write({ [file]: text.slice(0, -40) }).agentlab(["show", "c"]);
    expect([torn.exitCode, torn.stdout.match(/scenario \w+/g)]).toEqual([0, ["scenario first"]]);
    const damaged = await p.write({ [file]: text.replace('{"summary"', "<<<") }).agentlab(["report"]);
    expect([damaged.exitCode, damaged.stderr]).toEqual([2, expect.stringContaining("c.jsonl is damaged at line 3")]);
    expect(p.read("reports/c.html")).toContain("Eight: 8.");
  });

  test("in lab.dir are published as text that cannot run, and links are not followed", async () => {
    const p = project({ private: "not for the page" });
    await runIn(
      p,
      doing("s", ({ dir }) => {
        fs.writeFileSync(`${dir}/x.html`, "<script>1</script>");
        fs.symlinkSync(p.path("private"), `${dir}/link`);
      }),
    );
    expect(p.files("reports/runs").filter((name) => name.includes("/files/"))).toEqual([
      expect.stringMatching(/x\.html\.txt$/),
    ]);
  });
});

test("a live run that reaches no model costs no paid result, and leaves with the next live run", async () => {
  const [good, gone] = [
    await fakeProvider(doubler),
    await fakeProvider([{ status: 401, json: { error: "wrong key" } }]),
  ];
  const p = project();
  await runIn(p, doubling(), good.flags);
  for (let n = 0; n < 3; n++) await runIn(p, doubling(), gone.flags);
  expect(p.read("reports/c.html")).toMatch(/wrong key[\s\S]*That is 8\./);
  await runIn(p, doubling(), { ...good.flags, model: ["fake", "other"] });
  expect(p.read("reports/c.html")).not.toContain("wrong key");
});

test("a file in lab.dir that cannot be published costs only itself", async () => {
  const p = project();
  function run({ dir }) {
    for (const name of [`${"x".repeat(252)}.md`, "fine.txt"]) fs.writeFileSync(`${dir}/${name}`, "text");
  }
  expect((await runIn(p, doing("s", run))).exitCode).toBe(0);
  expect(p.read("reports/c.html")).toMatch(/Not published from lab\.dir: x+\.md[\s\S]*fine\.txt/);
});
