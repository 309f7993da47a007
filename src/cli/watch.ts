import { once } from "node:events";
import { relative, resolve, sep } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { watch as watchFiles } from "chokidar";
import { interruptible } from "./interrupt.ts";
import type { RunOptions } from "./options.ts";
import { run } from "./run.ts";

const IGNORED_FOLDER = /^(node_modules|__pycache__|venv|\..+)$/;
const CODE = /\.([cm]?[jt]sx?|py)$|(^|[\\/])(\.env|agentlab\.config\.json)$/;
/** Editors save in several steps, and events trail the writes that cause them. */
const SETTLE_MS = 150;

/** Runs the selection, and again whenever a file in the project is saved, until Ctrl-C. */
export function watch(names: string[], options: RunOptions): Promise<number> {
  return interruptible(async (signal) => {
    const project = process.cwd();
    const outputs = [options.out, options.junit, options.record && "recordings"].flatMap((path) =>
      path ? resolve(path) : [],
    );
    const ignored = (path: string): boolean =>
      outputs.some((output) => path === output || path.startsWith(output + sep)) ||
      relative(project, path)
        .split(sep)
        .some((part) => part !== ".env" && IGNORED_FOLDER.test(part));
    const watcher = watchFiles(project, { ignored, ignoreInitial: true });
    let running = true;
    let saved = false;
    // Scenarios write files too, so during a run only code counts as saved.
    watcher.on("all", (_event, path) => {
      saved ||= !running || CODE.test(path);
    });
    watcher.on("error", (error) => process.stderr.write(`Some files cannot be watched: ${error}\n`));
    await once(watcher, "ready").catch(() => undefined);
    for (let first = true; !signal.aborted; first = false) {
      running = true;
      saved = false;
      await run(names, { ...options, open: options.open && first });
      await sleep(SETTLE_MS);
      running = false;
      if (!signal.aborted) process.stderr.write("\nWatching for changes. Ctrl-C stops.\n");
      while (!saved && !signal.aborted) await sleep(SETTLE_MS);
      await sleep(SETTLE_MS);
    }
    await watcher.close();
    return 130;
  });
}
