import { describe, expect, test } from "vitest";
import { chapter, doing, doubling, project, withScenarios } from "../support/project.ts";

const PLAIN = `import { defineChapter, reply } from "agentlab";
export default defineChapter({ title: "t", scenarios: [{ name: "s", mock: [reply.text("hi")], run: (lab) => lab.loop({ prompt: "p" }) }] });`;

describe.each([
  ["no package.json", {}],
  ["a CommonJS package", { "package.json": '{ "type": "commonjs" }' }],
  ["an ES module package", { "package.json": '{ "type": "module" }' }],
])("in a project with %s", (_layout, files) => {
  test("every kind of chapter file loads, and no other file is taken for one", async () => {
    const chapters = ["a.ts", "b.mts", "c.js", "d.mjs", "e/index.ts", "f/index.js"];
    const others = ["_shared.ts", ".hidden.ts", "a.test.ts", "types.d.ts", "notes.md", "data/rows.ts"];
    const p = project({
      ...files,
      ...Object.fromEntries(chapters.map((name) => [`chapters/${name}`, PLAIN])),
      ...Object.fromEntries(others.map((name) => [`chapters/${name}`, "throw new Error('loaded')"])),
    });
    const { results, errors } = await p.run();
    expect(errors).toEqual([]);
    expect(results.map((result) => result.chapter + result.answer)).toEqual(["ahi", "bhi", "chi", "dhi", "ehi", "fhi"]);
  });

  test("a chapter can use tsconfig paths, CommonJS, JSON, and zod and openai uninstalled", async () => {
    const top = `import { word } from "@app/word"; import old from "../old.cjs"; import rows from "../rows.json";
      import OpenAI from "openai"; import * as zod from "zod"; import { kind } from "../src/kind.js";`;
    const p = withScenarios(
      doing("s", "return [word, old.n, rows[0], typeof OpenAI, zod.string().parse('z'), kind].join();"),
      { top },
    );
    p.write({
      ...files,
      "tsconfig.json": '{ "compilerOptions": { "paths": { "@app/*": ["./src/*"] } } } // a comment',
      "src/word.ts": 'export const word: string = await Promise.resolve("w");',
      "src/kind.ts": 'enum Kind { A = "k" }\nexport const kind = Kind.A;',
      "old.cjs": "module.exports = { n: 1 };",
      "rows.json": '["r"]',
    });
    const { results, errors } = await p.run();
    expect(errors).toEqual([]);
    expect(results[0].answer).toBe("w,1,r,function,z,k");
  });
});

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
