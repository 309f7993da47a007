// The calls that both sides made, with other arguments.

import { stringOf } from "../../base/json.ts";
import type { CheckOutcome } from "../../trace/span.ts";
import type { ArgumentDifference } from "../../view/arguments.ts";
import { argumentDifferences, pairCalls } from "../../view/arguments.ts";
import { cut, oneLine, spacedJson, valueText } from "../../view/wording.ts";
import type { Action, Step } from "./path.ts";

export interface ArgumentChange extends ArgumentDifference {
  calls: [base: PlacedAction, other: PlacedAction];
}

export interface PlacedAction extends Action {
  /** Such as "turn 1 inside consult_expert". */
  place: string;
  step: Step;
}

/** How much of what two long texts share stays before their first difference. */
const LEAD_LENGTH = 30;

function actionsIn(steps: Step[], inside = ""): PlacedAction[] {
  return steps.flatMap((step) =>
    step.actions.flatMap((action) => [
      { ...action, step, place: step.place + inside },
      ...actionsIn(action.steps, ` inside ${cut(action.name)}${inside}`),
    ]),
  );
}

const atOnePlace = (a: PlacedAction, b: PlacedAction): boolean => a.place === b.place;

/** Wherever in their paths the two made them. */
export function argumentChanges(base: Step[], other: Step[]): ArgumentChange[] {
  return [...pairCalls(actionsIn(base), actionsIn(other), atOnePlace)].flatMap((calls) =>
    argumentDifferences(calls[0].args, calls[1].args).map((difference) => ({ ...difference, calls })),
  );
}

/** The calls of `other` that have no counterpart anywhere in `base`. */
export function extraCalls(base: Step[], other: Step[]): PlacedAction[] {
  const made = actionsIn(other);
  const paired = new Set(pairCalls(actionsIn(base), made, atOnePlace).values());
  return made.filter((call) => !paired.has(call));
}

const isWithin = (path: string, whole: string): boolean =>
  whole === "" || path === whole || path.startsWith(`${whole}.`) || path.startsWith(`${whole}[`);

/** Whether one side's check failed on this argument of that side's call. */
export function failedOn({ name, calls }: ArgumentChange, side: 0 | 1, { about, span }: CheckOutcome): boolean {
  const call = calls[side];
  const suspects = about?.spans ?? (span === undefined ? undefined : [span]);
  if (about?.tool !== call.name || suspects?.includes(call.node?.span.id ?? -1) === false) return false;
  return about.arguments.some((path) => isWithin(name, path) || isWithin(path, name));
}

/** The two values, such that they read differently. */
export function changeText(
  tool: string,
  { name, base, other }: ArgumentDifference,
  subjects: [string, string],
): string {
  // A path holds a long integer as its digits.
  const areLong = [base, other].every((value) => /^-?\d{16,}$/.test(stringOf(value)));
  const [was = "", is = ""] = [base, other].map((value) =>
    areLong ? stringOf(value) : typeof base === typeof other ? valueText(value) : spacedJson(value),
  );
  const [first = "", second = ""] = oneLine(was) === oneLine(is) ? [spacedJson(base), spacedJson(other)] : [was, is];
  let same = 0;
  while (same < first.length && first[same] === second[same]) same++;
  const from = same > LEAD_LENGTH * 2 ? same - LEAD_LENGTH : 0;
  const given = (value: unknown, text: string): string =>
    value === undefined
      ? `no ${cut(name)}`
      : `${cut(name)}${name && "="}${from > 0 ? "..." : ""}${cut(text.slice(from))}`;
  return `${subjects[1]} gave ${cut(tool)} ${given(other, second)} where ${subjects[0]} gave ${given(base, first)}`;
}
