// The tool calls of two sides, paired by their content, and the sentences for those that differ.

import { isLongInteger } from "../../base/exact-json.ts";
import { stringOf } from "../../base/json.ts";
import { type ArgumentDifference, argumentDifferences, GENERATED } from "../../view/arguments.ts";
import { distanceOf, type Matchable, matchCalls } from "../../view/call-matching.ts";
import type { SpanNode } from "../../view/tree.ts";
import { abridged, argumentsText, oneLine, spacedJson, valueText } from "../../view/wording.ts";
import { editOf } from "./edits.ts";
import type { Action, Step } from "./path.ts";
import type { Difference, Side } from "./sides.ts";

/** A call, wherever in its side's path it was made. Its `name` also says which sub-agent made it. */
export interface PlacedCall extends Matchable {
  action: Action;
  side: Side;
  /** Such as "turn 1 inside consult_expert". */
  place: string;
  /** Its tool's span, or the model call that asked for it if it never ran. */
  node: SpanNode;
}

const VALUE_LENGTH = 90;
/** How many shared characters are shown before the first difference between two long texts. */
const LEAD_LENGTH = 30;
const MOST_ARGUMENTS = 3;

export const TOOL_OUTCOMES: Record<Action["outcome"], string> = {
  returned: "got a result from",
  failed: "got an error from",
  "not run": "did not run",
};

/** Names the tool that a sub-agent runs in, and if it was called several times, which call of it. */
export function insideText({ name }: Action, step: Step, steps: Step[]): string {
  const isRepeated = steps.some((other) => other !== step && other.actions.some((action) => action.name === name));
  return ` inside ${abridged(name)}${isRepeated ? ` (called at ${step.place})` : ""}`;
}

function callsOf(side: Side): PlacedCall[] {
  let turns = 0;
  const within = (steps: Step[], owners: string, inside: string): PlacedCall[] =>
    steps.flatMap((step) => {
      const [at, place] = [turns++, step.place + inside];
      return step.actions.flatMap((action) => [
        { name: action.name + owners, args: action.args, at, action, side, place, node: action.node ?? step.node },
        ...(action.steps.length > 0
          ? within(action.steps, ` ${action.name}${owners}`, insideText(action, step, steps) + inside)
          : []),
      ]);
    });
  return within(side.steps, "", "");
}

/** The two values as `name=value`, such that they read differently. */
function valueTexts({ name, base, other }: ArgumentDifference): { texts: string[]; isCut: boolean } {
  // A path holds a long integer as its digits.
  const areLong = [base, other].every((value) => isLongInteger(stringOf(value)));
  const [was = "", is = ""] = [base, other].map((value) =>
    areLong ? stringOf(value) : typeof base === typeof other ? valueText(value) : spacedJson(value),
  );
  const [first = "", second = ""] = oneLine(was) === oneLine(is) ? [spacedJson(base), spacedJson(other)] : [was, is];
  let same = 0;
  while (same < first.length && first[same] === second[same]) same++;
  const isCut = Math.max(first.length, second.length) > VALUE_LENGTH;
  const from = isCut && same > LEAD_LENGTH * 2 ? same - LEAD_LENGTH : 0;
  const given = (value: unknown, text: string): string =>
    value === undefined
      ? `no ${abridged(name)}`
      : `${abridged(name)}${name && "="}${from > 0 ? "..." : ""}${abridged(text.slice(from), VALUE_LENGTH)}`;
  return { texts: [given(base, first), given(other, second)], isCut };
}

/** How much an argument has changed, from 0 to 1. A change only in operators or word order counts as 0.01. */
function weightOf({ base, other, isSlight }: ArgumentDifference): number {
  const distance = distanceOf(base, other);
  if (distance > 0 || !isSlight) return distance || 0.01;
  const [was, is] = [base, other].map((value) => oneLine(stringOf(value)).toLowerCase());
  const isGenerated = [was, is].every((text) => GENERATED.test(text ?? ""));
  return was === is || isGenerated ? 0 : 0.01;
}

export class PairedCalls {
  readonly base: Side;
  readonly other: Side;
  /** The base's calls, and then the other side's. */
  readonly calls: PlacedCall[];
  readonly #partners: Map<PlacedCall, PlacedCall>;
  readonly #placed: Map<Action, PlacedCall>;

  constructor(base: Side, other: Side) {
    const [first, second] = [callsOf(base), callsOf(other)];
    [this.base, this.other, this.calls] = [base, other, [...first, ...second]];
    this.#partners = matchCalls(first, second);
    this.#placed = new Map(this.calls.map((call) => [call.action, call]));
  }

