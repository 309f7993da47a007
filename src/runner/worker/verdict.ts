import type { CheckOutcome, Verdict } from "../../trace/result.ts";
import { saveError } from "../../trace/saved-error.ts";

function describeFailures(checks: CheckOutcome[]): string {
  const failed = checks.filter((check) => check.status === "failed");
  return failed
    .map(({ label, expected, actual }) => `${label}\n  expected: ${expected}\n  actual:   ${actual}`)
    .join("\n");
}

export function verdictOfChecks(checks: CheckOutcome[]): Verdict {
  if (checks.some((check) => check.status === "failed"))
    return { status: "failed", message: describeFailures(checks), checks };
  if (checks.length === 0 || checks.some((check) => check.status === "passed")) return { status: "passed", checks };
  const reasons = new Set(checks.map((check) => check.actual));
  return { status: "skipped", message: `All its checks were skipped: ${[...reasons].join("; ")}.`, checks };
}

export function verdictOfError(thrown: unknown, checks: CheckOutcome[]): Verdict {
  const error = saveError(thrown);
  return { status: "errored", message: error.message, error, checks };
}
