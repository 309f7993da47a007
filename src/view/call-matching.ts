// Pairs the tool calls of two runs, wherever in the runs the calls were made.

import { groupBy, mapLeaves } from "../base/json.ts";
import { GENERATED } from "./arguments.ts";

export interface Matchable {
  /** Only calls of the same name are paired. */
  name: string;
  args: unknown;
  /** The position of its turn. The calls of one reply share it. */
  at: number;
}

/** Two calls whose distance is below this count as the same call with changed arguments. */
const SIMILAR = 0.5;
const NOTHING_SHARED = 1;
/** In a long list, a call is compared only with this many on either side of its own position. */
const NEIGHBOURS = 30;
const READ_LENGTH = 20_000;

/** A value's words in lower case, each with its path. Generated values, such as UUIDs, all become the word `*`. */
function wordsIn(value: unknown): Set<string> {
  const words = new Set<string>();
  mapLeaves(value, (leaf, path) => {
    const text = typeof leaf === "string" ? leaf.slice(0, READ_LENGTH).toLowerCase() : undefined;
    const own = text
      ?.split(/\s+/)
      .flatMap((word) => (GENERATED.test(word) ? "*" : (word.match(/[\p{L}\p{N}_]+/gu) ?? [])));
    for (const word of own ?? [`=${leaf}`]) words.add(`${path} ${word}`);
  });
  return words;
}

function distanceBetween(a: Set<string>, b: Set<string>): number {
  let shared = 0;
  for (const word of a) if (b.has(word)) shared++;
  return a.size + b.size === 0 ? 0 : 1 - (2 * shared) / (a.size + b.size);
}

/** From 0, for values with the same words, to 1 for values that have none in common. */
export const distanceOf = (a: unknown, b: unknown): number => distanceBetween(wordsIn(a), wordsIn(b));

/**
 * Pairs calls by their arguments. Equal calls are paired first, and a unique pair is an anchor. Next come the calls
 * that lie between the same anchors. Any other call is paired only with a similar call. The map has each pair in both
 * directions.
 */
export function matchCalls<Call extends Matchable>(base: Call[], others: Call[]): Map<Call, Call> {
  const partners = new Map<Call, Call>();
  const words = new Map<Call, Set<string>>();
  const anchors: [number[], number[]] = [[], []];
  const isOther = new Set(others);
  const unpaired = (calls: Call[]): Call[] => calls.filter((call) => !partners.has(call));
  const link = (a: Call, b: Call): unknown => partners.set(a, b).set(b, a);

  function wordsOf(call: Call): Set<string> {
    const own = words.get(call) ?? wordsIn(call.args);
    words.set(call, own);
    return own;
  }

  /** The unpaired calls of each side that have the same name and the same key. */
  function groups(keyOf: (call: Call) => unknown): [Call[], Call[]][] {
    const [first, second] = [base, others].map((calls) =>
      groupBy(unpaired(calls), (call) => JSON.stringify([call.name, keyOf(call)])),
    );
    return [...(first ?? [])].map(([key, own]) => [own, second?.get(key) ?? []]);
  }

  function pairInOrder(first: Call[], second: Call[]): void {
    for (const [at, call] of first.entries()) if (second[at]) link(call, second[at]);
  }

  function pairEqual(keyOf: (call: Call) => unknown): void {
    for (const [first, second] of groups(keyOf)) {
      const [a, b] = [first[0], second[0]];
      if (a && b && first.length + second.length === 2) {
        anchors[0].push(a.at);
        anchors[1].push(b.at);
      }
      const turns = groupBy(first.length === second.length ? [] : second, ({ at }) => String(at));
      for (const call of first) pairInOrder([call], turns.get(String(call.at))?.splice(0, 1) ?? []);
      pairInOrder(unpaired(first), unpaired(second));
    }
  }

  function pairNearest(first: Call[], second: Call[], limit: number): void {
    const candidates = first.flatMap((a, at) =>
      second
        .slice(Math.max(0, at - NEIGHBOURS), at + NEIGHBOURS)
        .map((b) => ({ a, b, distance: distanceBetween(wordsOf(a), wordsOf(b)), apart: Math.abs(a.at - b.at) })),
    );
    for (const { a, b, distance } of candidates.sort((x, y) => x.distance - y.distance || x.apart - y.apart))
      if (distance < limit && !partners.has(a) && !partners.has(b)) link(a, b);
  }

  const isOnlyOne = (name: string): boolean =>
    [base, others].every((calls) => calls.filter((call) => call.name === name).length === 1);
  const anchorsBefore = (call: Call): number => anchors[isOther.has(call) ? 1 : 0].filter((at) => at < call.at).length;

  pairEqual(({ args }) => args);
  pairEqual((call) => [...wordsOf(call)].sort());
  for (const [first, second] of groups(anchorsBefore)) {
    pairNearest(first, second, SIMILAR);
    const [restOfFirst, restOfSecond] = [unpaired(first), unpaired(second)];
    if (restOfFirst.length === restOfSecond.length) pairInOrder(restOfFirst, restOfSecond);
    else pairNearest(restOfFirst, restOfSecond, Infinity);
  }
  for (const [first, second] of groups(() => ""))
    pairNearest(first, second, isOnlyOne(first[0]?.name ?? "") ? NOTHING_SHARED : SIMILAR);
  return partners;
}
