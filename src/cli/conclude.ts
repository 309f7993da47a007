import { join } from "node:path";
import { pageFile, publish } from "../report/pages.ts";
import { countsLine, type Outcome } from "../report/reporter.ts";
import type { Terminal } from "../report/terminal.ts";
import { findings } from "../report/text/findings.ts";
import { prune } from "../results/prune.ts";
import type { RunError } from "../results/run-format.ts";
import type { RunWriter } from "../results/run-writer.ts";
import { writeExports } from "./exports.ts";
import { openPage } from "./terminal.ts";

/** Writes the pages and the exports, and prints the counts and the page's path. What goes wrong joins the outcome's errors. */
export async function conclude(
  writer: RunWriter,
  outcome: Outcome,
  options: { junit?: string; open?: boolean },
  terminal: Terminal,
): Promise<void> {
  const { out, info } = writer;
  const { store, problems } = await publish(out, new Set(outcome.chapters.map((chapter) => chapter.id)));
  for (const problem of new Set([...store.problems, ...problems])) terminal.warn(problem);
  outcome.errors.push(...problems.map((message): RunError => ({ message, exitCode: 2 })));
  const lines = findings(store, info.id);
  prune(store);
  await writeExports(outcome, options.junit, terminal);
  const [only, ...others] = outcome.chapters;
  const page = only && others.length === 0 ? pageFile(out, only.id) : join(out, "index.html");
  terminal.print([...(lines.length > 0 ? ["", ...lines] : []), "", countsLine(outcome), `Page: ${page}`].join("\n"));
  if (options.open) await openPage(page, terminal);
}
