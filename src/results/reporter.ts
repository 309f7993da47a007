import { UsageError } from "../base/errors.ts";
import type { Line } from "../base/text.ts";
import type { Result, Summary } from "./result.ts";
import type { ChapterInfo, LoadedFiles, PlannedKey, RunError } from "./run-format.ts";
import type { StoredResult, StoredRun } from "./run-reader.ts";
import type { RunWriter } from "./run-writer.ts";
import { type Judgement, judge } from "./thresholds.ts";

/** The outcome of a run, or of a merge of shards. */
export interface Outcome {
  summaries: Summary[];
  errors: RunError[];
  chapters: ChapterInfo[];
  interrupted: boolean;
  durationMs: number;
  /** The project's folder, if that is not the current one. */
  project?: string;
  /** The stored runs that had ended before this run began, if it has already read them. */
  earlier?: StoredRun[];
  /** The files that the run loaded. */
  inputs?: LoadedFiles;
  /** Absent if the run could not start. */
  writer?: RunWriter;
  /** Set once the pages are written: the page to open, and findings to print, such as where paths differ. */
  pages?: { first: string; findings: Line[] };
}

/** One output of a run: the terminal, the pages, JUnit, GitHub or JSON. All that it is given has been redacted. */
export interface Reporter {
  /** Announces the results that the chapter will produce. */
  planned?(keys: PlannedKey[], chapter: ChapterInfo | undefined): void;
  /** `amended` means that the result was reported before with another verdict. `stored` is its place in the store. */
  result?(result: Result, amended: boolean, stored?: StoredResult): void;
  notice?(text: string): void;
  /** Something that the user should put right, and that changes no verdict. */
  warning?(text: string): void;
  problem?(error: RunError): void;
  end?(outcome: Outcome, all: Reporter): unknown;
}

/** Forwards each event to all of `reporters`. Problems, and a `UsageError` from any `end`, join the outcome's errors. */
export function combine(reporters: Reporter[], outcome: Outcome, redact: (text: string) => string): Required<Reporter> {
  const all: Required<Reporter> = {
    planned: (...told) => reporters.map((each) => each.planned?.(...told)),
    result: (...told) => reporters.map((each) => each.result?.(...told)),
    notice: (text) => reporters.map((each) => each.notice?.(redact(text))),
    warning: (text) => reporters.map((each) => each.warning?.(redact(text))),
    problem(given) {
      const error = { ...given, message: redact(given.message) };
      if (outcome.errors.some(({ message }) => message === error.message)) return;
      outcome.errors.push(error);
      for (const each of reporters) each.problem?.(error);
    },
    async end() {
      for (const each of reporters) await orReport(all, () => each.end?.(outcome, all));
    },
  };
  return all;
}

/** Runs a step, and reports a `UsageError` as a problem of the run instead of throwing it. */
export async function orReport(reporter: Reporter, step: () => unknown): Promise<void> {
  try {
    await step();
  } catch (error) {
    if (!(error instanceof UsageError)) throw error;
    reporter.problem?.({ message: error.message, exitCode: 2 });
  }
}

const judgements = new WeakMap<Summary[], Judgement>();

/** Cached, because every reporter asks for the judgement and it is slow to compute for a large run. */
export function judgementOf({ summaries, chapters, writer, interrupted }: Outcome): Judgement {
  // An interrupted run has only some of a chapter's results.
  const run = interrupted ? { narrowed: "scenario" as const } : writer?.info;
  const judgement = judgements.get(summaries) ?? judge(summaries, chapters, run);
  judgements.set(summaries, judgement);
  return judgement;
}

export function exitCodeOf(outcome: Outcome): number {
  const { errors, interrupted } = outcome;
  const { gates, thresholds, excused } = judgementOf(outcome);
  const statuses = new Set([...gates.filter((gate) => !excused.has(gate)), ...thresholds].map(({ status }) => status));
  if (interrupted) return 130;
  if (errors.some((error) => error.exitCode === 2)) return 2;
  if (errors.length > 0 || statuses.has("errored")) return 3;
  return statuses.has("failed") ? 1 : 0;
}

/** A run in which nothing was judged must not look like one that passed. */
export function nothingRan(summaries: Summary[], faults = false): RunError | undefined {
  const ran = summaries.filter(({ status }) => status !== "skipped");
  if (ran.length > 0 && (!faults || ran.some(({ fault }) => fault))) return undefined;
  const message =
    ran.length === 0
      ? "Everything was skipped, so nothing was tested. The reasons are above; choose other chapters or modes."
      : "--faults had nothing to rerun. It needs a scenario that passes under mock with a scripted reply, and faults that are not waived.";
  return { exitCode: 2, message };
}

/** The run's errors, plus an error for an interruption, so that an interrupted run does not look complete in an export. */
export const errorsOf = ({ errors, interrupted }: Outcome): RunError[] =>
  interrupted ? [...errors, { message: "The run was interrupted.", exitCode: 3 }] : errors;
