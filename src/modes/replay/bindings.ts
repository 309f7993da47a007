// Binds a recording's masked values to this run's values, and finds those values in a text.

/** A recorded value, this run's value for it, and the pattern that matched it. */
export interface Binding {
  recorded: string;
  current: string;
  pattern: RegExp;
  /** The word before a short value, which tells `order 7` from `page 7`. */
  word?: string;
}

export type Bindings = Map<string, Binding>;

export const withFlag = (pattern: RegExp, flag: string): RegExp =>
  new RegExp(pattern.source, pattern.flags.replace(/[gy]/g, "") + flag);

/** What the pattern matches at exactly this place. */
export function matchAt(pattern: RegExp, text: string, at: number): string | undefined {
  const sticky = withFlag(pattern, "y");
  sticky.lastIndex = at;
  return sticky.exec(text)?.[0];
}

/** The word that labels a value: `order`, both in `order 7` and in `"order_id": 7`. */
function wordBefore(text: string, at: number): string | undefined {
  const [, word] =
    /([a-z]{4,}?|(?<![a-z])p?id)(?:[ _-]?(?:id|number))?[\W_]{0,6}$/i.exec(text.slice(Math.max(0, at - 40), at)) ?? [];
  return word?.toLowerCase();
}

/** Whether a value is long enough that it will not appear in a text by chance. */
const isDistinctive = (value: string): boolean => value.length >= (/\d/.test(value) ? 5 : 8);

/** Whether the text has the bound value at this place, and not just the same characters. */
export function standsAt({ recorded, pattern, word }: Binding, text: string, at: number): boolean {
  const [before, after] = [text.slice(Math.max(0, at - 2), at), text.slice(at + recorded.length).slice(0, 2)];
  const isNumber = /^[\d.]+$/.test(recorded);
  if (isNumber && (/\d[.,:/-]?$/.test(before) || /^[.,:/-]?\d/.test(after))) return false;
  if (isDistinctive(recorded)) return !isNumber || !/[a-z]{2}$/i.test(before);
  if (/[a-z\d]$/i.test(before) || /^[a-z\d]/i.test(after)) return false;
  // A pattern such as /\d+/ matches every number, so its match does not show that this is the bound number.
  const isTelling = !isNumber || matchAt(pattern, recorded, 0) === undefined;
  return (
    (word !== undefined && word === wordBefore(text, at)) || (isTelling && matchAt(pattern, text, at) === recorded)
  );
}

/** The entry of `Bindings` for a value at this place in a recorded text. */
export function bindingAt(text: string, at: number, binding: Omit<Binding, "word">): [key: string, Binding] {
  const word = isDistinctive(binding.recorded) ? undefined : wordBefore(text, at);
  return [word ? `${word} ${binding.recorded}` : binding.recorded, { ...binding, word }];
}

/** A date, a time of day, a count of seconds or milliseconds since 1970, or a duration. */
const TIME =
  /\d:\d\d|(?<![\w-])(\d{1,4}[-/.]\d\d?[-/.]\d{1,4}(?!\d)|(20\d{6}|1\d{9}|1\d{12}|\d+\.\d+ ?m?s?|\d+ ?m?s)(?![\w-]))|\b(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[ .-]+\d/i;

/** Times and secrets are not ids: two times may be equal in a faster run, and two secrets may be equal in CI. */
const isId = ({ recorded, current }: Binding): boolean =>
  isDistinctive(recorded) && isDistinctive(current) && !TIME.test(recorded) && !recorded.startsWith("[redacted ");

/** Two recorded ids that `found` would give the same current value. */
export function merged(bound: Bindings, found: Bindings): [Binding, Binding] | undefined {
  const fresh = [...found.values()].filter(isId);
  const all = fresh.length > 0 ? [...new Map([...bound, ...found]).values()] : [];
  for (const binding of fresh) {
    const other = all.find((each) => each.current === binding.current && each !== binding && isId(each));
    if (other) return other.recorded < binding.recorded ? [other, binding] : [binding, other];
  }
  return undefined;
}
