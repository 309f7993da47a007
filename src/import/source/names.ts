// Makes the identifiers and scenario names of a generated chapter from text in the log.

/** JavaScript's reserved words, and the names that a generated chapter uses itself. */
export const RESERVED: string[] = `
  arguments async await break case catch class const continue debugger default delete do else enum eval export exports
  extends false finally for function if implements import in instanceof interface let module new null package private
  protected public require return static super switch this throw true try typeof undefined var void while with yield
  agent check defineChapter defineTool fromLog keyOf lab last longTexts notInLog reply tools
`
  .trim()
  .split(/\s+/);

/** Makes names unique by numbering repeats: `search`, `search2`, `search3`. */
export class Names {
  readonly #taken: Set<string>;
  readonly #counts = new Map<string, number>();
  readonly #separator: string;

  constructor(taken: string[] = [], separator = "") {
    this.#taken = new Set(taken);
    this.#separator = separator;
  }

  take(wanted: string): string {
    let count = this.#counts.get(wanted) ?? 1;
    let name = wanted;
    while (this.#taken.has(name)) name = `${wanted}${this.#separator}${++count}`;
    this.#counts.set(wanted, count);
    this.#taken.add(name);
    return name;
  }
}

const MOST_WORDS = 7;
const LONGEST_NAME = 48;
/** A shortened name should not end in one of these words, as `what_is_the` does. */
const DANGLING = /^(an?|the|and|of|in|on|at|to|for|by|with)$/;

/** The first few words of a text, in lower case and joined by underscores. */
export function slugOf(text: string): string {
  const start = text.slice(0, 500).replace(/\[redacted [^\]]*\]?|['’]/g, "");
  const words = start.toLowerCase().match(/[\p{L}\p{N}][\p{L}\p{M}\p{N}]*/gu) ?? [];
  const kept = words.slice(0, MOST_WORDS);
  while (kept.length > 1 && kept.join("_").length > LONGEST_NAME) kept.pop();
  while (kept.length > 2 && kept.length < words.length && DANGLING.test(kept.at(-1) ?? "")) kept.pop();
  return [...kept.join("_")].slice(0, LONGEST_NAME).join("");
}

/** An ASCII identifier in camel case: `get_weather` gives `getWeather`. */
export function identifierOf(text: string, fallback: string): string {
  const words = text.slice(0, 200).match(/[A-Z]+(?![a-z])\d*|[A-Z]?[a-z][a-z\d]*|\d+/g) ?? [];
  const all = /^\d/.test(words[0] ?? "0") ? [fallback, ...words] : words;
  const cased = all.map((word, at) =>
    at === 0 ? word.toLowerCase() : word.charAt(0).toUpperCase() + word.slice(1).toLowerCase(),
  );
  return cased.join("").slice(0, LONGEST_NAME);
}
