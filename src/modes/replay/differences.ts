import { shorten } from "../../protocol/error-body.ts";
import { isObject } from "../../protocol/json.ts";
import type { Bindings, Masks } from "./masks.ts";

export interface Difference {
  path: string;
  recorded: string;
  current: string;
}

/** The text from a little before a position. It is cut only at spaces, so that redaction still finds a secret. */
function excerpt(text: string, at: number): string {
  const start = at < 60 ? 0 : text.lastIndexOf(" ", at - 60) + 1;
  return JSON.stringify((start > 0 ? "... " : "") + shorten(text.slice(start), at - start + 120));
}

const shown = (value: unknown): string =>
  value === undefined ? "nothing" : shorten(JSON.stringify(value, null, 1).replace(/\n */g, " "), 240);

/** Yields where a recorded request and the current one differ, in order. The order of an object's keys does not count. */
export function* differences(
  recorded: unknown,
  current: unknown,
  masks: Masks,
  found: Bindings,
  path = "",
): Generator<Difference> {
  if (recorded === current) return;
  if (Array.isArray(recorded) && Array.isArray(current)) {
    for (let at = 0; at < Math.max(recorded.length, current.length); at++) {
      yield* differences(recorded[at], current[at], masks, found, `${path}[${at}]`);
    }
  } else if (isObject(recorded) && isObject(current)) {
    for (const key of new Set([...Object.keys(recorded), ...Object.keys(current)])) {
      yield* differences(recorded[key], current[key], masks, found, path ? `${path}.${key}` : key);
    }
  } else if (typeof recorded === typeof current && (typeof recorded === "string" || typeof recorded === "number")) {
    const at = masks.mismatch(String(recorded), String(current), found);
    if (!at) return;
    yield typeof recorded === "string"
      ? { path, recorded: excerpt(recorded, at.recorded), current: excerpt(String(current), at.current) }
      : { path, recorded: shown(recorded), current: shown(current) };
  } else yield { path, recorded: shown(recorded), current: shown(current) };
}
