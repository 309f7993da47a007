import fs from "node:fs";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { readStore } from "../../src/results/latest.ts";
import { loadResult } from "../../src/results/run-reader.ts";
import { RunWriter } from "../../src/results/run-writer.ts";
import { doubler, fakeProvider, says } from "../support/fake-provider.ts";
import {
  CLI,
  chapter,
  doing,
  doubling,
  eventually,
  execute,
  project,
  ROOT,
  withScenarios,
} from "../support/project.ts";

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
    const writer = new RunWriter(out, new Date(), { project: "p", discovered: ["c"] });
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

test("a message that every later call resends is stored once, on disk and in the page", async () => {
  const top =
    'const big = defineTool({ name: "big", description: "", input: z.object({}), run: () => "filler ".repeat(40) + "needle" });';
  const p = withScenarios(
    '{ name: "s", mock: [reply.call("big", {}), ...Array(8).fill(reply.call("ping", {})), reply.text("ok")], run: (lab) => ask(lab, { tools: [big, ping] }) }',
    { top },
  );
  await p.run();
  for (const file of [runFiles(p)[0], "reports/c.html"]) expect(p.read(file).match(/needle/g)).toHaveLength(1);
});

describe("the latest results", () => {
  test("keep a live one through mock runs, skips and edits, while superseded mock runs are pruned", async () => {
    const { live } = await fakeProvider(doubler);
    const p = withScenarios([doubling(), doubling("dropped")]);
    await p.run(live);
    p.write({ "chapters/c.ts": chapter(doubling("doubles", 'modes: ["mock"]')) });
    await p.run(live);
    for (let n = 0; n < 3; n++) await p.run();
    const page = p.read("reports/c.html");
    expect(page).toContain("That is 8.");
    expect(page).toMatch(/changed since/);
    expect(page).not.toContain("dropped");
    expect(runFiles(p)).toHaveLength(3);
  });

  test("move replaced live ones out of the way, and delete them only on request", async () => {
    const { live } = await fakeProvider(doubler);
    const p = withScenarios(doubling());
    for (let n = 0; n < 3; n++) await p.run(live);
    const [archived] = p.files("reports/archive").filter((name) => name.endsWith("c.jsonl"));
    const mine = archived.replace("c.jsonl", "mine.txt");
    expect([runFiles(p).length, p.read(archived)]).toEqual([2, expect.stringContaining("That is 8.")]);
    await p.write({ [mine]: "keep" }).agentlab(["report", "--prune"]);
    expect(p.files("reports/archive")).toEqual([mine]);
  });

  test("drop an older run's extra trials, survive a chapter that stops loading, and forget one that is deleted", async () => {
    const { live } = await fakeProvider(doubler);
    const p = withScenarios(doubling()).write({ "chapters/gone.ts": chapter(doubling()) });
    await p.run();
    await p.run(["c", ...live, "--repeat", "3"]);
    await p.run(["c", ...live]);
    fs.rmSync(p.path("chapters/gone.ts"));
    await p.write({ "chapters/c.ts": "oops(" }).run();
    expect((await p.agentlab(["show", "c", "--mode", "live"])).stdout.match(/scenario doubles/g)).toHaveLength(1);
    expect(p.has("reports/gone.html")).toBe(false);
  });

  test("include all of several runs made at once", async () => {
    const ids = ["a", "b", "c", "d"];
    const p = project(Object.fromEntries(ids.map((id) => [`chapters/${id}.ts`, chapter(doubling(`of_${id}`))])));
    const runs = await Promise.all(ids.map((id) => p.run([id])));
    expect(runs.map((run) => run.exitCode)).toEqual([0, 0, 0, 0]);
    for (const id of ids) {
      expect(p.read("reports/index.html")).toContain(`${id}.html`);
      expect(p.read(`reports/${id}.html`)).toContain(`of_${id}`);
    }
  });
});

