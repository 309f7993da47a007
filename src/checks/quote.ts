// How a value reads in a check's `expected` and `actual`.

import { plainData } from "../base/json.ts";
import { redacted } from "../trace/tracer.ts";

/** Only `true` passes: an empty list or a promise is truthy, and would pass by mistake. */
export const truth = (ok: unknown): string =>
  typeof ok === "boolean" ? String(ok) : `${quoted(ok)}, which is not true or false`;

/** A value on one line. It is whole, since the page shows it whole, and redacted, since a message may cut it. */
export function quoted(value: unknown): string {
  if (value === undefined) return "nothing";
  if (value instanceof RegExp) return String(value);
  if (typeof value === "string") return JSON.stringify(redacted(value));
  return redacted(JSON.stringify(plainData(value), null, 1).replace(/\n */g, " "));
}
