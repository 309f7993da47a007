import type { CheckOutcome } from "../../trace/span.ts";
import { argumentDifferences, pairCalls } from "../../view/arguments.ts";
import type { Outline } from "../../view/outline.ts";
import { ownNodes, type SpanNode } from "../../view/tree.ts";
import { cut } from "../../view/wording.ts";
import { argumentChanges, changeText } from "./argument-changes.ts";
import { failedArgument, failedCall } from "./causes.ts";
import { type Action, pathOf, type Step } from "./path.ts";

/** One of the two things compared. */
export interface Side {
  /** What a sentence calls it: "the script", "live". */
  subject: string;
  steps: Step[];
  /** The graph nodes and named agents that it went through. */
  route: SpanNode[];
  failed: CheckOutcome[];
  passed: CheckOutcome[];
}

export function sideOf(subject: string, outline: Outline): Side {
  const route = ownNodes(outline.root).filter(({ span }) => span.kind === "node" || span.kind === "agent");
  return {
    subject,
    steps: pathOf(outline),
    route,
    failed: outline.summary.checks.filter(({ status }) => status === "failed"),
    passed: outline.summary.checks.filter(({ status }) => status === "passed"),
  };
}

/** The first place where two paths differ. */
export interface Difference {
  sentence: string;
  /** The span at that place, on each side that has one. */
  nodes: SpanNode[];
  /** The check that failed on it, and its step. */
  cause?: { check: CheckOutcome; node: SpanNode };
}

