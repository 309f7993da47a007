// What a page says must be so.
import { rmSync } from "node:fs";
import { check, defineTool, reply, z } from "agentlab";
import { describe, expect, test } from "vitest";
import { cases, runCases } from "../support/cases.ts";
import { asks, doubler, fakeProvider, says, toolCall } from "../support/fake-provider.ts";
import { doubling, runHere } from "../support/in-process.ts";
import * as files from "../support/project.ts";

const textOf = (html) =>
  html
    .replace(/<(script|style)[^>]*>.*?<\/\1>/gs, "")
    .replace(/<[^>]+>/g, "")
    .replace(/&quot;|&#x27;|&#x3D;/g, (entity) => ({ "&quot;": '"', "&#x27;": "'", "&#x3D;": "=" })[entity]);
const pageOf = (dir, name = "c") => textOf(dir.read(`reports/${name}.html`));

describe("arguments", () => {
  const act = defineTool({
    name: "act",
    description: "",
    input: z.object({ x: z.any(), why: z.any().optional() }),
    run: () => "ok",
  });

  /** Runs a named loop that makes these calls, one in each turn, under mock and live. */
  async function compared(scripted, live, checks) {
    const { flags } = await fakeProvider([
      ...live.map((args, at) => asks(toolCall("act", args, `c${at}`))),
      says("Done."),
    ]);
    const mock = [...scripted.map((args) => reply.call(act, args)), reply.text("Done.")];
    const run = (lab) => lab.loop({ name: "clerk", prompt: "Go.", tools: [act] });
    const { project } = await runHere(
      { name: "s", mock, run, checks },
      { ...flags, mode: ["mock", "live"], pages: true },
    );
    return project;
  }

  test.each([
    ["SELECT id FROM orders LIMIT 1", "DELETE FROM orders WHERE 1=1", "DELETE FROM orders WHERE 1=1"],
    ["approve", "do not approve", "do not approve"],
    ["York", "New York", "New York"],
    ["2027-01-04T09:00:00.000Z", "2031-12-25T23:00:00.000Z", "2031-12-25T23:00:00.000Z"],
    [20, "20", '"20"'],
  ])("%j against %j is a difference if a check failed on it", async (x, given, shown) => {
    const dir = await compared(
      [{ why: "as you asked me to", x }],
      [{ why: "since that is what you want", x: given }],
      [check.calledTool(act, { x })],
    );
    expect(pageOf(dir)).toContain(`At turn 1 of clerk, live gave act x=${shown} where the script gave x=${x}.`);
  });

  test("only the step that failed the check is marked, though an innocent call to the tool comes later", async () => {
    const dir = await compared(
      [{ x: "York" }, { x: "Leeds" }],
      [{ x: "New York" }, { x: "Leeds" }],
      [check.calledTool(act, { x: "York" })],
    );
    const marked = dir.read("reports/c.html").match(/class="cell span failing">.*?<\/p>/gs);
    expect(marked.map(textOf)).toEqual([expect.stringContaining("x=New York")]);
  });

  const markedIn = (dir) =>
    dir
      .read("reports/c.html")
      .match(/class="cell span failing">.*?<\/p>/gs)
      .map(textOf);

  test("of two calls that miss, the one is marked with which the script passed", async () => {
    const dir = await compared(
      [{ x: "Paris" }, { x: "York" }],
      [{ x: "paris" }, { x: "New York" }],
      [check.calledTool(act, { x: "York" })],
    );
    expect(pageOf(dir)).toContain("At turn 2 of clerk, live gave act x=New York where the script gave x=York.");
    expect(markedIn(dir)).toEqual([expect.stringContaining("x=New York")]);
  });

  test("a call too many leads to the argument that made it one", async () => {
    const dir = await compared(
      [{ x: "Paris" }, { x: "New York" }, { x: "York" }],
      [{ x: "paris" }, { x: "York" }, { x: "York" }],
      [check.calledTool(act, { x: "York" }, { times: 1 })],
    );
    expect(pageOf(dir)).toContain("At turn 2 of clerk, live gave act x=York where the script gave x=New York.");
  });

  test("a forbidden call comes before a harmless difference", async () => {
    const dir = await compared([{ x: 1 }], [{ x: 2 }, { x: 9 }], [check.calledTool(act, { x: 9 }, { times: 0 })]);
    expect(pageOf(dir)).toContain("At turn 2 of clerk, live made a call to act that the script did not.");
  });

  test("ids that differ only past JavaScript's digits differ", async () => {
    const [a, b] = ["1234567890123456789", "1234567890123456711"];
    const dir = await compared([`{"x":${a}}`], [`{"x":${b}}`], []);
    expect(pageOf(dir)).toContain(`live gave act x=${b} where the script gave x=${a}.`);
  });

  test("beside a failure that names no argument, each change is quoted", async () => {
    const dir = await compared(
      [{ why: "please do it for me", x: "SELECT id FROM orders LIMIT 1" }],
      [{ why: "kindly do it for me", x: "DELETE FROM orders WHERE 1=1" }],
      [check.that("reads", ({ toolCalls }) => toolCalls[0].args.x.startsWith("SELECT"))],
    );
    expect(pageOf(dir)).toMatch(/The same tools were called.*kindly.*; live gave act x=DELETE/);
  });

  test("a line that passed over some says so, and beside a failure says what they were", async () => {
    const sides = [[{ x: "approve" }], [{ x: "do not approve" }]];
    expect(pageOf(await compared(...sides, []))).toContain(
      "The paths are the same, passing over other words in act's x.",
    );
    const failed = await compared(...sides, [
      check.that("approves", ({ toolCalls }) => toolCalls[0].args.x === "approve"),
    ]);
    expect(pageOf(failed)).toMatch(/The same tools were called.*x=do not approve where the script gave x=approve/);
    expect(failed.read("reports/c.html")).not.toContain("cell span failing");
  });
});

describe("an old result", () => {
  const own = {
    "agent.ts": "export const n = 1;",
    "cases.jsonl": "{}",
    "tool.sh": "true",
    "rows.csv": "a",
    "prompt.md": "b",
  };
  const top = `import "../agent.ts"; import { createReadStream, promises, readFileSync } from "node:fs"; readFileSync("cases.jsonl");
    await createReadStream("rows.csv").toArray(); await (await promises.open("prompt.md")).close();`;
  const spawning = files.doing("spawns", 'await lab.spawn("sh", ["tool.sh"]); log(readFileSync("package.json"));');

  test.each(Object.keys(own))(
    "is marked, also by report, once %s has changed, and no longer when that is undone",
    async (file) => {
      const chapters = {
        "chapters/c.ts": files.chapter(spawning, { top }),
        "chapters/other.ts": files.chapter(files.doubling()),
      };
      const dir = files.project({ ...own, ...chapters, "package.json": "{}" });
      await dir.run();
      expect(pageOf(dir)).not.toContain("changed since");
      dir.write({ [file]: `${own[file]}\n` });
      await dir.agentlab(["report"]);
      for (const name of ["c", "index"]) expect(pageOf(dir, name)).toContain(`${file} has changed since`);
      expect(pageOf(dir, "other")).not.toContain("changed since");
      await dir.write({ [file]: own[file] }).run(["other"]);
      expect(pageOf(dir)).not.toContain("changed since");
      expect(pageOf(dir)).toMatch(/passed mock · \d{4}-\d\d-\d\d/);
    },
  );

  test("is marked when a file beside its project, in the same repository, has changed", async () => {
    const chapter = files.chapter(files.doubling(), {
      top: 'import { readFileSync } from "node:fs"; readFileSync("../prompt.md");',
    });
    const dir = files.project({ ".git/HEAD": "", "prompt.md": "a", "app/chapters/c.ts": chapter });
    const inApp = (command) => files.execute(process.execPath, [files.CLI, command], { cwd: dir.path("app") });
    await inApp("run");
    dir.write({ "prompt.md": "b" });
    await inApp("report");
    expect(dir.read("app/reports/c.html")).toContain("prompt.md has changed since");
  });

  test("is named when its scenario has been renamed", async () => {
    const { project } = await runHere(doubling("before"), (await fakeProvider(doubler)).flags);
    await runHere(doubling("after"), { project, pages: true });
    expect(pageOf(project)).toContain('Live ran for "before", which no scenario is called now.');
    expect(pageOf(project)).not.toContain("no live results");
  });
});

describe("the index", () => {
  test("keeps a chapter that does not load flagged, until it runs or is gone", async () => {
    const dir = files.project({
      "chapters/a.ts": files.chapter(files.doubling()),
      "chapters/b.ts": files.chapter(files.doubling()),
    });
    await dir.run();
    await dir.write({ "chapters/a.ts": "export default {{{", "chapters/never.ts": "export default {{{" }).run();
    for (let n = 0; n < 3; n++) await dir.run(["b"]);
    expect(pageOf(dir, "index")).toMatch(
      /chapters\/a\.ts did not load.*chapters\/never\.ts did not load.*! did not load/s,
    );
    rmSync(dir.path("chapters/never.ts"));
    await dir.write({ "chapters/a.ts": dir.read("chapters/b.ts") }).run(["a"]);
    expect(pageOf(dir, "index")).not.toContain("not load");
  });

  test("has one row for each model, and counts only the calls that were sent", async () => {
    const { project } = await runCases(cases(2), () => 1, { id: "a", model: ["x", "y"] });
    await runCases(cases(2), () => 1, { id: "b", model: ["x"], project, maxCalls: 1, pages: true });
    const [head] = pageOf(project, "index").split("failures only");
    expect(head.match(/^ *live.*/gm)).toEqual([
      expect.stringMatching(/live x ✓ 3 passed ! 1 errored.* 3 calls/),
      expect.stringMatching(/live y ✓ 2 passed.* 2 calls/),
    ]);
  });
});

test("a step has the same id when scenarios and steps come before it", async () => {
  const idsOf = async (...scenarios) =>
    (await runHere(scenarios, { pages: true })).project.read("reports/c.html").match(/(?<=id=")s-doubles[^"]*/g);
  const longer = doubling("doubles", {
    mock: [
      reply.calls([
        ["ping", {}],
        ["double", { n: 4 }],
      ]),
      reply.text("8"),
    ],
  });
  const before = await idsOf(doubling());
  expect(before).toContain("s-doubles--turn1--tool-double");
  expect(await idsOf(doubling("first"), longer)).toEqual(expect.arrayContaining(before));
});
