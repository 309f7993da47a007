import { isObject } from "../base/json.ts";

/** An argument that two calls gave different values. */
export interface ArgumentDifference {
  /** Such as `items[0].quantity`; empty for the arguments as a whole. */
  name: string;
  base: unknown;
  other: unknown;
  /** The difference may be only wording, or a value that is new in every run. */
  isSlight: boolean;
}

/** From this many words on, a string is prose. */
const PROSE_WORDS = 4;

/** A UUID, a long run of hex digits, or a time to the second: values that are new in every run. */
export const GENERATED: RegExp =
  /[0-9a-f]{8}-[0-9a-f]{4}-[0-9a-f]{4}|(?=\d{0,15}[a-f])[0-9a-f]{16}|\d\d:\d\d:\d\d\.\d/i;

function wordsOf(text: string): string[] {
  const words = text.toLowerCase().split(/\s+/, PROSE_WORDS + 1);
  return words.map((word) => word.replace(/s?[.,?!]?$/, "")).filter(Boolean);
}

/**
 * Whether two strings differ only in wording. Any prose counts as wording, and so do case, plurals and added words:
 * "Milk" matches "milk price", but not "bread".
 */
function sameMeaning(a: string, b: string): boolean {
  if (GENERATED.test(a) && GENERATED.test(b)) return true;
  const [first, second] = [wordsOf(a), wordsOf(b)];
  if (first.length >= PROSE_WORDS || second.length >= PROSE_WORDS) return true;
  const within = (some: string[], all: string[]): boolean =>
    some.length > 0 && some.every((word) => all.includes(word));
  return within(first, second) || within(second, first);
}

export function argumentDifferences(base: unknown, other: unknown, name = ""): ArgumentDifference[] {
  if (isObject(base) && isObject(other)) {
    const keys = [...new Set([...Object.keys(base), ...Object.keys(other)])];
    return keys.flatMap((key) => argumentDifferences(base[key], other[key], name ? `${name}.${key}` : key));
  }
  if (Array.isArray(base) && Array.isArray(other) && base.length === other.length)
    return base.flatMap((value, index) => argumentDifferences(value, other[index], `${name}[${index}]`));
  if (base === other) return [];
  const texts = typeof base === "string" && typeof other === "string";
  return [{ name, base, other, isSlight: texts ? sameMeaning(base, other) : (base ?? other ?? null) === null }];
}

/**
 * Pairs each call in `base` with a call of the same name in `others`. Among several candidates it prefers equal or
 * similar arguments, and a call for which `agrees` is true. For whole runs, see `matchCalls`.
 */
export function pairCalls<Call extends { name: string; args: unknown }>(
  base: Call[],
  others: Call[],
  agrees: (a: Call, b: Call) => boolean = () => true,
): Map<Call, Call> {
  const equal = (a: Call, b: Call): boolean => JSON.stringify(a.args) === JSON.stringify(b.args);
  const similar = (a: Call, b: Call): boolean => argumentDifferences(a.args, b.args).every(({ isSlight }) => isSlight);
  const choice = [base, others].some((calls) => new Set(calls.map((call) => call.name)).size < calls.length);
  const pairs = new Map<Call, Call>();
  const left = [...others];
  for (const tests of choice ? [[equal, agrees], [similar, agrees], [equal], [similar], []] : [[]]) {
    for (const call of base.filter((each) => !pairs.has(each))) {
      const index = left.findIndex((other) => other.name === call.name && tests.every((test) => test(call, other)));
      for (const partner of index < 0 ? [] : left.splice(index, 1)) pairs.set(call, partner);
    }
  }
  return pairs;
}
