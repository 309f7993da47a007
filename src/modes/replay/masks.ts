import { mapLeaves, mapStrings } from "../../base/json.ts";
import type { Environment } from "../../secrets/find.ts";
import { NUMBER_PLACEHOLDER, PLACEHOLDER, placeholderOf } from "../../secrets/placeholders.ts";
import type { Redactor } from "../../secrets/redactor.ts";
import type { Finder } from "../../secrets/replace.ts";
import { replaceIn } from "../../secrets/replace.ts";

/** Ready-made patterns for a scenario's `mask`. */
export const mask: { uuid: RegExp; date: RegExp } = {
  uuid: /[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}/i,
  /** An ISO 8601 date, with or without a time. */
  date: /\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[+-]\d\d:?\d\d)?)?/,
};

/** A recorded value, what stands in its place in this run, and where it was found. */
interface Binding {
  recorded: string;
  current: string;
  pattern: RegExp;
  /** The word before it, which says what a short value is. */
  word?: string;
}

export type Bindings = Map<string, Binding>;

interface Hole {
  start: number;
  value: string;
  pattern: RegExp;
  /** For a redacted secret, its placeholder's name. It matches only what would be redacted again. */
  secret?: string;
}

const SECRETS = [NUMBER_PLACEHOLDER, PLACEHOLDER];
const ANY_SECRET = new RegExp(SECRETS.map(({ source }) => source).join("|"), "g");
const LEADING_DIGITS = 9999;

const withFlag = (pattern: RegExp, flag: string): RegExp =>
  new RegExp(pattern.source, pattern.flags.replace(/[gy]/g, "") + flag);

/** What the pattern matches at exactly this place. */
function matchAt(pattern: RegExp, text: string, at: number): string | undefined {
  const sticky = withFlag(pattern, "y");
  sticky.lastIndex = at;
  return sticky.exec(text)?.[0];
}

/** It is `order` both in `order 7` and in `"order_id": 7`. */
function wordBefore(text: string, at: number): string | undefined {
  const [, word] =
    /([a-z]{4,}?|(?<![a-z])p?id)(?:[ _-]?(?:id|number))?[\W_]{0,6}$/i.exec(text.slice(Math.max(0, at - 40), at)) ?? [];
  return word?.toLowerCase();
}

/** Too unlikely to turn up by chance. */
const isDistinctive = (value: string): boolean => value.length >= (/\d/.test(value) ? 5 : 8);

/** Whether the text has the bound value at this place, and not just the same characters. */
function standsAt({ recorded, pattern, word }: Binding, text: string, at: number): boolean {
  const [before, after] = [text.slice(Math.max(0, at - 2), at), text.slice(at + recorded.length).slice(0, 2)];
  const isNumber = /^[\d.]+$/.test(recorded);
  if (isNumber && (/\d[.,:/-]?$/.test(before) || /^[.,:/-]?\d/.test(after))) return false;
  if (isDistinctive(recorded)) return !isNumber || !/[a-z]{2}$/i.test(before);
  if (/[a-z\d]$/i.test(before) || /^[a-z\d]/i.test(after)) return false;
  // A pattern for any digits says nothing about which ones these are.
  const isTelling = !isNumber || matchAt(pattern, recorded, 0) === undefined;
  return (
    (word !== undefined && word === wordBefore(text, at)) || (isTelling && matchAt(pattern, text, at) === recorded)
  );
}

/** Compares recorded text with this run's, letting masked values and redacted secrets differ. */
export class Masks {
  readonly #patterns: RegExp[];
  readonly #env: Environment;
  readonly #redactor: Redactor;
  readonly #bound: Bindings = new Map();

  constructor(patterns: RegExp[], env: Environment, redactor: Redactor) {
    this.#redactor = redactor;
    this.#patterns = patterns.map((pattern) => withFlag(pattern, "g"));
    this.#env = env;
  }

