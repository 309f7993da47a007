// Reads a log's JSON without rounding the integers in a call's arguments.
import { isObject, mapStrings, objectOf, parseJson } from "../../base/json.ts";

const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;
const MAY_HAVE_ONE = /[:,[]\s*-?\d{16}/;
const MARK = "agentlab-long-integer:";
const MARKED = new RegExp(`"${MARK}(-?\\d+)"`, "g");

const isLong = (token: string): boolean => /^-?\d+$/.test(token) && !Number.isSafeInteger(Number(token));

/** JSON with each integer that JavaScript would round made a string. Any other text stays as it is. */
export function quoteLongIntegers(json: string, mark = ""): string {
  if (!MAY_HAVE_ONE.test(json) || parseJson(json) === undefined) return json;
  return json.replace(STRING_OR_NUMBER, (token) => (isLong(token) ? `"${mark}${token}"` : token));
}

function unmarked(value: unknown): unknown {
  if (typeof value === "string") return value.startsWith(MARK) ? Number(value.slice(MARK.length)) : value;
  if (Array.isArray(value)) return value.map(unmarked);
  if (!isObject(value)) return value;
  const isCall = "name" in value || "toolName" in value;
  const fields = Object.entries(value).map(([key, inner]) => {
    // Gemini's reader takes arguments only as data, so there the digits are kept in strings.
    if (/^function_?call$/i.test(key) && isObject(objectOf(inner).args))
      return [key, mapStrings(inner, (text) => text.replace(MARK, ""))];
    const text = isCall && /^(arguments|args|input)$/.test(key) && isObject(inner) ? JSON.stringify(inner) : "";
    return [key, text.includes(MARK) ? text.replace(MARKED, "$1") : unmarked(inner)];
  });
  return Object.fromEntries(fields);
}

/** As `parseJson`, but arguments that have a long integer stay JSON text. */
export function parseLogged(json: string): unknown {
  const marked = quoteLongIntegers(json, MARK);
  return marked === json ? parseJson(json) : unmarked(parseJson(marked));
}
