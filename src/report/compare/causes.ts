// The differences between two sides that explain a failed check, which need not be their first.

import type { CheckOutcome } from "../../trace/span.ts";
import type { PairedCalls, PlacedCall } from "./paired-calls.ts";
import type { Difference, Side } from "./sides.ts";

const isWithin = (path: string, whole: string): boolean =>
  whole === "" || path === whole || path.startsWith(`${whole}.`) || path.startsWith(`${whole}[`);

const overlaps = (a: string, b: string): boolean => isWithin(a, b) || isWithin(b, a);

const spansOf = ({ span, about }: CheckOutcome): number[] => about?.spans ?? (span === undefined ? [] : [span]);

/** A check with no matching call points to the nearest call, which is innocent if a passed check wanted that call. */
export function isWantedElsewhere({ about }: CheckOutcome, span: number | undefined, checks: CheckOutcome[]): boolean {
  if (!about || about.spans) return false;
  return checks.some(
    ({ status, about: other }) =>
      status === "passed" &&
      other?.spans?.includes(span ?? -1) &&
      other.arguments.some((wanted) => about.arguments.some((path) => overlaps(wanted, path))),
  );
}

/**
 * The cause of a failed check on one tool's calls. It first tries the calls with which the opposite side passed
 * the check: on the failing side, such a call may be missing or have a wrong argument. Then it tries the calls that the
 * check itself names.
 */
function toolCause(paired: PairedCalls, own: Side, opposite: Side, check: CheckOutcome): Difference | undefined {
  const { about } = check;
  const pass = opposite.passed.find(({ label }) => label === check.label);
  const callsAt = (side: Side, ids: number[] | undefined): PlacedCall[] =>
    paired.calls.filter(
      ({ side: owner, action, node }) =>
        owner === side && action.name === about?.tool && (ids?.includes(node.span.id) ?? true),
    );
  const passingCalls = callsAt(opposite, pass ? spansOf(pass) : []);
  const named = callsAt(own, spansOf(check).length > 0 ? spansOf(check) : undefined);
  for (const call of [...passingCalls, ...named]) {
    const matched = paired.partnerOf(call);
    const isWanted = call.side === opposite && isWantedElsewhere(check, matched?.node.span.id, own.passed);
    const partner = isWanted ? undefined : matched;
    const atFault = call.side === own ? call : partner;
    const cause = { check, isSure: true, atFault: atFault?.node };
    if (!partner && (call.side === opposite || about?.spans)) return { ...paired.unpaired(call), cause };
    const changes = paired.changesIn(call).filter(({ name }) => about?.arguments.some((path) => overlaps(name, path)));
    if (atFault && changes.length > 0) return { ...paired.changed(atFault, changes), cause };
  }
  if (about?.spans || opposite.failed.some(({ label }) => label === check.label)) return undefined;
  // A call is missing, and no check of the other side says which. None of the calls that were made is at fault.
  const missing = callsAt(opposite, undefined).find((call) => !paired.partnerOf(call));
  return missing && { ...paired.unpaired(missing), cause: { check, isSure: true } };
}

/** For a check on the order of calls: two calls that changed places, or else one that failed or is missing. */
function orderCause(paired: PairedCalls, opposite: Side, check: CheckOutcome, order: string[]): Difference | undefined {
  const reordered = paired.reordered((tool) => order.includes(tool));
  if (reordered) return { ...reordered, cause: { check, isSure: false } };
  for (const call of paired.calls.filter(({ side, action }) => side === opposite && order.includes(action.name))) {
    const partner = paired.partnerOf(call);
    const difference = partner ? paired.failed(partner) : paired.unpaired(call);
    if (difference) return { ...difference, cause: { check, isSure: true, atFault: partner?.node } };
  }
  return undefined;
}

/** For a check that says nothing of calls, such as `check.that`: all that differs, with the likeliest cause first. */
function possibleCauses(paired: PairedCalls, own: Side, check: CheckOutcome, first: Difference[]): Difference[] {
  const changed = paired.changedCalls(own);
  const major = changed.filter(({ isMinor }) => !isMinor);
  const unpaired = paired.calls.filter((call) => !paired.partnerOf(call)).map((call) => paired.unpaired(call));
  const isAlreadyListed = (each: Difference): boolean =>
    changed.some(({ nodes }) => each.nodes.every((node) => nodes.includes(node)));
  const [likeliest] = major.map(({ nodes }) => nodes.at(-1)?.span.name);
  const isOneOfSeveral =
    major.length > 1 ||
    paired.calls.some((call) => call.side === own && call.action.name === likeliest && !paired.partnerOf(call));
  // If several calls could be the cause, use the sentences that give each call's arguments.
  const inPath =
    isOneOfSeveral && unpaired.length > 0 ? unpaired : [...first.filter((each) => !isAlreadyListed(each)), ...unpaired];
  const all = [
    ...major.slice(0, 1),
    ...inPath.slice(0, 1),
    ...major.slice(1),
    ...inPath.slice(1),
    ...(inPath.length > 0 ? [] : [paired.reordered() ?? []].flat()),
    ...changed.filter(({ isMinor }) => isMinor),
  ];
  return all.map((each) => ({ ...each, cause: { check, isSure: false, isOneOfSeveral } }));
}

/** The causes of both sides' failed checks, certain causes first. `first` has the first difference in the paths, if any. */
export function causesOf(paired: PairedCalls, first: Difference[]): Difference[] {
  const { base, other } = paired;
  const [sure, possible]: [Difference[], Difference[]] = [[], []];
  for (const [own, opposite] of [[other, base] as const, [base, other] as const]) {
    for (const check of own.failed) {
      const { about, order, span, label, counts } = check;
      const call = paired.calls.find(({ side, action }) => side === own && action.node && action.node.span.id === span);
      const failure = call && !about && paired.failed(call);
      const found = order
        ? orderCause(paired, opposite, check, order)
        : about && toolCause(paired, own, opposite, check);
      if (found) sure.push(found);
      else if (failure) sure.push({ ...failure, cause: { check, isSure: true, atFault: call.node } });
      const isOpaque = !about && !order && !counts && !call;
      // A check that fails on both sides does not fail for a difference between them.
      if (isOpaque && possible.length === 0 && !opposite.failed.some((each) => each.label === label))
        possible.push(...possibleCauses(paired, own, check, first));
    }
  }
  return [...sure, ...possible];
}
