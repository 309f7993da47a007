import { describe, expect, test } from "vitest";
import { doing, project, withScenarios } from "../support/project.ts";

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
