import fs from "node:fs";
import { describe, expect, test } from "vitest";
import { doubler, fakeProvider } from "../support/fake-provider.ts";
import { chapter, doing, doubling, project, withScenarios } from "../support/project.ts";

const PLAIN = `import { defineChapter, reply } from "agentlab";
export default defineChapter({ title: "t", scenarios: [{ name: "s", mock: [reply.text("hi")], run: (lab) => lab.loop({ prompt: "p" }) }] });`;

const UNLOADABLE = [
  ["does not compile", "const a = 1;\nconst b = ;", /bad0\.ts:2:\d+/],
  ["throws at import", "\nthrow new Error('no database');", /no database \(at .*bad1\.ts:2/],
  ["exits at import", "process.exit(0);", /exited with code 0/],
  ["imports what is not there", "import 'left-out';", /left-out/],
  ["lacks a peer", "import '@langchain/core';", /npm install --save-dev @langchain\/core@\d/],
  ["has no default export", "export const x = 1;", /export default defineChapter/],
  ["misspells a chapter's key", chapter(doubling(), { fields: "seriall: true," }), /unknown key "seriall"/],
  ["misspells a scenario's key", chapter(doubling("s", "check: []")), /scenarios\[0\] \("s"\): unknown key "check"/],
  ["scripts a plain string", chapter('{ name: "s", mock: ["hi"], run() {} }'), /mock\[0\].*reply\.text/],
  ["repeats a name", chapter([doubling("s"), doubling("s")]), /Two scenarios are named "s"/],
  ["waives an unknown fault", chapter(doubling("s", 'waive: { typo: "why" }')), /unknown key "typo".*rate_limit/],
  ["has a tool with an illegal name", chapter("", { top: 'defineTool({ name: "a b" });' }), /tool name "a b"/],
];

test("a chapter that does not load is named with its problem, and the others still run", async () => {
  const files = Object.fromEntries(UNLOADABLE.map(([, source], at) => [`chapters/bad${at}.ts`, source]));
  const { exitCode, errors, statuses } = await withScenarios(doubling()).write(files).run();
  for (const [at, [what, , problem]] of UNLOADABLE.entries()) {
    const message = errors.find((error) => error.chapter === `bad${at}`)?.message;
    expect.soft(message, what).toMatch(new RegExp(`^chapters/bad${at}\\.ts did not load`));
    expect.soft(message, what).toMatch(problem);
  }
  expect([exitCode, statuses]).toEqual([2, { doubles: "passed" }]);
});

test("the id index, and two files with one id, are refused", async () => {
  const { errors } = await project({
    "chapters/index.ts": PLAIN,
    "chapters/a.ts": PLAIN,
    "chapters/a/index.ts": PLAIN,
  }).run();
  expect(errors.map((error) => error.message).join()).toMatch(/same id.*"index" is kept/);
});

describe("a chapter with state", () => {
  const fields = 'serial: true, setup: () => (log("setup"), () => log("cleanup")), beforeEach: (lab) => log(lab.mode),';

  test("runs one result and one setup at a time when serial, across modes and trials", async () => {
    const { url } = await fakeProvider(doubler);
    const p = withScenarios(doing("s", 'await sleep(30); log("done");'), { fields });
    await p.run(["--model", "m", "--base-url", url, "--repeat", "2"]);
    expect(p.logged().join(" ")).toBe("setup mock done cleanup setup live done live done cleanup");
  });

  test("errors every scenario when its setup throws", async () => {
    const p = withScenarios([doubling("a"), doubling("b")], { fields: 'setup() { throw new Error("port taken"); },' });
    const { results } = await p.run();
    expect(results.map((result) => result.message)).toEqual(Array(2).fill("The chapter's setup threw: port taken"));
  });

  test("does not pass when its cleanup throws", async () => {
    const p = withScenarios(doubling(), { fields: 'setup: () => () => { throw new Error("still open"); },' });
    expect(await p.run()).toMatchObject({ exitCode: 3, errors: [{ message: expect.stringContaining("still open") }] });
  });

  test("does not pass when its cleanup exits", async () => {
    expect((await withScenarios(doubling(), { fields: "setup: () => () => process.exit(1)," }).run()).exitCode).toBe(3);
  });
});

test("an agent written for CommonJS runs unchanged, in TypeScript or JavaScript", async () => {
  const p = withScenarios(doing("s", "return [where, old.prompt].join();"), {
    top: 'import { where } from "../agent.ts"; import old from "../old.js";',
  });
  p.write({
    "package.json": '{ "type": "commonjs" }',
    "agent.ts":
      'export const where: string = require("node:path").relative(__dirname, __filename);\nif (require.main === module) throw new Error("main");',
    "old.js": "const prompt = `Then\nexport default settings`;\nmodule.exports = { prompt };",
  });
  expect((await p.run()).results[0]?.answer).toBe("agent.ts,Then\nexport default settings");
});

test("a chapter that exits at import is quoted, and an editor's lock file is no obstacle", async () => {
  const p = project({
    "chapters/a/index.ts": PLAIN,
    "chapters/b.ts": 'console.error("Set DATABASE_URL"); process.exit(1);',
  });
  fs.symlinkSync("nowhere", p.path("chapters/a/.#index.ts"));
  expect(await p.run()).toMatchObject({
    statuses: { s: "passed" },
    errors: [{ message: expect.stringContaining("Set DATABASE_URL") }],
  });
});
