// JavaScript reads 20.0 as 20 and rounds a 20-digit integer. An agent in another language can tell.
import { mapLeaves, parseJson } from "./json.ts";

/** How a JSON text spelled the numbers that JavaScript would write otherwise, by path. */
export type Spellings = Record<string, string>;

const MAY_DIFFER = /\.\d*0\b|\d{16}|\d[eE]\+?\d|-0\b|\.\d{15}/;
const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;
const NUMBER = /^-?\d+(\.\d+)?([eE][+-]?\d+)?$/;
/** The prefix of a string that encodes a number. No real text starts with it. */
const MARK = `number-${Math.random().toString(36).slice(2)}:`;

/** Valid JSON, with each number that `isWanted` as a string that starts with `mark`. */
const quoteNumbers = (json: string, mark: string, isWanted: (token: string) => boolean): string =>
  json.replace(STRING_OR_NUMBER, (token) => (token[0] !== '"' && isWanted(token) ? `"${mark}${token}"` : token));

/** Whether a text is a whole number that JavaScript may round. */
export const isLongInteger = (text: string): boolean => /^-?\d{16,}$/.test(text) && !Number.isSafeInteger(Number(text));

/** JSON with each long integer as a string. Any other text stays as it is. */
export const quoteLongIntegers = (json: string, mark = ""): string =>
  /\d{16}/.test(json) && parseJson(json) !== undefined ? quoteNumbers(json, mark, isLongInteger) : json;

/** Takes valid JSON. A small fraction such as `7e-05` is the same float in every language, and is left out. */
export function spellingsIn(json: string): Spellings | undefined {
  if (!MAY_DIFFER.test(json)) return undefined;
  const marked = quoteNumbers(json, MARK, (token) => String(Number(token)) !== token && !/e-/i.test(token));
  if (marked.length === json.length) return undefined;
  const found: [string, string][] = [];
  mapLeaves(JSON.parse(marked), (leaf, path) => {
    if (typeof leaf === "string" && leaf.startsWith(MARK)) found.push([path, leaf.slice(MARK.length)]);
  });
  return Object.fromEntries(found);
}

/** JSON with each number as it was spelled, unless its value has been changed since. */
export function exactJson(value: unknown, spellings?: Spellings, indent?: number): string {
  if (!spellings) return JSON.stringify(value, null, indent);
  const marked = mapLeaves(value, (leaf, path) => {
    const spelled = String(spellings[path]);
    return NUMBER.test(spelled) && JSON.stringify(Number(spelled)) === JSON.stringify(leaf) ? MARK + spelled : leaf;
  });
  return JSON.stringify(marked, null, indent).replace(new RegExp(`"${MARK}([^"]+)"`, "g"), "$1");
}
