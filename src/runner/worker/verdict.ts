import { type CheckOutcome, failureText, type Verdict } from "../../trace/result.ts";
import { saveError } from "../../trace/saved-error.ts";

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