  /** Where the texts first differ, in each of them, or nothing if they match. What it learns goes into `found`. */
  mismatch(recorded: string, current: string, found: Bindings): { recorded: number; current: number } | undefined {
    if (recorded === current || replaceIn(recorded, this.find) === current) return undefined;
    const holes = this.#holesIn(recorded);
    let from = 0;
    let at = 0;
    for (let next = 0; ; next++) {
      const hole = holes[next];
      const literal = recorded.slice(from, hole?.start);
      if (hole ? !current.startsWith(literal, at) : current.slice(at) !== literal) {
        let same = 0;
        while (same < literal.length && literal[same] === current[at + same]) same++;
        return { recorded: from + same, current: at + same };
      }
      if (!hole) return undefined;
      at += literal.length;
      from = hole.start + hole.value.length;
      const value = this.#fill(hole, current, at);
      if (value === undefined) return { recorded: hole.start, current: at };
      const known = hole.secret ? placeholderOf(hole.secret) : hole.value;
      const word = isDistinctive(known) ? undefined : wordBefore(recorded, hole.start);
      found.set(word ? `${word} ${known}` : known, { recorded: known, current: value, pattern: hole.pattern, word });
      at += value.length;
    }
  }

  bind(found: Bindings): void {
    for (const [key, binding] of found) this.#bound.set(key, binding);
  }

  /** Finds recorded values in a reply, with the current ones that replace them. */
  readonly find: Finder = (text) => {
    const found = [...text.matchAll(ANY_SECRET)].map(({ index, 0: value, 1: number, 2: digits, 3: name = "" }) => ({
      start: index,
      end: index + value.length,
      text: number ? this.#number(number, Number(digits)) : (this.#secret(name) ?? value),
    }));
    for (const binding of this.#bound.values()) {
      const { recorded, current } = binding;
      for (let at = text.indexOf(recorded); at >= 0; at = text.indexOf(recorded, at + 1))
        if (standsAt(binding, text, at)) found.push({ start: at, end: at + recorded.length, text: current });
    }
    let taken = 0;
    return found
      .sort((a, b) => a.start - b.start || b.end - a.end)
      .filter(({ start, end }) => {
        const isFree = start >= taken;
        if (isFree) taken = end;
        return isFree;
      });
  };

  /** Recorded data as this run would have it. */
  current<Data>(recorded: Data): Data {
    return this.withNumbers(mapStrings(recorded, (text) => replaceIn(text, this.find)));
  }

  /** Data with a number in place of each one that was redacted, and this run's in place of each that was masked. */
  withNumbers<Data>(recorded: Data): Data {
    const changed = mapLeaves(recorded, (leaf, path) => {
      const isHidden = typeof leaf === "string" && leaf.startsWith("[redacted ") && leaf.endsWith(" digits]");
      if (!isHidden && (typeof leaf !== "number" || this.#bound.size === 0)) return leaf;
      const field = `"${path.slice(path.lastIndexOf(".") + 1)}":`;
      const number = Number(replaceIn(field + JSON.stringify(leaf), this.find).slice(field.length));
      return Number.isNaN(number) ? leaf : number;
    });
    // Only numbers have changed.
    return changed as Data;
  }

  #secret(name: string): string | undefined {
    return this.#bound.get(placeholderOf(name))?.current ?? this.#env[name];
  }

  /** This run's value for a redacted number, or else a made-up one that would be redacted in its turn. */
  #number(name: string, digits: number): string {
    const known = this.#secret(name);
    if (known && /^-?[\d.]+$/.test(known)) return known;
    const made = Array.from({ length: LEADING_DIGITS }, (_, n) =>
      String(n + 1)
        .padEnd(digits, "0")
        .slice(0, digits),
    );
    return made.find((number) => this.#redactor.secretAt(number, 0)) ?? made[0] ?? "0";
  }

  #holesIn(recorded: string): Hole[] {
    const all = [...SECRETS, ...this.#patterns].flatMap((pattern) =>
      [...recorded.matchAll(pattern)].map(({ index, 0: value, 1: name }) => ({
        start: index,
        value,
        pattern,
        secret: SECRETS.includes(pattern) ? name : undefined,
      })),
    );
    const holes: Hole[] = [];
    for (const hole of all.sort((a, b) => a.start - b.start || b.value.length - a.value.length)) {
      const last = holes.at(-1);
      if (hole.value && (!last || hole.start >= last.start + last.value.length)) holes.push(hole);
    }
    return holes;
  }

  /** The current text that stands where the hole does. */
  #fill({ value, pattern, secret }: Hole, current: string, at: number): string | undefined {
    if (!secret) return matchAt(pattern, current, at);
    const known = [replaceIn(value, this.find), value, this.#env[secret]];
    return this.#redactor.secretAt(current, at) ?? known.find((text) => text && current.startsWith(text, at));
  }
}
