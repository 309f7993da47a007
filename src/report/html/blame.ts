// Decides which step a failure links to, and which step is highlighted as being at fault.

import { isBad } from "../../scenario/verdict.ts";
import type { CheckOutcome } from "../../trace/span.ts";
import { hasFault } from "../../trace/totals.ts";
import type { Outline } from "../../view/outline.ts";
import { descendants, isKind, lastAttempt, type SpanNode } from "../../view/tree.ts";
import { isWantedElsewhere } from "../compare/causes.ts";
import type { Contrast } from "../compare/difference.ts";
import type { Difference } from "../compare/sides.ts";

/** The difference that best explains each failed check. */
export type Causes = Map<CheckOutcome, Difference>;

export function causesIn(contrasts: Contrast[]): Causes {
  const all = contrasts.flatMap(({ causes }) => causes);
  return new Map(all.toReversed().flatMap((each) => (each.cause ? [[each.cause.check, each]] : [])));
}

function stepAtFault(check: CheckOutcome, { root, summary }: Outline, causes: Causes): SpanNode | undefined {
  const cause = causes.get(check)?.cause;
  if (cause?.isSure) return cause.atFault;
  if (check.status !== "failed" || isWantedElsewhere(check, check.span, summary.checks)) return undefined;
  return descendants(root).find(({ span }) => span.id === check.span);
}

/** The step that a failed check links to: the one at fault, or else the likeliest difference, if one stands out. */
export function stepOf(check: CheckOutcome, outline: Outline, causes: Causes): SpanNode | undefined {
  const { nodes, cause } = causes.get(check) ?? {};
  return stepAtFault(check, outline, causes) ?? (cause?.isOneOfSeveral ? undefined : nodes?.at(-1));
}

/** The steps at fault, where they are known: the injected fault, a failed check's span, or where the error began. */
export function failingNodes(outline: Outline, causes: Causes): SpanNode[] {
  const { root, summary } = outline;
  if (!isBad(summary.status) && !summary.fault) return [];
  const nodes = descendants(root);
  const injected = nodes.find(({ span }) => hasFault(span));
  if (injected) return [injected];
  const named = summary.checks.flatMap((check) => stepAtFault(check, outline, causes) ?? []);
  if (named.length > 0) return named;
  const cause =
    nodes.findLast(({ span }) => span.error && span.error.message === summary.error?.message) ??
    nodes.findLast(({ span }) => span.interrupted) ??
    nodes.findLast((node) => isKind(node, "model") && lastAttempt(node)?.failure && summary.status === "errored");
  return cause ? [cause] : [];
}
