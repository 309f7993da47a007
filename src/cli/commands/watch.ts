import { once } from "node:events";
import { relative, resolve, sep } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { watch as watchFiles } from "chokidar";
import { interruptible } from "../interrupt.ts";
import type { RunOptions } from "../settings/options.ts";
import { run } from "./run.ts";

const IGNORED_FOLDER = /^(node_modules|__pycache__|venv|\..+)$/;
const SOURCE = /\.([cm]?[jt]sx?|py|md|ya?ml|toml|prompt)$|(^|[\\/])(\.env|agentlab\.config\.json)$/;
/** Editors save in several steps, and file events arrive after the writes that cause them. */
const SETTLE_MS = 150;

/** Tells a user's saves from files that scenarios write, which would otherwise trigger reruns forever. */
class SaveDetector {
  pending = false;
  /** The files that changed during the run in progress, and during the one before. */
  #during: Set<string> | undefined;
  #before = new Set<string>();

  runStarted(): void {
    this.pending = false;
    this.#during = new Set();
  }

  runEnded(): void {
    this.#before = this.#during ?? new Set();
    this.#during = undefined;
  }

  /**
   * During a run, only an edit to a source file counts. Outside `chapters/`, a file that already changed in this run or
   * the previous run is ignored, because a scenario probably writes it.
   */
  saw(event: string, path: string): void {
    const again = this.#before.has(path) || this.#during?.has(path);
    const edited = event === "change" && SOURCE.test(path) && (path.startsWith(`chapters${sep}`) || !again);
    this.pending ||= !this.#during || edited;
    this.#during?.add(path);
  }
}

/** Runs the selection, and again whenever a file in the project is saved, until Ctrl-C. */
export function watch(names: string[], options: RunOptions): Promise<number> {
  return interruptible(async (signal) => {
    const project = process.cwd();
    const outputs = [options.out, options.junit, (options.record || options.update) && "recordings"].flatMap((path) =>
      path ? resolve(path) : [],
    );
    const ignored = (path: string): boolean =>
      outputs.some((output) => path === output || path.startsWith(output + sep)) ||
      relative(project, path)
        .split(sep)
        .some((part) => part !== ".env" && IGNORED_FOLDER.test(part));
    const watcher = watchFiles(project, { ignored, ignoreInitial: true });
    const saves = new SaveDetector();
    watcher.on("all", (event, path) => saves.saw(event, relative(project, path)));
    watcher.on("error", (error) => process.stderr.write(`Some files cannot be watched: ${error}\n`));
    await once(watcher, "ready").catch(() => undefined);
    for (let first = true; !signal.aborted; first = false) {
      saves.runStarted();
      await run(names, { ...options, open: options.open && first });
      // Print before the pause, because stderr may be redirected to a watched file and must not trigger a rerun.
      if (!signal.aborted) process.stderr.write("\nWatching for changes. Ctrl-C stops.\n");
      await sleep(SETTLE_MS);
      saves.runEnded();
      while (!saves.pending && !signal.aborted) await sleep(SETTLE_MS);
      await sleep(SETTLE_MS);
    }
    await watcher.close();
    return 130;
  });
}
