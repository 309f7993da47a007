import type { SavedError } from "../base/errors.ts";
import { saveError } from "../base/errors.ts";
import type { CheckOutcome } from "../trace/span.ts";

export function verdictOfChecks(checks: CheckOutcome[]): Verdict {
  const failed = checks.filter((check) => check.status === "failed");
  const status = failed.some((check) => check.undecided) ? "errored" : "failed";
  if (failed.length > 0) return { status, message: failed.map(failureText).join("\n"), checks };
  if (checks.length === 0 || checks.some((check) => check.status === "passed")) return { status: "passed", checks };
  const reasons = new Set(checks.map((check) => check.actual));
  return { status: "skipped", message: `All its checks were skipped: ${[...reasons].join("; ")}.`, checks };
}

export function verdictOfError(thrown: unknown, checks: CheckOutcome[]): Verdict {
  const error = saveError(thrown);
  return { status: "errored", message: error.message, error, checks };
}

export type Status = "passed" | "failed" | "errored" | "skipped";

/** How a failed check reads in its result's message. */
export const failureText = ({ label, expected, actual }: CheckOutcome): string =>
  `${label}\n  expected: ${expected}\n  actual:   ${actual}`;

/** What a scenario's process concludes about one result. */
export interface Verdict {
  status: Status;
  /** The reason for any status but `passed`, and for a fault's trial what the agent did. */
  message?: string;
  answer?: string;
  checks: CheckOutcome[];
  error?: SavedError;
}

export const INTERRUPTED = "The run was interrupted before it ended.";
