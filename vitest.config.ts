import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { build } from "esbuild";
import Handlebars from "handlebars";
import { defineConfig, type Plugin } from "vitest/config";

const SLOW = "tests/**/*.slow.test.ts";
const BUNDLE = /^\0bundle:(.*)\.js$/;

const source = (path: string): string => join(import.meta.dirname, "src", path);

/** Imports templates/ as scripts/build.js does, so that pages can be written in a test's own process. */
const templates: Plugin = {
  name: "templates",
  enforce: "pre",
  resolveId: (id, importer = "") =>
    id.endsWith("?bundle") ? `\0bundle:${resolve(dirname(importer), id.replace("?bundle", ""))}.js` : undefined,
  async load(id) {
    if (id.endsWith(".hbs")) {
      const options = { preventIndent: true, knownHelpersOnly: true, data: false };
      return `export default ${Handlebars.precompile(readFileSync(id, "utf8"), options)}`;
    }
    const entry = BUNDLE.exec(id)?.[1];
    if (!entry) return undefined;
    const [{ text }] = (await build({ entryPoints: [entry], bundle: true, minify: true, write: false })).outputFiles;
    const sha256 = createHash("sha256").update(text).digest("base64");
    return `export default ${JSON.stringify(text)}; export const sha256 = "${sha256}";`;
  },
};

export default defineConfig({
  plugins: [templates],
  // A scenario that runs in process must share its modules with the core that runs it.
  resolve: {
    alias: [
      { find: /^agentlab$/, replacement: source("index.ts") },
      { find: /^agentlab\/(mcp|langchain)$/, replacement: source("integrations/$1/index.ts") },
    ],
  },
  test: {
    setupFiles: ["tests/support/environment.ts"],
    silent: "passed-only",
    testTimeout: 120_000,
    hookTimeout: 120_000,
    projects: [
      { extends: true, test: { name: "fast", include: ["tests/**/*.test.ts"], exclude: [SLOW] } },
      { extends: true, test: { name: "slow", include: [SLOW] } },
    ],
  },
});
