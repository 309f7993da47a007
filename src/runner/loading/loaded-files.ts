// Tracks the project's files that a chapter loads, so that its results can be marked stale when one changes.

import fs from "node:fs";
import { createRequire, syncBuiltinESMExports } from "node:module";
import { dirname, join, relative, resolve, sep } from "node:path";
import { fileURLToPath } from "node:url";
import { digest, digestOf } from "../../base/digests.ts";
import { namesOwnCode } from "../../base/paths.ts";
import { joinLoaded, type LoadedFiles } from "../../results/run-format.ts";

const PROGRAM = /\.([cm]?[jt]sx?|py|rb|sh)$/;
/** Files that are never tracked. A dot file may hold keys, so not even its digest is stored. */
const NO_INPUT = /(^|[\\/])((node_modules|recordings)[\\/]|\.[^\\/]*$)/;
const MOST_BYTES = 20_000_000;

/** The repository's root, ending in a separator. In a monorepo, a project may read prompts from outside its folder. */
function repositoryOf(project: string): string {
  for (let folder = project; folder !== dirname(folder); folder = dirname(folder))
    if (fs.existsSync(join(folder, ".git"))) return folder + sep;
  return project + sep;
}

/** Runs in a worker, and lists the project's files that it reads in `log`. `addRequired` adds the CommonJS modules. */
export function logReads(log: string): { add(file: string): void; addRequired(): void } {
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
  // `require` does not go through the module hooks.
  const addRequired = (): void =>
    fs.appendFileSync(log, `${Object.keys(createRequire(import.meta.url).cache).join("\n")}\n`);
  process.on("exit", addRequired);
  return { add, addRequired };
}

/** Reads the workers' logs in the parent, and turns them into digests. */
export class LoadLogs {
  readonly #project: string;
  readonly #root: string;
  readonly #scratch: string;
  readonly #startMs = Date.now();
  /** For each chapter: its log, and the log's size and files when it was last read. */
  readonly #logs = new Map<string, { file: string; size: number; listed: Set<string> }>();

  constructor(project: string, scratch: string) {
    [this.#project, this.#root, this.#scratch] = [project, repositoryOf(project), scratch];
  }

  /** The file to which a chapter's processes append. */
  fileFor(chapter: string): string {
    const file = join(this.#scratch, `loaded-${digest(chapter)}`);
    if (!this.#logs.has(chapter)) this.#logs.set(chapter, { file, size: 0, listed: new Set() });
    return file;
  }

  /** The files that a chapter has loaded since this was last asked, if it has loaded any. */
  takeNew(chapter: string): LoadedFiles | undefined {
    const log = this.#logs.get(chapter);
    const size = log && fs.statSync(log.file, { throwIfNoEntry: false })?.size;
    if (!log || !size || size === log.size) return undefined;
    const fresh = this.#listedIn(log.file).filter((file) => !log.listed.has(file));
    log.size = size;
    for (const file of fresh) log.listed.add(file);
    return this.#loaded(chapter, fresh);
  }

  /** All that the run has loaded, as the files are now. */
  all(): LoadedFiles {
    return joinLoaded([...this.#logs].map(([chapter, { file }]) => this.#loaded(chapter, this.#listedIn(file))));
  }

  #listedIn(log: string): string[] {
    const listed = fs.existsSync(log) ? fs.readFileSync(log, "utf8").split("\n") : [];
    return [...new Set([join(this.#project, "agentlab.config.json"), ...listed])].sort();
  }

  #loaded(chapter: string, paths: string[]): LoadedFiles {
    const digests = paths.map((file) => [relative(this.#project, file), this.#digestFor(file)]);
    const files = Object.fromEntries(digests.filter(([, own]) => own));
    return { files, loaded: { [chapter]: Object.keys(files) } };
  }

  #digestFor(file: string): string | undefined {
    if (file.startsWith(this.#scratch) || /[\\/]node_modules[\\/]/.test(file) || namesOwnCode(file)) return undefined;
    const stats = fs.existsSync(file) ? fs.statSync(file) : undefined;
    const isProgram = PROGRAM.test(file);
    if (!stats?.isFile() || stats.size > MOST_BYTES || !(isProgram || file.startsWith(this.#root))) return undefined;
    if (stats.mtimeMs <= this.#startMs || stats.mtimeMs > Date.now()) return digestOf([file]);
    // The file changed during the run. Source code then counts as stale, and any other file as the scenarios' output.
    return isProgram ? "saved during the run" : undefined;
  }
}
