import { escapeRegExp } from "../../base/text.ts";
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

/** Recorded values, and what stands in their place in this run. */
export type Bindings = Map<string, string>;

interface Hole {
  start: number;
  value: string;
  pattern: RegExp;
  /** For a redacted secret, its placeholder's name. It matches only what would be redacted again. */
  secret?: string;
}

const SECRETS = [NUMBER_PLACEHOLDER, PLACEHOLDER];
const LEADING_DIGITS = 9999;

const withFlag = (pattern: RegExp, flag: string): RegExp =>
  new RegExp(pattern.source, pattern.flags.replace(/[gy]/g, "") + flag);

/** Compares recorded text with this run's, letting masked values and redacted secrets differ. */
export class Masks {
  readonly #patterns: RegExp[];
  readonly #env: Environment;
  readonly #redactor: Redactor;
  readonly #bound: Bindings = new Map();
  #boundPattern: RegExp | undefined;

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
      found.set(hole.secret ? placeholderOf(hole.secret) : hole.value, value);
      at += value.length;
    }
  }

  bind(found: Bindings): void {
    for (const [recorded, current] of found) this.#bound.set(recorded, current);
    if (found.size > 0) this.#boundPattern = undefined;
  }

  /** Finds recorded values in a reply, with the current ones that replace them. */
  readonly find: Finder = (text) => {
    // A short value is replaced only where it stands alone, or a masked 5 would change every number.
    const alone = (value: string): string =>
      value.length < 8 ? `(?<![\\w.])${escapeRegExp(value)}(?!\\w)` : escapeRegExp(value);
    const values = (): string[] => [...this.#bound.keys()].sort((a, b) => b.length - a.length).map(alone);
    this.#boundPattern ??= new RegExp([...SECRETS.map(({ source }) => source), ...values()].join("|"), "g");
    return [...text.matchAll(this.#boundPattern)].map(({ index, 0: value, 1: number, 2: digits, 3: name }) => ({
      start: index,
      end: index + value.length,
      text: number ? this.#number(number, Number(digits)) : (this.#bound.get(value) ?? this.#env[name ?? ""] ?? value),
    }));
  };

  /** JSON text with a number in place of each one that was redacted. */
  withNumbers(json: string): string {
    return json.replace(NUMBER_PLACEHOLDER, (_all, name: string, digits: string) => this.#number(name, Number(digits)));
  }

  /** This run's value for a redacted number, or else a made-up one that would be redacted in its turn. */
  #number(name: string, digits: number): string {
    const known = this.#bound.get(placeholderOf(name)) ?? this.#env[name];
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
    if (secret) {
      const known = [replaceIn(value, this.find), value, this.#env[secret]];
      return this.#redactor.secretAt(current, at) ?? known.find((text) => text && current.startsWith(text, at));
    }
    const sticky = withFlag(pattern, "y");
    sticky.lastIndex = at;
    return sticky.exec(current)?.[0];
  }
}
