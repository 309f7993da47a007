import { describe, expect, test } from "vitest";
import { chooseChapters } from "../../src/cli/settings/selection.ts";
import { doubler, fakeProvider } from "../support/fake-provider.ts";
import { chapter, doing, doubling, project, withScenarios } from "../support/project.ts";

const failing = doubling("wrong").replace('check.answer("8")', 'check.answer("nine")');
const throwing = doing("throws", 'throw new Error("the roof fell in");');

describe("a run", () => {
  test("prints plain lines in a log, and ends with the counts and the page", async () => {
    const { stdout, exitCode } = await withScenarios(doubling()).agentlab(["run"]);
    expect(exitCode).toBe(0);
    expect(stdout).toMatch(/^Live is left out: no model is chosen.*\n✓ passed {2}c › doubles · mock · \d+ms\n/);
    expect(stdout).toMatch(/\n1 passed, 0 failed · .*\nPage: reports\/c\.html\n$/);
    expect(stdout).not.toContain("\u001b");
  });

  test("prints only JSON on standard output with --json", async () => {
    const p = withScenarios([doubling(), doing("noisy", 'console.log("chatter"); process.stdout.write("more");')], {
      top: 'console.log("at import");',
    });
    const { stdout, stderr } = await p.agentlab(["run", "--json"]);
    expect(JSON.parse(stdout)).toMatchObject({
      version: 1,
      errors: [],
      results: [
        {
          chapter: "c",
          scenario: "doubles",
          mode: "mock",
          model: null,
          trial: 1,
          fault: null,
          status: "passed",
          answer: "Eight: 8.",
        },
        { scenario: "noisy" },
      ],
    });
    expect(JSON.parse(stdout).results[0].usage).toEqual({});
    expect(stderr).toContain("at import");
    expect(p.read("reports/c.html")).toContain("chatter\nmore");
  });

  test.each([
    ["a failed check", [doubling(), failing], {}, 1],
    ["an error, over a failure", [failing, throwing], {}, 3],
    ["a chapter that does not load, over an error", [throwing], { "chapters/d.ts": "export default 1 +;" }, 2],
    ["only skipped results", [doubling("later", 'skip: "not yet"')], {}, 2],
    ["a skipped result beside a pass", [doubling(), doubling("later", "skip: true")], {}, 0],
  ])("exits by %s, and still writes the page", async (_what, scenarios, files, code) => {
    const p = withScenarios(scenarios).write(files);
    expect((await p.run()).exitCode).toBe(code);
    expect(p.has("reports/c.html")).toBe(true);
  });

  test("shows a throw with its place in the user's source, and no frame of ours", async () => {
    const { stdout } = await withScenarios(throwing).agentlab(["run"]);
    expect(stdout).toMatch(/the roof fell in\n.*chapters\/c\.ts:\d+/);
    expect(stdout).not.toContain("dist/");
  });

  test("keeps a scenario's text from acting on the terminal or a CI runner", async () => {
    const text = JSON.stringify("\u001b]0;title\u0007\n::error::forged\n##[error]forged");
    const { output } = await withScenarios(doing("s", `throw new Error(${text});`), {
      top: `console.log(${text});`,
    }).agentlab(["run"]);
    expect(output).toContain("forged");
    for (const live of ["\u001b", "\u0007", "\n::", "##["]) expect(output).not.toContain(live);
  });

  test("says first where live goes, and runs both modes", async () => {
    const { url, port } = await fakeProvider(doubler);
    const { stdout } = await withScenarios(doubling()).agentlab(["run", "--model", "m", "--base-url", url]);
    expect(stdout.split("\n")[0]).toBe(`Live: m at 127.0.0.1:${port}, with a limit of 1000 calls.`);
    expect(stdout).toContain("2 passed");
  });

  test("finishes its pages when the reader of its output has gone", async () => {
    const p = withScenarios(doubling());
    const running = p.agentlab(["run"]);
    running.child.stdout.destroy();
    expect((await running).exitCode).toBe(0);
    expect(p.has("reports/c.html")).toBe(true);
  });
});