  placed = (actions: Action[]): PlacedCall[] => actions.flatMap((action) => this.#placed.get(action) ?? []);

  partnerOf = (call: PlacedCall): PlacedCall | undefined => this.#partners.get(call);

  /** The arguments in which a call differs from its partner, from the base's value to the other side's. */
  changesIn(call: PlacedCall, partner = this.partnerOf(call)): ArgumentDifference[] {
    if (!partner) return [];
    const [a, b] = call.side === this.base ? [call, partner] : [partner, call];
    return argumentDifferences(a.args, b.args);
  }

  /** The calls of a side whose partners have other arguments. The one that differs most comes first. */
  changedCalls(side: Side): Difference[] {
    const changed = this.calls.flatMap((call) => {
      const changes = call.side === side ? this.changesIn(call) : [];
      const weight = changes.reduce((most, change) => Math.max(most, weightOf(change)), 0);
      return changes.length > 0
        ? { weight, difference: { ...this.changed(call, changes), isMinor: weight === 0 } }
        : [];
    });
    return changed.sort((a, b) => b.weight - a.weight).map(({ difference }) => difference);
  }

  /** Describes a call whose arguments differ from its partner's. The link leads to `call`. */
  changed(call: PlacedCall, changes: ArgumentDifference[], partner = this.partnerOf(call) ?? call): Difference {
    const [a, b] = call.side === this.base ? [call, partner] : [partner, call];
    const weighed = changes.map((change) => ({ change, weight: weightOf(change) })).sort((x, y) => y.weight - x.weight);
    const values = weighed.slice(0, MOST_ARGUMENTS).map(({ change }) => ({ change, ...valueTexts(change) }));
    const listed = (at: number): string => values.map(({ texts }) => texts[at]).join(", ");
    const elsewhere = a.place === b.place ? "" : ` at ${a.place}`;
    const tool = abridged(b.action.name);
    const plain = (value: unknown): string =>
      typeof value === "string" ? value : value === undefined ? "" : spacedJson(value);
    const edits =
      changes.length > MOST_ARGUMENTS
        ? [editOf(`${tool}'s arguments`, plain(a.args), plain(b.args))]
        : values.flatMap(({ change: { name, base, other }, isCut }) =>
            isCut ? editOf(`${tool}'s ${oneLine(name) || "arguments"}`, plain(base), plain(other)) : [],
          );
    return {
      sentence: `At ${b.place}, ${this.other.subject} gave ${tool} ${listed(1)} where ${this.base.subject} gave ${listed(0)}${elsewhere}.`,
      nodes: [partner.node, call.node],
      edits,
    };
  }

  /** Describes a call that only one side made. */
  unpaired({ side, place, action, node }: PlacedCall): Difference {
    const rival = side === this.base ? this.other : this.base;
    const whole = oneLine(argumentsText(action.args));
    const given = abridged(whole);
    return {
      sentence: `At ${place}, ${side.subject} made a call to ${abridged(action.name)} that ${rival.subject} did not${given && `: ${given}`}.`,
      nodes: [node],
      edits: given === whole ? [] : [editOf(`${abridged(action.name)}'s arguments`, "", whole)],
    };
  }

  /** Describes a call that returned no result, if its partner returned one. */
  failed(call: PlacedCall): Difference | undefined {
    const [partner, { side, place, action, node }] = [this.partnerOf(call), call];
    if (partner?.action.outcome !== "returned" || action.outcome === "returned") return undefined;
    return {
      sentence: `At ${place}, ${side.subject} ${TOOL_OUTCOMES[action.outcome]} ${abridged(action.name)} where ${partner.side.subject} ${TOOL_OUTCOMES.returned} it.`,
      nodes: [partner.node, node],
    };
  }

  /** Describes the first two tools that the sides ran in opposite order, among those for which `counts` is true. */
  reordered(counts: (tool: string) => boolean = () => true): Difference | undefined {
    const inOrder = (side: Side): PlacedCall[] =>
      this.calls
        .filter((call) => call.side === side && counts(call.action.name) && this.partnerOf(call))
        .sort((a, b) => a.node.span.startMs - b.node.span.startMs || a.node.span.id - b.node.span.id);
    const [expected, actual] = [inOrder(this.base), inOrder(this.other)];
    const at = actual.findIndex((call, index) => call.action.name !== expected[index]?.action.name);
    const [early, late] = [actual[at], expected[at]];
    if (!early || !late) return undefined;
    const [first, second] = [abridged(early.action.name), abridged(late.action.name)];
    return {
      sentence: `At ${early.place}, ${this.other.subject} called ${first} before ${second}, where ${this.base.subject} called ${second} first.`,
      nodes: [late.node, early.node],
    };
  }
}
