import { type CheckOutcome, MODES, type Mode } from "../trace/span.ts";
import { currentTracer } from "../trace/tracer.ts";
import type { CheckContext, Evidence } from "./evidence.ts";
import { quoted } from "./quote.ts";

export type CheckResult = Omit<CheckOutcome, "label">;

type Evaluate = (evidence: Evidence, context: CheckContext) => CheckResult | Promise<CheckResult>;

/** One judgement of a finished scenario. Make one with `check`. */
export interface Check {
  label: string;
  evaluate: Evaluate;
  /** The check decides which loop endings pass, in place of the default that only `no_tool_calls` does. */
  coversEndings?: boolean;
  /** The same check, skipped under other modes. */
  only(...modes: Mode[]): Check;
  /** The same check, skipped with `reason` unless the condition holds, such as that the model made a given mistake. */
  when(condition: (evidence: Evidence) => boolean, reason: string): Check;
}

/** Throws for an invalid argument, with which a check might otherwise pass whatever the agent did. */
export function needs(caller: string, ok: boolean, what: string): void {
  if (!ok) throw new TypeError(`${caller} needs ${what}.`);
}

export function createCheck(label: string, evaluate: Evaluate, coversEndings?: boolean): Check {
  const unjudged = currentTracer()?.unjudged;
  const check: Check = {
    label,
    coversEndings,
    evaluate(evidence, context) {
      unjudged?.delete(check);
      return evaluate(evidence, context);
    },
    when(condition, reason) {
      needs(".when", typeof condition === "function" && typeof reason === "string", "a function and a reason");
      unjudged?.delete(check);
      const guarded: Evaluate = (evidence, context) =>
        condition(evidence) ? evaluate(evidence, context) : skipped(reason);
      return createCheck(label, guarded, coversEndings);
    },
    only(...modes) {
      needs(".only", modes.length > 0, `one or more of the modes ${MODES.join(", ")}`);
      const unknown = modes.findIndex((mode) => !MODES.includes(mode));
      if (unknown >= 0) throw new Error(`${quoted(modes[unknown])} is not a mode. Choose from: ${MODES.join(", ")}.`);
      return check.when(({ mode }) => modes.includes(mode), `only under ${modes.join(" and ")}`);
    },
  };
  unjudged?.add(check);
  return check;
}

export const neverJudged = ({ label }: Pick<Check, "label">): string =>
  `The check "${label}" was made while the scenario ran, and so was never judged. Put it in the scenario's checks, or use lab.check.`;

export const skipped = (reason: string): CheckResult => ({ status: "skipped", actual: reason });

/** The evidence cannot say whether the check holds. That errors the result, and is no fault of the agent's. */
export const undecided = (expected: string, actual: string): CheckResult => ({
  status: "failed",
  expected,
  actual,
  undecided: true,
});

export function checkResult(ok: boolean, expected: string, actual: string, span?: number): CheckResult {
  return ok ? { status: "passed", expected, actual } : { status: "failed", expected, actual, span };
}

export const counted = (found: CheckResult): CheckResult =>
  found.status === "failed" ? { ...found, counts: true } : found;
