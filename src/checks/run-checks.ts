import type { CheckOutcome } from "../trace/result.ts";
import { messageOf } from "../trace/saved-error.ts";
import { ended } from "./check.ts";
import type { CheckContext } from "./check-type.ts";
import { type Check, finding } from "./check-type.ts";
import type { Evidence } from "./evidence.ts";
import { JudgeError } from "./rubric.ts";

async function outcomeOf({ label, evaluate }: Check, evidence: Evidence, context: CheckContext): Promise<CheckOutcome> {
  try {
    return { label, ...(await evaluate(evidence, context)) };
  } catch (error) {
    if (error instanceof JudgeError) throw error;
    return { label, ...finding(false, "the check to hold", `it threw: ${messageOf(error)}`) };
  }
}

/** Runs every check, in order. A loop that was cut off fails, unless one of them spoke for its ending. */
export async function runChecks(checks: Check[], evidence: Evidence, context: CheckContext): Promise<CheckOutcome[]> {
  const outcomes: CheckOutcome[] = [];
  for (const check of checks) outcomes.push(await outcomeOf(check, evidence, context));
  const covered = checks.some((check, at) => check.coversEndings && outcomes[at]?.status !== "skipped");
  if (!covered && evidence.endings.some((ending) => ending !== "no_tool_calls")) {
    const outcome = await outcomeOf(ended("no_tool_calls"), evidence, context);
    outcomes.push({ ...outcome, label: "the loop is not cut off (check.ended allows it)" });
  }
  return outcomes;
}
