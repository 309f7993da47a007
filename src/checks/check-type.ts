import { shorten } from "../protocol/error-body.ts";
import { plainData } from "../trace/plain-data.ts";
import { type CheckOutcome, MODES, type Mode } from "../trace/result.ts";
import type { Evidence } from "./evidence.ts";

export type Finding = Omit<CheckOutcome, "label">;

/** Asks the judge model, in a span of its own, and returns its reply's text. */
export type AskJudge = (label: string, system: string, prompt: string) => Promise<string>;

type Judge = (evidence: Evidence, askJudge: AskJudge) => Finding | Promise<Finding>;

/** One judgement of a finished scenario. Make one with `check`. */
export interface Check {
  label: string;
  judge: Judge;
  /** It says which endings of a loop are acceptable, in place of the usual rule. */
  coversEndings?: boolean;
  /** The same check, skipped under other modes. */
  only(...modes: Mode[]): Check;
  /** The same check, skipped with the reason unless the condition holds: for a mistake that a model may not make. */
  when(condition: (evidence: Evidence) => boolean, reason: string): Check;
}

export function createCheck(label: string, judge: Judge, coversEndings?: boolean): Check {
  const when = (condition: (evidence: Evidence) => boolean, reason: string): Check =>
    createCheck(
      label,
      (evidence, ask) => (condition(evidence) ? judge(evidence, ask) : skipped(reason)),
      coversEndings,
    );
  return {
    label,
    judge,
    coversEndings,
    when,
    only: (...modes) => {
      const unknown = modes.find((mode) => !MODES.includes(mode));
      if (unknown !== undefined) throw new Error(`"${unknown}" is not a mode. Choose from: ${MODES.join(", ")}.`);
      return when(({ mode }) => modes.includes(mode), `only under ${modes.join(" and ")}`);
    },
  };
}

export const skipped = (reason: string): Finding => ({ status: "skipped", actual: reason });

export function finding(ok: boolean, expected: string, actual: string, span?: number): Finding {
  return ok ? { status: "passed", expected, actual } : { status: "failed", expected, actual, span };
}

/** Only `true` passes: an empty list or a promise is truthy, and would pass by mistake. */
export const truth = (ok: unknown): string =>
  typeof ok === "boolean" ? String(ok) : `${quoted(ok)}, which is not true or false`;

/** A value in a message, on one line. */
export function quoted(value: unknown): string {
  if (value === undefined) return "nothing";
  if (value instanceof RegExp) return String(value);
  return shorten(JSON.stringify(plainData(value), null, 1).replace(/\n */g, " "), 400);
}
