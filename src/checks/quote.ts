// How a value reads in a check's `expected` and `actual`.

import { plainData } from "../base/json.ts";
import { redacted } from "../trace/tracer.ts";

/** Describes what a predicate returned. Only `true` passes, since a truthy `[]` would pass by mistake. */
export const truth = (ok: unknown): string =>
  typeof ok === "boolean" ? String(ok) : `${quoted(ok)}, which is not true or false`;

/** A value on one line, in full for the page. It is redacted here, because a message may later cut it. */
export function quoted(value: unknown): string {
  if (value === undefined) return "nothing";
  if (value instanceof RegExp) return String(value);
  if (typeof value === "string") return JSON.stringify(redacted(value));
  return redacted(JSON.stringify(plainData(value), null, 1).replace(/\n */g, " "));
}
