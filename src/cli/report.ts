import { join } from "node:path";
import { emptyArchive } from "../store/prune.ts";
import { runsFolder } from "../store/run-format.ts";
import { runIds } from "../store/run-reader.ts";
import { UsageError } from "../store/usage-error.ts";
import { openPage } from "./open-page.ts";
import { publish } from "./publish.ts";
import type { Terminal } from "./terminal.ts";

export async function report(
  options: { out: string; open?: boolean; prune?: boolean },
  terminal: Terminal,
): Promise<number> {
  const { out } = options;
  if (runIds(runsFolder(out)).length === 0) {
    throw new UsageError(`${out} holds no results. Make some with \`agentlab run\`, or name their folder with --out.`);
  }
  const { store, problems } = await publish(out);
  const all = new Set([...store.problems, ...problems]);
  for (const problem of all) terminal.warn(problem);
  if (options.prune) terminal.print(`Deleted the replaced live results of ${emptyArchive(out)} run(s).`);
  terminal.print(`Page: ${join(out, "index.html")}`);
  if (options.open) await openPage(join(out, "index.html"), terminal);
  return all.size > 0 ? 2 : 0;
}
