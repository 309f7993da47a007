// Which of the project's files a result rests on, so that it can be marked when one changes.

import fs from "node:fs";
import { createRequire, syncBuiltinESMExports } from "node:module";
import { join, relative, resolve, sep } from "node:path";
import { fileURLToPath } from "node:url";
import { digestOf } from "../../base/digests.ts";
import { namesOwnCode } from "../../base/paths.ts";
import type { RunEnd } from "../../results/run-format.ts";

export type LoadedFiles = Pick<RunEnd, "files" | "loaded">;

const PROGRAM = /\.([cm]?[jt]sx?|py|rb|sh)$/;
/** What an agent may read its prompts and settings from. */
const TEXT = /\.(md|txt|prompt|j2|jinja2?|hbs|mustache|ya?ml|toml|json)$/;

/** In a chapter's process: lists in `log` the text files that it reads, and at its end what CommonJS has required. */
export function logReads(log: string): (file: string) => void {
  const seen = new Set<string>();
  const add = (file: string): void => {
    if (seen.size < seen.add(file).size) fs.appendFileSync(log, `${resolve(file)}\n`);
  };
  for (const [holder, name] of [
    [fs, "readFileSync"],
    [fs, "readFile"],
    [fs.promises, "readFile"],
  ] as const) {
    const read = Reflect.get(holder, name);
    const apply: ProxyHandler<typeof read>["apply"] = (_target, self, args) => {
      const file = args[0] instanceof URL && args[0].protocol === "file:" ? fileURLToPath(args[0]) : args[0];
      if (typeof file === "string" && TEXT.test(file) && !/(^|[\\/])(node_modules|recordings)[\\/]/.test(file))
        add(file);
      return Reflect.apply(read, self, args);
    };
    Reflect.set(holder, name, new Proxy(read, { apply }));
  }
  syncBuiltinESMExports();
  // What CommonJS requires passes no module hook.
  process.on("exit", () => fs.appendFileSync(log, `${Object.keys(createRequire(import.meta.url).cache).join("\n")}\n`));
  return add;
}

/** Reads each chapter's log. A program that was saved during the run may not be the one that ran, and so matches none. */
export function loadedFilesIn(
  logs: Map<string, string>,
  project: string,
  scratch: string,
  startMs: number,
): LoadedFiles {
  const digests = new Map<string, string | undefined>();

  function digestFor(file: string): string | undefined {
    if (file.startsWith(scratch) || /[\\/]node_modules[\\/]/.test(file) || namesOwnCode(file)) return undefined;
    const stats = fs.existsSync(file) ? fs.statSync(file) : undefined;
    const isProgram = PROGRAM.test(file);
    if (!stats?.isFile() || !(isProgram || file.startsWith(project + sep))) return undefined;
    if (stats.mtimeMs <= startMs || stats.mtimeMs > Date.now()) return digestOf([file]);
    // Any other file is one that the scenarios write.
    return isProgram ? "saved during the run" : undefined;
  }

  const loaded = [...logs].map(([chapter, log]) => {
    const listed = fs.existsSync(log) ? fs.readFileSync(log, "utf8").split("\n") : [];
    const own = [...new Set([join(project, "agentlab.config.json"), ...listed])].sort();
    for (const file of own) if (!digests.has(file)) digests.set(file, digestFor(file));
    return [chapter, own.filter((file) => digests.get(file)).map((file) => relative(project, file))];
  });
  const files = [...digests].flatMap(([file, digest]) => (digest ? [[relative(project, file), digest]] : []));
  return { files: Object.fromEntries(files), loaded: Object.fromEntries(loaded) };
}
