// Which of the project's files a result rests on, so that it can be marked when one changes.

import fs from "node:fs";
import { createRequire, syncBuiltinESMExports } from "node:module";
import { dirname, join, relative, resolve, sep } from "node:path";
import { fileURLToPath } from "node:url";
import { digestOf } from "../../base/digests.ts";
import { namesOwnCode } from "../../base/paths.ts";
import type { RunEnd } from "../../results/run-format.ts";

export type LoadedFiles = Pick<RunEnd, "files" | "loaded">;

const PROGRAM = /\.([cm]?[jt]sx?|py|rb|sh)$/;
/** A dot file may hold keys, of which not even a digest is stored. */
const NO_INPUT = /(^|[\\/])((node_modules|recordings)[\\/]|\.[^\\/]*$)/;
const MOST_BYTES = 20_000_000;

/** With a separator at its end. In a monorepo, a project's prompts may lie beside it. */
function repositoryOf(project: string): string {
  for (let folder = project; folder !== dirname(folder); folder = dirname(folder))
    if (fs.existsSync(join(folder, ".git"))) return folder + sep;
  return project + sep;
}

/** In a chapter's process: lists in `log` the project's files that it reads, and at its end what CommonJS has required. */
export function logReads(log: string): (file: string) => void {
  const [seen, root] = [new Set<string>(), repositoryOf(process.cwd())];
  const add = (file: string): void => {
    if (seen.size < seen.add(file).size) fs.appendFileSync(log, `${resolve(file)}\n`);
  };
  for (const [holder, name] of [
    [fs, "readFileSync"],
    [fs, "readFile"],
    [fs.promises, "readFile"],
    [fs, "openSync"],
    [fs, "open"],
    [fs.promises, "open"],
  ] as const) {
    const read = Reflect.get(holder, name);
    const apply: ProxyHandler<typeof read>["apply"] = (_target, self, args) => {
      const file = args[0] instanceof URL && args[0].protocol === "file:" ? fileURLToPath(args[0]) : args[0];
      const isRead = !name.startsWith("open") || typeof args[1] === "function" || (args[1] ?? "r") === "r";
      if (isRead && typeof file === "string" && !NO_INPUT.test(file) && resolve(file).startsWith(root)) add(file);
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
  const [digests, root] = [new Map<string, string | undefined>(), repositoryOf(project)];

  function digestFor(file: string): string | undefined {
    if (file.startsWith(scratch) || /[\\/]node_modules[\\/]/.test(file) || namesOwnCode(file)) return undefined;
    const stats = fs.existsSync(file) ? fs.statSync(file) : undefined;
    const isProgram = PROGRAM.test(file);
    if (!stats?.isFile() || stats.size > MOST_BYTES || !(isProgram || file.startsWith(root))) return undefined;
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
