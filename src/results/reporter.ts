import { UsageError } from "../base/errors.ts";
import type { Line } from "../base/text.ts";
import type { Result, Summary } from "./result.ts";
import type { ChapterInfo, PlannedKey, RunError } from "./run-format.ts";
import type { StoredResult, StoredRun } from "./run-reader.ts";
import type { RunWriter } from "./run-writer.ts";
import { type Judgement, judge } from "./thresholds.ts";

/** All that a run, or a merge of shards, came to. */
export interface Outcome {
  summaries: Summary[];
  errors: RunError[];
  chapters: ChapterInfo[];
  interrupted: boolean;
  durationMs: number;
  /** The project's folder, if that is not the current one. */
  project?: string;
  /** The stored runs that had ended when it began, if it has read them. */
  earlier?: StoredRun[];
  /** Absent if it could not start. */
  writer?: RunWriter;
  /** Once the pages are written: the one to open, and what they show that the verdicts leave unsaid. */
  pages?: { first: string; findings: Line[] };
}

/** One output of a run: the terminal, the pages, JUnit, GitHub or JSON. All that it is given has been redacted. */
export interface Reporter {
  /** These results of the chapter are on their way. */
  planned?(keys: PlannedKey[], chapter: ChapterInfo | undefined): void;
  /** An `amended` one was reported before, with another verdict. A run also says where it has `stored` it. */
  result?(result: Result, amended: boolean, stored?: StoredResult): void;
  notice?(text: string): void;
  /** Something that the user should put right, and that changes no verdict. */
  warning?(text: string): void;
  problem?(error: RunError): void;
  end?(outcome: Outcome, all: Reporter): unknown;
}

/** One reporter that tells each of these in turn. A problem joins the outcome, and one that cannot end is a problem. */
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

/** What the user can put right becomes a problem of the run. */
export async function orReport(reporter: Reporter, step: () => unknown): Promise<void> {
  try {
    await step();
  } catch (error) {
    if (!(error instanceof UsageError)) throw error;
    reporter.problem?.({ message: error.message, exitCode: 2 });
  }
}

const judgements = new WeakMap<Summary[], Judgement>();

/** Each output asks for it, and for a large run it is worth making once. */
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

/** For an export, in which an interrupted run must not look like a short one. */
export const errorsOf = ({ errors, interrupted }: Outcome): RunError[] =>
  interrupted ? [...errors, { message: "The run was interrupted.", exitCode: 3 }] : errors;
