import { statSync } from "node:fs";
import { join } from "node:path";
import { writePages } from "../report/pages.ts";
import { readStore, type Store } from "../store/latest.ts";
import { runFile, runsFolder } from "../store/run-format.ts";
import { runIds } from "../store/run-reader.ts";
import { codeOf } from "../store/usage-error.ts";

const MOST_TRIES = 4;

/** Changes when any run starts or ends. */
const stamp = (out: string): string =>
  runIds(runsFolder(out))
    .map((id) => `${id} ${statSync(runFile(join(runsFolder(out), id)), { throwIfNoEntry: false })?.size}`)
    .join();

/**
 * Writes the pages from the store. If another run ended or pruned meanwhile, it writes them again: so the last to
 * write has seen everything, and no lock is needed.
 */
export async function publish(out: string, changed?: Set<string>): Promise<{ store: Store; problems: string[] }> {
  for (let tries = 1; ; tries++) {
    const before = stamp(out);
    try {
      const store = readStore(out);
      const problems = await writePages(store, changed);
      if (tries === MOST_TRIES || stamp(out) === before) return { store, problems };
    } catch (error) {
      if (codeOf(error) !== "ENOENT" || tries === MOST_TRIES) throw error;
    }
  }
}
