// Reads a log's JSON without rounding the integers in a call's arguments.
import { quoteLongIntegers } from "../../base/exact-json.ts";
import { isObject, mapStrings, objectOf, parseJson } from "../../base/json.ts";

const MARK = "agentlab-long-integer:";
const MARKED = new RegExp(`"${MARK}(-?\\d+)"`, "g");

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

/** Like `parseJson`, but tool arguments that contain a long integer stay JSON text, so that no digit is lost. */
export function parseLogged(json: string): unknown {
  const marked = quoteLongIntegers(json, MARK);
  return marked === json ? parseJson(json) : unmarked(parseJson(marked));
}
