// The difference between two sides that a check failed on, which need not be their first.

import type { CheckOutcome } from "../../trace/span.ts";
import type { SpanNode } from "../../view/tree.ts";
import { cut } from "../../view/wording.ts";
import { argumentChanges, changeText, extraCalls, failedOn } from "./argument-changes.ts";
import type { Difference, Side } from "./difference.ts";

const SIDES = [1, 0] as const;

const passOf = ({ passed }: Side, check: CheckOutcome): CheckOutcome | undefined =>
  passed.find(({ label }) => label === check.label);

/** An argument, however slight the change looks. Of several, it is that of the call with which the other side passed. */
export function failedArgument(base: Side, other: Side): Difference | undefined {
  if (![...base.failed, ...other.failed].some(({ about }) => about)) return undefined;
  const suspects = argumentChanges(base.steps, other.steps).flatMap((change) =>
    SIDES.flatMap((side) => {
      const [own, rival, rivalCall] = side ? [other, base, change.calls[0]] : [base, other, change.calls[1]];
      const check = own.failed.find((each) => failedOn(change, side, each));
      const passedAt = check && passOf(rival, check)?.span;
      return check
        ? { change, side, check, isSure: passedAt !== undefined && passedAt === rivalCall.node?.span.id }
        : [];
    }),
  );
  const found = suspects.find(({ isSure }) => isSure) ?? suspects[0];
  if (!found) return undefined;
  const { change, side, check } = found;
  const { name, place, node, step } = change.calls[side];
  return {
    sentence: `At ${place}, ${changeText(name, change, [base.subject, other.subject])}.`,
    nodes: change.calls.map((call) => call.node ?? call.step.node),
    cause: { check, node: node ?? step.node },
  };
}

/** A call that only the side which failed on it made. */
export function failedCall(base: Side, other: Side): (Difference & { step: SpanNode }) | undefined {
  for (const side of SIDES) {
    const [own, rival] = side ? [other, base] : [base, other];
    const checks = own.failed.filter((check) => check.span !== undefined && passOf(rival, check));
    for (const { name, place, node, step } of checks.length > 0 ? extraCalls(rival.steps, own.steps) : []) {
      const check = checks.find(({ span }) => span === node?.span.id);
      if (!check || !node) continue;
      const sentence = `At ${place}, ${own.subject} made a call to ${cut(name)} that ${rival.subject} did not.`;
      return { sentence, nodes: [node], cause: { check, node }, step: step.node };
    }
  }
  return undefined;
}
