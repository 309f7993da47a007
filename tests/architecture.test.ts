import fs from "node:fs";
import { dirname, join, relative } from "node:path";
import { expect, test } from "vitest";
import { ROOT } from "./support/project.ts";

const BELOW_CHAPTER = ["protocol", "trace", "modes", "agent", "checks"];
const MAY_IMPORT = {
  protocol: [],
  trace: ["protocol"],
  modes: ["protocol", "trace"],
  agent: ["protocol", "trace"],
  checks: ["protocol", "trace"],
  chapter: BELOW_CHAPTER,
  store: ["protocol", "trace"],
  runner: [...BELOW_CHAPTER, "chapter", "store"],
  report: ["protocol", "trace", "store", ".."],
  integrations: ["index.ts"],
  cli: [...BELOW_CHAPTER, "chapter", "store", "runner", "report"],
  "index.ts": [...BELOW_CHAPTER, "chapter"],
};

function importsUnder(folder) {
  const files = fs.readdirSync(join(ROOT, folder), { recursive: true }).filter((name) => name.endsWith(".ts"));
  return files.flatMap((file) => {
    const found = fs.readFileSync(join(ROOT, folder, file), "utf8").matchAll(/(?:from |import |import\()"([^"]+)"/g);
    return [...found].map(([, specifier]) => ({
      file,
      specifier,
      target: specifier.startsWith(".") ? relative(".", join(dirname(file), specifier)) : undefined,
    }));
  });
}

test("each folder of src imports only the folders below it", () => {
  const imports = importsUnder("src").filter(({ target }) => target);
  const broken = imports.filter(({ file, target }) => {
    const [from, to] = [file, target].map((path) => path.split("/")[0]);
    return from !== to && !MAY_IMPORT[from].includes(to);
  });
  expect(imports.length).toBeGreaterThan(100);
  expect(broken).toEqual([]);
});

test("chapters import only the public API, their own files and their own libraries", () => {
  const imports = importsUnder("chapters");
  expect(imports.map(({ specifier }) => specifier)).toContain("agentlab");
  expect(
    imports.filter(
      ({ specifier, target }) => target?.startsWith("..") || /^agentlab\/(?!mcp$|langchain$)/.test(specifier),
    ),
  ).toEqual([]);
});
