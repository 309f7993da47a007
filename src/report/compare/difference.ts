// Describes where the paths of two sides diverge.

import { sameJson } from "../../base/json.ts";
import { argumentDifferences, pairCalls } from "../../view/arguments.ts";
import type { SpanNode } from "../../view/tree.ts";
import { abridged } from "../../view/wording.ts";
import { causesOf } from "./causes.ts";
import { insideText, PairedCalls, type PlacedCall, TOOL_OUTCOMES } from "./paired-calls.ts";
import type { Action, Step } from "./path.ts";
import type { Difference, Side } from "./sides.ts";

/** How two sides differ: the differences to read first, and any others. */
export interface Contrast {
  leading: Difference[];
  others: Difference[];
  /** The differences that have a `cause`. A sentence that explains several checks is listed once for each. */
  causes: Difference[];
}

const MOST_LEADING = 3;
const NUMBERS = ["no", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"];

const spelled = (count: number): string => NUMBERS[count] ?? String(count);
const namesOf = (steps: Step[]): string[] => steps.flatMap((step) => step.actions.map((action) => action.name)).sort();
const callSameTools = (a: Step, b: Step): boolean => sameJson(namesOf([a]), namesOf([b]));

function listed(names: string[]): string {
  const counted = [...new Set(names)].map((name) => {
    const count = names.filter((each) => each === name).length;
    return count > 1 ? `${name} ×${count}` : name;
  });
  const last = counted.pop() ?? "";
  return abridged(counted.length > 0 ? `${counted.join(", ")} and ${last}` : last, 200);
}

function whatItDid(step: Step | undefined): string {
  if (!step) return "had stopped";
  return {
    called: `called ${listed(namesOf([step]))}`,
    ran: `ran ${listed(namesOf([step]))} with no model call`,
    answered: "answered",
    "cut off": "was cut off",
    failed: "got no reply from the model",
  }[step.outcome];
}

/** The number of steps over which `spaced` makes the calls that `batch` makes at once, if it does. */
function turnsForSameCalls(batch: Step, spaced: Step[]): number | undefined {
  const wanted = namesOf([batch]);
  for (let count = 2; count <= Math.min(wanted.length, spaced.length); count++) {
    const steps = spaced.slice(0, count);
    if (steps.every((step) => step.outcome === "called") && sameJson(namesOf(steps), wanted)) return count;
  }
  return undefined;
}

/** Describes how the first steps of two sides differ. */
function stepSentence(base: Side, other: Side): string {
  const [[expected], [actual]] = [base.steps, other.steps];
  const tools = (step: Step): string =>
    step.actions.length === 2 ? "both tools" : `${spelled(step.actions.length)} tools`;
  const names = (step: Step): string => listed(namesOf([step]));
  if (expected?.outcome === "called" && actual?.outcome === "called") {
    const batched = turnsForSameCalls(actual, base.steps);
    if (batched) {
      return `${other.subject} asked for ${tools(actual)} in one turn where ${base.subject} took ${spelled(batched)}: ${names(actual)}`;
    }
    const spaced = turnsForSameCalls(expected, other.steps);
    if (spaced) {
      return `${other.subject} took ${spelled(spaced)} turns where ${base.subject} asked for ${tools(expected)} in one: ${names(expected)}`;
    }
  }
  if (expected?.outcome === "answered" && actual?.outcome === "called") {
    const what = actual.actions.length === 1 ? "a tool" : `${spelled(actual.actions.length)} tools`;
    return `${other.subject} called ${what} where ${base.subject} answered: ${names(actual)}`;
  }
  return `${other.subject} ${whatItDid(actual)} where ${base.subject} ${whatItDid(expected)}`;
}

/** A call at this step that only one side ever made, where the other side's calls all have partners. */
function callOnOneSide(paired: PairedCalls, expected: Step, actual: Step): Difference | undefined {
  const lone = (step: Step): PlacedCall[] => paired.placed(step.actions).filter((call) => !paired.partnerOf(call));
  const [step, rival] = lone(actual).length > 0 ? [actual, expected] : [expected, actual];
  const [first, ...more] = lone(step);
  if (!first || lone(rival).length > 0 || rival.outcome !== "called" || step.outcome !== "called") return undefined;
  const isClear = more.length + 1 === step.actions.length || callSameTools(expected, actual);
  return isClear ? paired.unpaired(first) : undefined;
}

function differenceWithin(paired: PairedCalls, steps: [Step[], Step[]], inside: string): Difference | undefined {
  const [base, other] = [paired.base.subject, paired.other.subject];
  for (let at = 0; at < Math.max(steps[0].length, steps[1].length); at++) {
    const [expected, actual] = [steps[0][at], steps[1][at]];
    const here = (words: string, a?: SpanNode, b?: SpanNode): Difference => ({
      sentence: `At ${(actual ?? expected)?.place}${inside}, ${words}.`,
      nodes: [a ?? expected?.node ?? [], b ?? actual?.node ?? []].flat(),
    });
    const oneSided = expected && actual && callOnOneSide(paired, expected, actual);
    if (!expected || !actual || expected.outcome !== actual.outcome || !callSameTools(expected, actual)) {
      const rest = (side: Side, own: Step[]): Side => ({ ...side, steps: own.slice(at) });
      return oneSided ?? here(stepSentence(rest(paired.base, steps[0]), rest(paired.other, steps[1])));
    }
    if (oneSided && steps[0].length !== steps[1].length) return oneSided;
    const agrees = (a: Action, b: Action): boolean =>
      a.outcome === b.outcome && !differenceWithin(paired, [a.steps, b.steps], "");
    const pairs = [...pairCalls(expected.actions, actual.actions, agrees)];
    for (const pair of pairs) {
      const changes = argumentDifferences(pair[0].args, pair[1].args).filter(({ isSlight }) => !isSlight);
      const [a, b] = paired.placed(pair);
      if (b && changes.length > 0) return oneSided ?? paired.changed(b, changes, a);
    }
    for (const [a, b] of pairs) {
      const name = abridged(a.name);
      const ran = a.outcome !== "not run" && b.outcome !== "not run";
      const below = ran && differenceWithin(paired, [a.steps, b.steps], insideText(b, actual, steps[1]) + inside);
      if (below) return below;
      if (a.outcome === b.outcome) continue;
      const words = `${other} ${TOOL_OUTCOMES[b.outcome]} ${name} where ${base} ${TOOL_OUTCOMES[a.outcome]} it`;
      return here(words, a.node, b.node);
    }
  }
  return undefined;
}

/** A reply's words can send a graph down another edge. Branches that run at once may start in any order. */
function routeDifference(base: Side, other: Side): Difference | undefined {
  const [expected = [], actual = []] = [base, other].map(({ route }) => route.map(({ span }) => abridged(span.name)));
  if (sameJson(expected.toSorted(), actual.toSorted())) return undefined;
  const parted = actual.findIndex((name, index) => name !== expected[index]);
  const at = parted < 0 ? actual.length : parted;
  const went = (name: string | undefined): string => (name === undefined ? "stopped" : `went to ${name}`);
  const place = at === 0 ? "At the start" : `After ${actual[at - 1]}`;
  return {
    sentence: `${place}, ${other.subject} ${went(actual[at])} where ${base.subject} ${went(expected[at])}.`,
    nodes: [base.route[at] ?? [], other.route[at] ?? []].flat(),
  };
}

const rootOf = (node: SpanNode): SpanNode => (node.parent ? rootOf(node.parent) : node);

/** The first place where the paths diverge. Wording, ids and the order of the calls in one reply do not count. */
function firstDivergence(paired: PairedCalls): Difference | undefined {
  const { base, other } = paired;
  const [step, route] = [differenceWithin(paired, [base.steps, other.steps], ""), routeDifference(base, other)];
  if (!step || !route) return step ?? route;
  const routeFirst = route.nodes.some((turned) =>
    step.nodes.some((node) => rootOf(node) === rootOf(turned) && turned.span.startMs <= node.span.startMs),
  );
  return routeFirst ? route : step;
}

/** The differences that explain failed checks, or else the first place where the paths diverge. */
export function contrastOf(base: Side, other: Side): Contrast {
  const paired = new PairedCalls(base, other);
  const first = [firstDivergence(paired) ?? []].flat();
  const causes = causesOf(paired, first).map((each) => {
    // If a call is missing in the turn where the paths first diverge, that difference's sentence describes it better.
    const [same] = first.filter(
      ({ nodes }) =>
        each.nodes.length === 1 &&
        !each.cause?.isOneOfSeveral &&
        nodes.some((node) => node.parent === each.nodes[0]?.parent && node.span.kind === "model"),
    );
    return same ? { ...same, cause: each.cause } : each;
  });
  const all = causes.length > 0 ? causes : first;
  const seen = new Set<string>();
  const isNew = ({ sentence }: Difference): boolean => seen.size < seen.add(sentence).size;
  const distinct = all.filter(isNew);
  const count = Math.max(1, Math.min(MOST_LEADING, distinct.filter(({ isMinor }) => !isMinor).length));
  return { leading: distinct.slice(0, count), others: distinct.slice(count), causes };
}

/** Compares each side with the first, and those that differ with each other, as when two models both leave the script. */
export function contrastsAmong([base, ...others]: Side[]): Contrast[] {
  if (!base) return [];
  const differs = ({ leading }: Contrast): boolean => leading.length > 0;
  const found = others
    .map((side) => ({ side, contrast: contrastOf(base, side) }))
    .filter(({ contrast }) => differs(contrast));
  const [first, ...rest] = found;
  const between = first ? rest.map(({ side }) => contrastOf(first.side, side)).filter(differs) : [];
  return [...found.map(({ contrast }) => contrast), ...between];
}

/** For sides with the same path: a sentence that says so, and the changes of wording that the comparison ignored. */
export function samenessOf([base, ...others]: Side[]): { sentence: string; passedOver: Difference[]; names: string } {
  const pairings = base ? others.map((side) => new PairedCalls(base, side)) : [];
  const changed = pairings.flatMap((paired) =>
    paired.calls.flatMap((call) =>
      paired.changesIn(call).map(({ name }) => `${call.action.name}'s ${name || "arguments"}`),
    ),
  );
  const names = listed([...new Set(changed)]);
  const hasFailure = [base, ...others].some((side) => side?.failed.length);
  const start = hasFailure ? "The same tools were called" : "The paths are the same";
  return {
    sentence: names ? `${start}, ${hasFailure ? "with" : "passing over"} other words in ${names}.` : `${start}.`,
    passedOver: pairings.flatMap((paired) => paired.changedCalls(paired.other)),
    names,
  };
}
