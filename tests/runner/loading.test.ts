import fs from "node:fs";
import { describe, expect, test } from "vitest";
import { doubler, fakeProvider } from "../support/fake-provider.ts";
import { doing, doubling, project, withScenarios } from "../support/project.ts";

const PLAIN = `import { defineChapter, reply } from "agentlab";
export default defineChapter({ title: "t", scenarios: [{ name: "s", mock: [reply.text("hi")], run: (lab) => lab.loop({ prompt: "p" }) }] });`;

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

test("a project's own openai loads once, whatever files and exports it has", async () => {
  const p = project({
    "node_modules/openai/package.json": '{ "name": "openai", "exports": { "import": "./main.mjs" } }',
    "node_modules/openai/main.mjs": "export default (globalThis.loads = (globalThis.loads ?? 0) + 1);",
    "chapters/c.ts": `import loads from "openai";
      export default { scenarios: [{ name: "s", mock: [], run: () => String(loads) }] };`,
  });
  expect((await p.run()).results[0]).toMatchObject({ status: "passed", answer: "1" });
});