describe("files", () => {
  test("that agentlab did not write are left alone and named, and the results are kept", async () => {
    const p = withScenarios(doubling()).write({ "reports/c.html": "mine", "junit.xml": "mine" });
    const { exitCode, stderr } = await p.run(["--junit", "junit.xml"]);
    expect([exitCode, p.read("reports/c.html"), p.read("junit.xml")]).toEqual([2, "mine", "mine"]);
    expect(stderr).toMatch(/c\.html was not written by agentlab[\s\S]*junit\.xml was not/);
    expect((await p.agentlab(["show", "c"])).stdout).toContain("Eight: 8.");
  });

  test("lose only a torn last line, and a damaged line is named", async () => {
    const p = withScenarios([doubling("first"), doubling("second")]);
    await p.run();
    const [file] = runFiles(p);
    const text = p.read(file);
    const torn = await p.write({ [file]: text.slice(0, -40) }).agentlab(["show", "c"]);
    expect([torn.exitCode, torn.stdout.match(/scenario \w+/g)]).toEqual([0, ["scenario first"]]);
    const damaged = await p.write({ [file]: text.replace('{"summary"', "<<<") }).agentlab(["report"]);
    expect([damaged.exitCode, damaged.stderr]).toEqual([2, expect.stringContaining("c.jsonl is damaged at line 2")]);
    expect(p.read("reports/c.html")).toContain("Eight: 8.");
  });

  test("in lab.dir are published as text that cannot run, and links are not followed", async () => {
    const body =
      'appendFileSync(lab.dir + "/x.html", "<script>1</script>"); (await import("node:fs")).symlinkSync(process.cwd() + "/private", lab.dir + "/link");';
    const p = withScenarios(doing("s", body)).write({ private: "not for the page" });
    await p.run();
    expect(p.files("reports/runs").filter((name) => name.includes("/files/"))).toEqual([
      expect.stringMatching(/x\.html\.txt$/),
    ]);
  });

  test("that cannot grow give a clear error and no pass", async () => {
    const p = withScenarios('{ name: "s", mock: [], run: (lab) => lab.note("n", "x".repeat(2e6)) }');
    const limited = `trap '' XFSZ; ulimit -f 1000; exec "${process.execPath}" "${CLI}" run`;
    const { exitCode, stderr } = await execute("bash", ["-c", limited], { cwd: p.dir });
    expect([exitCode, stderr]).toEqual([2, expect.stringMatching(/^Could not write reports.*c\.jsonl: /)]);
    expect((await p.agentlab(["report"])).exitCode).toBe(0);
  });
});

describe("stored formats", () => {
  function fixture(name) {
    const p = project();
    fs.cpSync(`${ROOT}/tests/fixtures/${name}`, p.dir, { recursive: true });
    return p;
  }

  test("a run of format 1 opens whole", async () => {
    const p = fixture("format-1");
    expect((await p.agentlab(["report", "--out", "stored"])).exitCode).toBe(0);
    const { stdout } = await p.agentlab(["show", "sums", "--out", "stored"]);
    expect(stdout.match(/returned: 8/g)).toHaveLength(4);
    expect(stdout).toMatch(/model mock[\s\S]*model live.*20 in \/ 5 out[\s\S]*first token/);
    expect(p.read("stored/sums.html")).toMatch(/href="runs\/.*saved\.txt"/);
  });

  test("a recording of format 1 replays", async () => {
    const { results } = await fixture("format-1").run(["--mode", "replay"]);
    expect(results.map(({ status, answer }) => `${status} ${answer}`)).toEqual(Array(2).fill("passed That is 8."));
  });

  test("a run and a recording of a future format are refused by name, and kept", async () => {
    const p = fixture("future");
    const report = await p.agentlab(["report", "--out", "stored"]);
    expect([report.exitCode, report.stderr]).toEqual([2, expect.stringMatching(/run\.jsonl has format 999.*Upgrade/)]);
    const before = p.files("stored/runs");
    for (let n = 0; n < 3; n++) {
      expect((await p.run(["--mode", "replay", "--out", "stored"])).results[0].message).toMatch(
        /s\.json has format 999/,
      );
    }
    expect(p.files("stored/runs")).toEqual(expect.arrayContaining(before));
  });
});

test("a live run that reaches no model costs no paid result, and leaves with the next live run", async () => {
  const [good, gone] = [
    await fakeProvider(doubler),
    await fakeProvider([{ status: 401, json: { error: "wrong key" } }]),
  ];
  const p = withScenarios(doubling());
  await p.run(good.live);
  for (let n = 0; n < 3; n++) await p.run(gone.live);
  expect(p.read("reports/c.html")).toMatch(/wrong key[\s\S]*That is 8\./);
  await p.run([...good.live, "--model", "other"]);
  expect(p.read("reports/c.html")).not.toContain("wrong key");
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

test("a file in lab.dir that cannot be published costs only itself", async () => {
  const p = withScenarios(
    doing(
      "s",
      'for (const name of ["x".repeat(252) + ".md", "fine.txt"]) appendFileSync(lab.dir + "/" + name, "text");',
    ),
  );
  expect((await p.run()).exitCode).toBe(0);
  expect(p.read("reports/c.html")).toMatch(/Not published from lab\.dir: x+\.md[\s\S]*fine\.txt/);
});

test("a store that cannot be written stops the live calls", async () => {
  const provider = await fakeProvider(doubler);
  const scenarios = [
    doing("big", 'lab.note("n", "x".repeat(2e6));'),
    ...Array.from({ length: 20 }, (_, n) => doubling(`n${n}`)),
  ];
  const p = withScenarios(scenarios).write({ "chapters/d.ts": chapter(doubling()) });
  const limited = `trap '' XFSZ; ulimit -f 1000; exec "${process.execPath}" "${CLI}" run --concurrency 1 ${provider.live.join(" ")}`;
  expect((await execute("bash", ["-c", limited], { cwd: p.dir })).exitCode).toBe(2);
  expect(provider.requests).toEqual([]);
});
