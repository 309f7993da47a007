import { type Finder, type Replacement, replaceAcrossEvents, replaceIn } from "../protocol/stream-text.ts";
import type { Result } from "./result.ts";
import { isHideable, type Secret } from "./secrets.ts";
import { exchangesOf } from "./totals.ts";

export const PLACEHOLDER = /\[redacted ([^\]]+)\]/g;

export const escapeRegExp = (text: string): string => text.replace(/[.*+?^${}()|[\]\\]/g, "\\$&");

const jsonEscaped = (text: string): string => JSON.stringify(text).slice(1, -1);

/** The ways in which a value turns up in text. */
function formsOf(value: string): string[] {
  const inQuery = new URLSearchParams({ v: value }).toString().slice(2);
  const inJson = jsonEscaped(value);
  return [
    value,
    inJson,
    jsonEscaped(inJson),
    inJson.replaceAll("/", "\\/"),
    inQuery,
    encodeURIComponent(Buffer.from(value).toString()),
  ];
}

/** The one point where secrets become placeholders. All that is stored or printed passes through it. */
export class Redactor {
  readonly #placeholders = new Map<string, string>();
  readonly #counts = new Map<string, number>();
  readonly #patterns: RegExp[] = [];
  #known: RegExp | undefined;

  add(secrets: Secret[]): void {
    for (const { name, value } of secrets) {
      if (!isHideable(value) || this.#placeholders.has(value)) continue;
      const placeholder = this.#newPlaceholder(name);
      for (const form of formsOf(value)) this.#placeholders.set(form, placeholder);
      this.#known = undefined;
    }
  }

  addPatterns(patterns: string[]): void {
    this.#patterns.push(...patterns.map((pattern) => new RegExp(pattern, "g")));
  }

  text(text: string): string {
    return replaceIn(text, this.#find);
  }

  /** Redacts data in place, keys too. `keep` names top-level fields that hold agentlab's own words. */
  data<T extends object>(value: T, keep: readonly string[] = []): T {
    // Arrays and objects alike are walked by key.
    const holder = value as Record<string, unknown>;
    for (const key of Object.keys(holder)) {
      if (!keep.includes(key)) holder[key] = this.#value(holder[key]);
    }
    return value;
  }

  /** Redacts a result in place, including a secret that a stream spreads over several events. */
  result(result: Result): Result {
    const { summary, trace } = result;
    this.data(summary, ["chapter", "mode", "fault", "status", "checks", "totals", "startedAt", "recording", "files"]);
    for (const check of summary.checks) this.data(check, ["status"]);
    this.data(trace.pool);
    trace.output = this.text(trace.output);
    for (const span of trace.spans) {
      this.data(span, ["kind", "outcome", "attempts", "notes"]);
      for (const note of span.notes ?? []) this.data(note, ["files"]);
    }
    for (const exchange of exchangesOf(trace.spans)) {
      const { response, reply } = exchange;
      this.data(exchange, [
        "dialect",
        "method",
        "defaulted",
        "context",
        "tools",
        "response",
        "reply",
        "usage",
        "fault",
      ]);
      if (reply) this.data(reply, ["finish"]);
      if (response) this.data(response, ["events"]);
      if (!response?.events) continue;
      // Some providers give a call's index in only some of its events, so both groupings are searched.
      const apart = replaceAcrossEvents(response.events, this.#find);
      response.events = this.data(replaceAcrossEvents(apart, this.#find, { byIndex: false }));
    }
    return result;
  }

  #value(value: unknown): unknown {
    if (typeof value === "string") return this.text(value);
    if (typeof value !== "object" || value === null) return value;
    this.data(value);
    if (Array.isArray(value) || Object.keys(value).every((key) => this.text(key) === key)) return value;
    return Object.fromEntries(Object.entries(value).map(([key, inner]) => [this.text(key), inner]));
  }

  /** Different values get different placeholders, so that replay can tell them apart. */
  #newPlaceholder(name: string): string {
    const count = (this.#counts.get(name) ?? 0) + 1;
    this.#counts.set(name, count);
    return `[redacted ${name.replace(/[^\w -]/g, "_")}${count > 1 ? ` ${count}` : ""}]`;
  }

  #placeholderFor(value: string): string {
    const placeholder = this.#placeholders.get(value) ?? this.#newPlaceholder("pattern");
    this.#placeholders.set(value, placeholder);
    return placeholder;
  }

  readonly #find: Finder = (text) => {
    this.#known ??= new RegExp(
      [...this.#placeholders.keys()]
        .sort((a, b) => b.length - a.length)
        .map(escapeRegExp)
        .join("|") || "(?!)",
      "g",
    );
    if (this.#patterns.length === 0 && text.search(this.#known) < 0) return [];
    // A placeholder is found too, and kept, so that redacting twice changes nothing.
    const matches = [PLACEHOLDER, this.#known, ...this.#patterns].flatMap((pattern) =>
      [...text.matchAll(pattern)].filter(([value]) => (pattern === PLACEHOLDER ? this.#isOurs(value) : value)),
    );
    const found: Replacement[] = [];
    for (const { index: start, 0: value } of matches.sort((a, b) => a.index - b.index || b[0].length - a[0].length)) {
      const last = found.at(-1);
      if (last && start < last.end) last.end = Math.max(last.end, start + value.length);
      else
        found.push({
          start,
          end: start + value.length,
          text: this.#isOurs(value) ? value : this.#placeholderFor(value),
        });
    }
    return found;
  };

  #isOurs(text: string): boolean {
    return text.startsWith("[redacted ") && [...this.#placeholders.values()].includes(text);
  }
}
