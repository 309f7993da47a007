import { escapeRegExp, splitAt } from "../base/text.ts";
import { SHORTEST_INDEXED, TextIndex } from "../base/text-index.ts";
import { KNOWN_LOOKS, type Secret, type Source } from "./find.ts";
import { splitJwt } from "./jwt.ts";
import { encodedMatches, inOrder, type Match, matchesOf } from "./matches.ts";
import { field, namesCredential } from "./names.ts";
import {
  ANY_PLACEHOLDER,
  asNumberPlaceholder,
  keepingJsonValid,
  placeholderIn,
  placeholderOf,
} from "./placeholders.ts";
import { type Finder, type Replacement, replaceIn } from "./replace.ts";

/** A redactor's secrets and patterns, in a form that can be sent to another process. */
export interface Knowledge {
  secrets: Secret[];
  patterns: string[];
}

/** The longest secret that is searched for. `excerpt` reads this far past its cut, to find a secret that crosses it. */
const LONGEST_SECRET = 16_384;
const SHORTEST_NUMBER = 3;
/** After this many distinct values have matched a pattern, all further values share one placeholder. */
const MOST_PLACEHOLDERS = 100_000;
/** A regular expression finds a few secrets fastest, but must be compiled again for each new one. */
const MOST_COMPILED = 200;
const [SHORT_TEXT, MOST_REMEMBERED] = [100, 2000];

// Local servers tell their users to send these in place of a key.
const DUMMY_KEY =
  /^(sk-)?(ollama|lm-?studio|not?[-_]?(key[-_]?)?(needed|required|key)|dummy|unused|anything|placeholder|undefined|localhost|Bearer|true|false)$/i;
/** Short values and ordinary words, which would also match in prose. Five consonants in a row are not a word. */
const ORDINARY = /^(.{1,5}|(?!.*[^aeiouyAEIOUY]{5})[A-Za-z][a-z]{5,11})$/s;
/** What comes before a password, and what comes after it, in a URL and in a setting. */
const PASSWORD_PLACES = [
  [String.raw`://[^/:@\s]{0,100}:`, "@"],
  [
    String.raw`(?:[Pp]ass(?:word|wd|phrase)?|PASS(?:WORD|WD|PHRASE)?|[Pp]wd|PWD|[Ss]ecret|SECRET|[Tt]oken|TOKEN|[Kk]ey|KEY|\b(?:[Pp]in|auth|sid|session)|PIN|_PW)(?:\\{0,3}["'*]{0,2} {0,20}(?:[:=>]|=>)\*{0,2}[ \t]{0,20}| is:? | (?=\\{0,3}["'\x60]))(?:\{\s{0,20}\\{0,3}"value\\{0,3}": ?)?\\{0,3}["'\x60]?|Bearer |--password `,
    String.raw`(?![\w-])`,
  ],
];

const jsonEscaped = (text: string): string => JSON.stringify(text).slice(1, -1);

/** The encodings in which a secret may appear in text: raw, JSON-escaped, URL-encoded and base64. */
function formsOf(value: string): string[] {
  const inJson = jsonEscaped(value);
  const bytes = Buffer.from(value);
  return [
    value,
    inJson,
    jsonEscaped(inJson),
    inJson.replaceAll("/", "\\/"),
    new URLSearchParams({ v: value }).toString().slice(2),
    encodeURIComponent(bytes.toString()),
    bytes.toString("base64"),
    // JSON rounds a long number, and keeps most of its digits.
    ...(/^\d{16,21}$/.test(value) ? [String(Number(value))] : []),
  ];
}

/** Splits a long secret. A regular expression's literal is limited to 32,767 characters, and encoding may triple it. */
const inPieces = (secret: Secret): Secret[] =>
  (secret.value.match(/.{1,9000}/gs) ?? []).map((value) => ({ ...secret, value }));

const anyOf = (texts: Iterable<string>): string =>
  [...texts]
    .sort((a, b) => b.length - a.length)
    .map(escapeRegExp)
    .join("|") || "(?!)";

