import { appendFileSync } from "node:fs";
import { join } from "node:path";
import { findings } from "../report/findings.ts";
import { pageFile } from "../report/pages.ts";
import { prune } from "../store/prune.ts";
import type { ChapterInfo, RunError } from "../store/run-format.ts";
import type { RunWriter } from "../store/run-writer.ts";
import { UsageError, writing } from "../store/usage-error.ts";
import { gatesOf } from "../trace/gate.ts";
import type { Status, Summary } from "../trace/result.ts";
import { openPage } from "./open-page.ts";
import { publish } from "./publish.ts";
import { duration } from "./run-output.ts";
import type { Terminal } from "./terminal.ts";

/** All that a run, or a merge of shards, came to. */
export interface Outcome {
  summaries: Summary[];
  errors: RunError[];
  chapters: ChapterInfo[];
  interrupted: boolean;
  durationMs: number;
}

export function exitCodeOf({ summaries, errors, interrupted }: Outcome): number {
  const statuses = new Set(gatesOf(summaries).map((gate) => gate.status));
  if (interrupted) return 130;
  if (errors.some((error) => error.exitCode === 2)) return 2;
  if (errors.length > 0 || statuses.has("errored")) return 3;
  return statuses.has("failed") ? 1 : 0;
}

/** A run in which nothing was judged must not look like one that passed. */
export function nothingRan(summaries: Summary[]): RunError | undefined {
  if (summaries.some(({ status }) => status !== "skipped")) return undefined;
  return {
    exitCode: 2,
    message: "Everything was skipped, so nothing was tested. The reasons are above; choose other chapters or modes.",
  };
}

function countsLine({ summaries, errors, interrupted, durationMs }: Outcome): string {
  const gates = gatesOf(summaries);
  const count = (status: Status): number => gates.filter((gate) => gate.status === status).length;
  const counts = (["passed", "failed", "errored", "skipped"] as const).filter(
    (status) => count(status) > 0 || status === "passed" || status === "failed",
  );
  const costs = summaries
    .filter(({ mode, totals }) => mode === "live" && totals.costUsd !== undefined)
    .map(({ totals }) => totals);
  const cost = costs.reduce((sum, { costUsd = 0 }) => sum + costUsd, 0);
  return [
    counts.map((status) => `${count(status)} ${status}`).join(", "),
    errors.length > 0 && `${errors.length} other ${errors.length === 1 ? "problem" : "problems"}`,
    interrupted && "interrupted",
    costs.length > 0 && `${costs.some((totals) => totals.costPartial) ? "at least " : ""}$${cost.toFixed(4)}`,
    duration(durationMs),
  ]
    .filter(Boolean)
    .join(" · ");
}

/** JUnit, and on GitHub Actions the job summary and annotations. They also cover a run that could not start. */
export async function writeExports(outcome: Outcome, junit: string | undefined, terminal: Terminal): Promise<void> {
  const { summaries, chapters, interrupted } = outcome;
  const stopped: RunError[] = interrupted ? [{ message: "The run was interrupted.", exitCode: 3 }] : [];
  const errors = [...outcome.errors, ...stopped];
  try {
    if (process.env.GITHUB_ACTIONS) {
      const { githubAnnotations, githubSummary } = await import("../report/github.ts");
      for (const line of githubAnnotations(summaries, errors, chapters)) process.stderr.write(`${line}\n`);
      const file = process.env.GITHUB_STEP_SUMMARY;
      if (file) writing(file, () => appendFileSync(file, githubSummary(summaries, errors)));
    }
    if (junit) (await import("../report/junit.ts")).writeJunit(junit, summaries, errors);
  } catch (error) {
    if (!(error instanceof UsageError)) throw error;
    terminal.warn(error.message);
    outcome.errors.push({ message: error.message, exitCode: 2 });
  }
}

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
