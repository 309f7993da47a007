import type { SavedError, Trace } from "./span.ts";
import type { Totals } from "./totals.ts";

export const MODES = ["mock", "live", "replay"] as const;
export type Mode = (typeof MODES)[number];
export type Status = "passed" | "failed" | "errored" | "skipped";

export interface CheckOutcome {
  label: string;
  status: "passed" | "failed" | "skipped";
  expected?: string;
  /** What happened, or why the check was skipped. */
  actual?: string;
  /** The span to look at for a failed check, where there is one. */
  span?: number;
  /** It failed for lack of evidence, which errors the result. */
  undecided?: true;
}

/** How a failed check reads in its result's message. */
export const failureText = ({ label, expected, actual }: CheckOutcome): string =>
  `${label}\n  expected: ${expected}\n  actual:   ${actual}`;

export interface ResultKey {
  chapter: string;
  scenario: string;
  mode: Mode;
  /** Under live, the model that was chosen, if any. An agent with its own client need not call it. */
  target?: string;
  /** From 1. For a fault, the number of the model call that it replaced. */
  trial: number;
  fault?: string;
}

/** What a scenario's process concludes about one result. */
export interface Verdict {
  status: Status;
  /** The reason for any status but `passed`, and for a fault's trial what the agent did. */
  message?: string;
  answer?: string;
  checks: CheckOutcome[];
  error?: SavedError;
}

/** A result without its trace: all that a verdict or an index needs. */
export interface Summary extends ResultKey, Verdict {
  /** The models that really answered the agent, under replay when it was recorded. Absent under mock, or if none did. */
  model?: string;
  /** The agent's own, without a judge's. */
  totals: Totals;
  startedAt: string;
  durationMs: number;
  /** The share of trials that must pass, where the scenario sets one. */
  passRate?: number;
  /** Under replay: when the recording was made, how long it took, and the local server that answered. */
  recording?: { recordedAt: string; durationMs: number; server?: string };
  /** The published copies of the files in `lab.dir`, as paths from the report folder. */
  files?: string[];
}

export interface Result {
  summary: Summary;
  trace: Trace;
}

export const INTERRUPTED = "The run was interrupted before it ended.";

export const keyOf = ({ chapter, scenario, mode, target, trial, fault }: ResultKey): string =>
  JSON.stringify([chapter, scenario, mode, target, trial, fault]);
