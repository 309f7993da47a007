import { isObject } from "../protocol/json.ts";
import { quoted } from "./check-type.ts";

/** Some of a value's fields, at any depth. A RegExp stands for any string that it matches. */
export type Subset<Value> = Value extends string
  ? Value | RegExp
  : Value extends object
    ? { [Key in keyof Value]?: Subset<Value[Key]> }
    : Value;

export function fits(wanted: unknown, given: unknown): boolean {
  if (wanted instanceof RegExp) return typeof given === "string" && given.search(wanted) >= 0;
  if (Array.isArray(wanted)) {
    return Array.isArray(given) && given.length === wanted.length && wanted.every((item, at) => fits(item, given[at]));
  }
  if (wanted instanceof Date) return wanted.toJSON() === given;
  if (!isObject(wanted)) return wanted === given;
  // A Map or a Set has no entries to compare, and would match anything.
  if (!isObject(given) || Symbol.iterator in wanted) return false;
  return Object.entries(wanted).every(([key, item]) => fits(item, given[key]));
}

/** A subset as it was written, with a RegExp told apart from a string. */
export function describeSubset(wanted: unknown): string {
  if (Array.isArray(wanted)) return `[ ${wanted.map(describeSubset).join(", ")} ]`;
  const fields = isObject(wanted) ? Object.entries(wanted) : [];
  if (fields.length === 0) return quoted(wanted);
  return `{ ${fields.map(([key, item]) => `${quoted(key)}: ${describeSubset(item)}`).join(", ")} }`;
}