/** The one point where secrets become placeholders. All that is stored or printed passes through it. */
export class Redactor {
  readonly knowledge: Knowledge = { secrets: [], patterns: [] };
  /** How each secret was found, by its placeholder's name. */
  readonly sources: Map<string, Source> = new Map();
  readonly #placeholders = new Map<string, string>();
  /** The keys of `#placeholders` are split between `#known` and an index. */
  readonly #compiled: string[] = [];
  readonly #indexed = new TextIndex();
  /** Secrets that are ordinary words. They are redacted only in a password's position, as in `password: sunshine`. */
  readonly #words = new Map<string, string>();
  /** The placeholders of values that matched a configured pattern or a known key format. */
  readonly #matched = new Map<string, string>();
  readonly #counts = new Map([
    ["pattern", 0],
    ["key", 0],
  ]);
  readonly #patterns: RegExp[] = [];
  /** Short texts that hold nothing now known to be secret. Most of a trace is the same few names and values. */
  readonly #clean = new Set<string>();
  #known: RegExp | undefined;

  constructor({ secrets = [], patterns = [] }: Partial<Knowledge> = {}) {
    this.add(secrets);
    this.addPatterns(patterns);
  }

  /** Adds secrets, and returns the ones that were new. */
  add(secrets: Secret[]): Secret[] {
    if (secrets.every(({ value }) => this.#knows(value))) return [];
    return secrets.flatMap(inPieces).filter(({ name, value, source }) => {
      // A replayed agent is handed placeholders, and sends them on as its credentials.
      if (placeholderIn(value) || this.#withoutSignature(value)) return false;
      if (this.#knows(value)) return false;
      const placeholder = this.#newPlaceholder(name, source);
      if (ORDINARY.test(value)) {
        this.#words.set(value, placeholder);
        this.#known = undefined;
      } else for (const form of new Set(formsOf(value))) this.#lookFor(form, placeholder);
      this.#clean.clear();
      return this.knowledge.secrets.push({ name, value, source });
    });
  }

  addPatterns(patterns: string[]): void {
    this.knowledge.patterns.push(...patterns);
    this.#clean.clear();
    this.#patterns.push(...patterns.map((pattern) => new RegExp(pattern, "g")));
  }

  text(text: string): string {
    if (text.length > SHORT_TEXT) return replaceIn(text, this.find);
    if (this.#clean.has(text)) return text;
    const redacted = replaceIn(text, this.find);
    if (this.#clean.size >= MOST_REMEMBERED) this.#clean.clear();
    if (redacted === text) this.#clean.add(text);
    return redacted;
  }

  /** The start of a text. It is redacted before it is cut, since half a secret is no longer found. */
  excerpt(text: string, limit: number, ending = "..."): string {
    if (text.length <= limit) return text;
    const read = limit * 2 + LONGEST_SECRET;
    const start = this.text(text.slice(0, read));
    const unread = Math.max(0, text.length - read);
    // A secret may be split where reading stopped, and short placeholders may have moved that place inside the limit.
    const most = unread > 0 ? Math.min(limit, Math.max(0, start.length - LONGEST_SECRET)) : limit;
    const [kept, more] = splitAt(start, most, unread);
    return more ? kept + ending : kept;
  }

  /** Redacts JSON data of any kind, with its keys and numbers. Objects are changed in place. */
  value(value: unknown, key = ""): unknown {
    if (typeof value === "string" && field.isOpaque(key, value) && !this.#holdsSecret(value)) return value;
    if (typeof value === "string") return this.#asPassword(value, key) ?? this.text(value);
    if (typeof value === "number") {
      const digits = String(value);
      const [found] = digits.length < SHORTEST_NUMBER ? [] : this.#search(digits);
      const placeholder = found?.text ?? this.#asPassword(digits, key);
      return placeholder ? asNumberPlaceholder(placeholder, digits) : value;
    }
    if (typeof value !== "object" || value === null) return value;
    // Arrays and objects alike are walked by key.
    const holder = value as Record<string, unknown>;
    for (const name of Object.keys(holder))
      holder[name] = this.value(holder[name], name === "value" || Array.isArray(value) ? key : name);
    if (Array.isArray(value) || Object.keys(value).every((name) => this.text(name) === name)) return value;
    return Object.fromEntries(Object.entries(value).map(([name, inner]) => [this.text(name), inner]));
  }

  /** The secret that starts at this place in a text, if one does. */
  secretAt(text: string, at: number): string | undefined {
    if (at === 0 && this.#words.has(text)) return text;
    const from = Math.max(0, at - 200);
    const found = [...this.#search(text.slice(from, at + LONGEST_SECRET))].find(({ start }) => start === at - from);
    return found && text.slice(at, from + found.end);
  }

  readonly find: Finder = (text) => keepingJsonValid(text, this.#search(text));

  #knows(value: string): boolean {
    return this.#placeholders.has(value) || this.#words.has(value) || DUMMY_KEY.test(value);
  }

  /** Whether a text has a secret that is known by its value, or is one whole match of a pattern. */
  #holdsSecret(text: string): boolean {
    return [...this.#search(text)].some(
      ({ start, end }) => end - start === text.length || this.#placeholders.has(text.slice(start, end)),
    );
  }

  #lookFor(form: string, placeholder: string): void {
    this.#placeholders.set(form, placeholder);
    if (this.#compiled.length >= MOST_COMPILED && form.length >= SHORTEST_INDEXED) return void this.#indexed.add(form);
    this.#compiled.push(form);
    this.#known = undefined;
  }

  /** A JWT with a placeholder for its signature, if the signature alone is the secret. */
  #withoutSignature(value: string): string | undefined {
    const { claims, signature = "" } = splitJwt(value) ?? {};
    if (!claims || this.#patterns.some((pattern) => claims.search(pattern) >= 0)) return undefined;
    const placeholder = this.#placeholders.get(signature) ?? placeholderIn(signature);
    return placeholder && `${claims}.${placeholder}`;
  }

  /** The placeholder for an ordinary word, in a field whose name says that it is a password there. */
  #asPassword(value: string, key: string): string | undefined {
    const placeholder = this.#words.get(value);
    return placeholder && (namesCredential(key) || field.isPin(key)) ? placeholder : undefined;
  }

  /** Different values get different placeholders, so that replay can tell them apart. */
  #newPlaceholder(given: string, source: Source): string {
    const name = given.replace(/[^\w -]/g, "_");
    const count = (this.#counts.get(name) ?? 0) + 1;
    this.#counts.set(name, count);
    const numbered = count > 1 ? `${name} ${count}` : name;
    this.sources.set(numbered, source);
    return placeholderOf(numbered);
  }

  #placeholderFor(value: string): string {
    const known = this.#placeholders.get(value) ?? this.#words.get(value) ?? this.#matched.get(value);
    const placeholderText = known ?? this.#withoutSignature(value);
    if (placeholderText) return placeholderText;
    const name = value.search(KNOWN_LOOKS) === 0 ? "key" : "pattern";
    if (this.#matched.size >= MOST_PLACEHOLDERS) return placeholderOf(`${name} 0`);
    const placeholder = this.#newPlaceholder(name, { kind: name === "key" ? "look" : "pattern" });
    // Copied, because a slice of a string would keep the whole original text in memory.
    this.#matched.set(structuredClone(value), placeholder);
    return placeholder;
  }

  #compile(): RegExp {
    const words = anyOf(this.#words.keys());
    // The word is matched before its lookbehind, so that text without the word costs nothing more.
    const placed = PASSWORD_PLACES.map(([before, after]) => `(?<=(?:${before})(?:${words}))(?=${after})`).join("|");
    return new RegExp(`${anyOf(this.#compiled)}|(?:${words})(?:${placed})|${KNOWN_LOOKS.source}`, "g");
  }

  /** Yields matches one at a time, since a large table may have a secret in each of millions of rows. */
  *#search(text: string): Generator<Replacement> {
    this.#known ??= this.#compile();
    const patterns = [this.#known, ...this.#patterns].filter((pattern) => text.search(pattern) >= 0);
    const lists = [this.#indexed.find(text), encodedMatches(text, this.#patterns)];
    if (patterns.length === 0 && lists.every(({ length }) => length === 0)) return;
    let last: Replacement | undefined;
    // A placeholder is found too, and kept, so that redacting twice changes nothing.
    const searches = [...patterns.map((pattern) => matchesOf(text, pattern)), ...lists, this.#ownPlaceholders(text)];
    for (const { start, value, decoded } of inOrder(searches)) {
      const end = start + value.length;
      if (last && start < last.end) last.end = Math.max(last.end, end);
      else {
        if (last) yield last;
        last = { start, end, text: this.#isOurs(value) ? value : this.#placeholderFor(decoded ?? value) };
      }
    }
    if (last) yield last;
  }

  *#ownPlaceholders(text: string): Generator<Match> {
    for (const match of matchesOf(text, ANY_PLACEHOLDER)) if (this.#isOurs(match.value)) yield match;
  }

  #isOurs(text: string): boolean {
    const name = /^\[redacted ([\w -]+?)( \d+)?(, \d+ digits)?\]$/.exec(text)?.[1];
    return name !== undefined && this.#counts.has(name);
  }
}