const MOST_QUOTED = 5;
const NUMBERS = ["no", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"];
const TOOL_OUTCOMES = { returned: "got a result from", failed: "got an error from", "not run": "did not run" };

const spelled = (count: number): string => NUMBERS[count] ?? String(count);
const namesOf = (steps: Step[]): string[] => steps.flatMap((step) => step.actions.map((action) => action.name)).sort();
const sameNames = (a: string[], b: string[]): boolean => a.length === b.length && a.every((name, at) => name === b[at]);

function listed(names: string[]): string {
  const counted = [...new Set(names)].map((name) => {
    const count = names.filter((each) => each === name).length;
    return count > 1 ? `${name} ×${count}` : name;
  });
  const last = counted.pop() ?? "";
  return cut(counted.length > 0 ? `${counted.join(", ")} and ${last}` : last, 200);
}

function deed(step: Step | undefined): string {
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
function spreadOf(batch: Step, spaced: Step[]): number | undefined {
  const wanted = namesOf([batch]);
  for (let count = 2; count <= Math.min(wanted.length, spaced.length); count++) {
    const steps = spaced.slice(0, count);
    if (steps.every((step) => step.outcome === "called") && sameNames(namesOf(steps), wanted)) return count;
  }
  return undefined;
}

/** Words for two lists of steps whose first steps differ. */
function contrast(base: Side, other: Side): string {
  const [[expected], [actual]] = [base.steps, other.steps];
  const tools = (step: Step): string =>
    step.actions.length === 2 ? "both tools" : `${spelled(step.actions.length)} tools`;
  const names = (step: Step): string => listed(namesOf([step]));
  if (expected?.outcome === "called" && actual?.outcome === "called") {
    const batched = spreadOf(actual, base.steps);
    if (batched) {
      return `${other.subject} asked for ${tools(actual)} in one turn where ${base.subject} took ${spelled(batched)}: ${names(actual)}`;
    }
    const spaced = spreadOf(expected, other.steps);
    if (spaced) {
      return `${other.subject} took ${spelled(spaced)} turns where ${base.subject} asked for ${tools(expected)} in one: ${names(expected)}`;
    }
  }
  if (expected?.outcome === "answered" && actual?.outcome === "called") {
    const what = actual.actions.length === 1 ? "a tool" : `${spelled(actual.actions.length)} tools`;
    return `${other.subject} called ${what} where ${base.subject} answered: ${names(actual)}`;
  }
  return `${other.subject} ${deed(actual)} where ${base.subject} ${deed(expected)}`;
}

function differenceWithin(base: Side, other: Side, inside: string): Difference | undefined {
  for (let at = 0; at < Math.max(base.steps.length, other.steps.length); at++) {
    const [expected, actual] = [base.steps[at], other.steps[at]];
    const here = (words: string, a?: SpanNode, b?: SpanNode): Difference => ({
      sentence: `At ${(actual ?? expected)?.place}${inside}, ${words}.`,
      nodes: [a ?? expected?.node ?? [], b ?? actual?.node ?? []].flat(),
    });
    if (
      !expected ||
      !actual ||
      expected.outcome !== actual.outcome ||
      !sameNames(namesOf([expected]), namesOf([actual]))
    ) {
      return here(contrast({ ...base, steps: base.steps.slice(at) }, { ...other, steps: other.steps.slice(at) }));
    }
    const agrees = (a: Action, b: Action): boolean =>
      a.outcome === b.outcome && !differenceWithin({ ...base, steps: a.steps }, { ...other, steps: b.steps }, "");
    const pairs = [...pairCalls(expected.actions, actual.actions, agrees)];
    for (const [a, b] of pairs) {
      const found = argumentDifferences(a.args, b.args).find(({ isSlight }) => !isSlight);
      if (found) return here(changeText(b.name, found, [base.subject, other.subject]), a.node, b.node);
    }
    for (const [a, b] of pairs) {
      const name = cut(a.name);
      const ran = a.outcome !== "not run" && b.outcome !== "not run";
      const below =
        ran && differenceWithin({ ...base, steps: a.steps }, { ...other, steps: b.steps }, ` inside ${name}${inside}`);
      if (below) return below;
      if (a.outcome === b.outcome) continue;
      const words = `${other.subject} ${TOOL_OUTCOMES[b.outcome]} ${name} where ${base.subject} ${TOOL_OUTCOMES[a.outcome]} it`;
      return here(words, a.node, b.node);
    }
  }
  return undefined;
}

/** A reply's words can send a graph down another edge. Branches that run at once may start in any order. */
function routeDifference(base: Side, other: Side): Difference | undefined {
  const [expected = [], actual = []] = [base, other].map(({ route }) => route.map(({ span }) => cut(span.name)));
  if (sameNames(expected.toSorted(), actual.toSorted())) return undefined;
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

/** For sides with no difference. It says which arguments were passed over, and beside a failure what they were. */
export function samenessOf([base, ...others]: Side[]): string {
  const changes = others.flatMap((side) =>
    argumentChanges(base?.steps ?? [], side.steps).map((change) => ({ side, change })),
  );
  const [first] = changes;
  if (!base || !first) return "The paths are the same.";
  const names = [...new Set(changes.map(({ change }) => `${change.calls[0].name}'s ${change.name || "arguments"}`))];
  if ([base, ...others].every(({ failed }) => failed.length === 0))
    return `The paths are the same, passing over other words in ${listed(names)}.`;
  const words = changes
    .slice(0, MOST_QUOTED)
    .map(({ side, change }) => changeText(change.calls[0].name, change, [base.subject, side.subject]));
  const more = changes.length > MOST_QUOTED ? `; and ${changes.length - MOST_QUOTED} more` : "";
  return `The same tools were called, with other words in ${listed(names)}: ${words.join("; ")}${more}.`;
}

/** What a check failed on, or else the first difference. Wording, ids and the order of the calls in one reply are none. */
export function firstDifference(base: Side, other: Side): Difference | undefined {
  const failed = failedArgument(base, other);
  if (failed) return failed;
  const [step, route] = [differenceWithin(base, other, ""), routeDifference(base, other)];
  const extra = failedCall(base, other);
  // The first difference has the better words, if it is at that step.
  if (extra && !step?.nodes.includes(extra.step)) return extra;
  if (!step || !route) return step ?? route;
  const routeFirst = route.nodes.some((turned) =>
    step.nodes.some((node) => rootOf(node) === rootOf(turned) && turned.span.startMs <= node.span.startMs),
  );
  return routeFirst ? route : step;
}

/**
 * Compares each side with the first. Two later sides that both leave it are compared with each other too,
 * which tells two models apart when neither follows the script.
 */
export function differencesAmong([base, ...others]: Side[]): Difference[] {
  if (!base) return [];
  const found = others.flatMap((side) => {
    const difference = firstDifference(base, side);
    return difference ? { side, difference } : [];
  });
  const [first, ...rest] = found;
  const between = first ? rest.flatMap(({ side }) => firstDifference(first.side, side) ?? []) : [];
  return [...found.map(({ difference }) => difference), ...between];
}
