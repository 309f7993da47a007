// Before Node 26, each import after the module hooks are in place is a round trip to their thread, which doubles the
// time that a package of many files takes to load. So the packages that a chapter names are imported before that.

import fs from "node:fs";
import { createRequire } from "node:module";
import { dirname, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { bundleUrl, packageFolder } from "../../base/paths.ts";

/** Packages that most agents use. Importing them has no side effect, and no adapter changes them. */
const PACKAGES = [
  { name: "zod", use: /["']zod["'/]|\bz\.\w+\(/, module: "index.js" },
  // openai 4 picks its fetch shims at import, so it must not load early. It has no `client.mjs`, and so is skipped.
  { name: "openai", use: /^import (?!type )[^;"']*["']openai["']/m, module: "client.mjs" },
];
const RELATIVE_IMPORT = /\bfrom\s*["'](\.\.?\/[^"'\n]+)["']/g;
const MOST_FILES = 20;

// Saved before the worker begins to log its reads, since a file that is only searched is no input of the chapter.
const { existsSync, readFileSync, statSync } = fs;

const isScript = (path: string): boolean => /\.[cm]?[jt]sx?$/.test(path) && existsSync(path) && statSync(path).isFile();

/** The text of a file and of the nearest files that it imports. A file that is missed only costs time. */
function sourceFrom(entry: string): string {
  const files = new Set([entry].filter(isScript));
  let source = "";
  for (const file of files) {
    const text = readFileSync(file, "utf8");
    source += `${text}\n`;
    for (const [, specifier = ""] of text.matchAll(RELATIVE_IMPORT)) {
      const path = resolve(dirname(file), specifier);
      const found = [path, `${path.replace(/\.js$/, "")}.ts`].find(isScript);
      if (found && files.size < MOST_FILES) files.add(found);
    }
  }
  return source;
}

/** Imports the project's copy of a package, or agentlab's copy if the project has none. */
async function importPackage(entry: string, name: string, module: string): Promise<void> {
  const main = createRequire(import.meta.url).resolve(name, { paths: [dirname(entry), packageFolder()] });
  await import(new URL(module, pathToFileURL(main)).href);
}

/** Imports agentlab's library, and the packages that `entry` or the files near it name. */
export async function preloadFor(entry: string): Promise<void> {
  const source = sourceFrom(entry);
  const needed = PACKAGES.filter(({ use }) => use.test(source));
  await import(bundleUrl("library.js").href);
  // A package with another layout is left to the chapter's own import, which also reports any error.
  await Promise.allSettled(needed.map(({ name, module }) => importPackage(entry, name, module)));
}