describe("selection", () => {
  const book = () =>
    project({
      "chapters/ch1_a.ts": chapter([doubling("sum"), doubling("sum_twice")]),
      "chapters/ch12_b/index.ts": chapter(doubling("sum_thrice")),
    });

  test.each([
    [["ch1"], ["ch1_a"]],
    [["ch12_b"], ["ch12_b"]],
    [["./chapters/ch12_b/"], ["ch12_b"]],
    [["chapters/ch12_b/index.ts", "ch12"], ["ch12_b"]],
  ])("%j selects %j", (names, ids) => {
    expect(chooseChapters(names, { project: book().dir }).files.map(({ id }) => id)).toEqual(ids);
  });

  test.each([
    [["ch1"], ["sum", "sum_twice"]],
    [["--scenario", "sum"], ["sum"]],
    [
      ["--scenario", "sum_t"],
      ["sum_thrice", "sum_twice"],
    ],
  ])("%j runs %j", async (args, names) => {
    expect(Object.keys((await book().run(args)).named).sort()).toEqual(names);
  });

  test("list names chapters and scenarios, and runs nothing", async () => {
    const p = withScenarios(doubling(), { fields: 'setup: () => log("setup"),' });
    expect((await p.agentlab(["list"])).stdout).toBe("c · A test\n  doubles\n");
    expect(p.logged()).toEqual([]);
  });

  test("with no chapters/, a shipped one runs by name and without its config, and a bare run says what to do", async () => {
    const { results, stderr, exitCode } = await project().run(["ch12"]);
    expect([exitCode, results.filter(({ mode }) => mode === "mock").length]).toEqual([0, 2]);
    expect(stderr).toMatch(/no model is chosen/);
    expect(await project().run()).toMatchObject({
      exitCode: 2,
      results: [],
      stderr: expect.stringMatching(/agentlab init.*ship with agentlab/),
    });
  });
});

describe("bad input", () => {
  test.each([
    [["run", "zebra"], /No chapter matches "zebra". Choose from: c\./],
    [["run", "--scenario", "zebra"], /No scenario matches "zebra". Choose from: doubles/],
    [["run", "--scenario", ""], /--scenario.*empty/],
    [["run", "--mode", "mok"], /mock, live, replay/],
    [["run", "--timeout", "-1"], /--timeout.*seconds/],
    [["run", "--repeat", "1.5"], /--repeat.*whole number/],
    [["run", "--shard", "3/2"], /I\/N/],
    [["run", "--modle", "x"], /--model/],
    [["run", "--model", "gpt"], /no known provider.*--base-url/],
    [["run", "--model", "m", "--base-url", "localhost:8080"], /--base-url is not an http/],
    [["run", "--mode", "live", "--model", "groq:x"], /GROQ_API_KEY/],
    [["run", "--mode", "mock", "--record"], /--record is for live/],
    [["run", "--mode", "live", "--faults"], /mock only/],
    [["run", "--record", "--model", "ollama:a", "--model", "ollama:b"], /one model/],
    [["run", "--out", "chapters/c.ts"], /Could not write chapters\/c\.ts.*in the way/],
    [["report", "--out", "nowhere"], /nowhere holds no results/],
    [["launch"], /unknown command/],
  ])("%j exits 2 with the cause", async (args, cause) => {
    const { exitCode, stderr } = await withScenarios(doubling()).agentlab(args);
    expect(stderr).toMatch(cause);
    expect(stderr).not.toMatch(/\n\s+at /);
    expect(exitCode).toBe(2);
  });

  test("a server that is not there is an error that names it", async () => {
    const provider = await fakeProvider([]);
    provider.close();
    const { results, exitCode } = await withScenarios(doubling()).run(provider.live);
    expect(exitCode).toBe(3);
    expect(results[0].message).toMatch(new RegExp(`ECONNREFUSED 127.0.0.1:${provider.port}.*base URL`));
  });
});

describe("init", () => {
  test("writes a chapter that passes", async () => {
    const p = project();
    await p.agentlab(["init"]);
    expect((await p.run()).statuses).toEqual({ looks_up_the_price: "passed" });
  });

  test("overwrites nothing", async () => {
    const mine = { "chapters/prices.ts": "// mine", "agentlab.config.json": "{}" };
    const p = project(mine);
    expect((await p.agentlab(["init"])).exitCode).toBe(0);
    for (const [name, text] of Object.entries(mine)) expect(p.read(name)).toBe(text);
  });
});
