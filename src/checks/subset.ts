import { isObject } from "../base/json.ts";
import { needs } from "./check-type.ts";
import { quoted } from "./quote.ts";

/** Some of a value's fields, at any depth. A RegExp stands for any string that it matches. */
export type Subset<Value> = Value extends string
  ? Value | RegExp
  : Value extends object
    ? { [Key in keyof Value]?: Subset<Value[Key]> }
    : Value;

export const isPlain = (value: unknown): value is object =>
  isObject(value) && Object.getPrototypeOf(Object.getPrototypeOf(value) ?? Object.prototype) === null;

/** Whether `fits` can compare the value. A Map, a schema or another library's matcher would match anything. */
function isComparable(wanted: unknown): boolean {
  if (Array.isArray(wanted) || isPlain(wanted)) return Object.values(wanted).every(isComparable);
  if (typeof wanted === "number") return Number.isFinite(wanted);
  return (
    wanted instanceof RegExp || wanted instanceof Date || wanted == null || /^(string|boolean)$/.test(typeof wanted)
  );
}

export function needsSubset(caller: string, wanted: unknown): void {
  needs(
    caller,
    isPlain(wanted) && isComparable(wanted),
    "a plain object of the fields to compare, whose values are JSON or a RegExp",
  );
}

/** The paths, such as `items[0].quantity`, at which a value does not fit. */
export function misfits(wanted: unknown, given: unknown, path = ""): string[] {
  if (Array.isArray(wanted) && Array.isArray(given) && wanted.length === given.length)
    return wanted.flatMap((item, at) => misfits(item, given[at], `${path}[${at}]`));
  if (isPlain(wanted) && isObject(given))
    return Object.entries(wanted).flatMap(([key, item]) => misfits(item, given[key], path ? `${path}.${key}` : key));
  if (wanted instanceof RegExp) return typeof given === "string" && given.search(wanted) >= 0 ? [] : [path];
  return (wanted instanceof Date ? wanted.toJSON() : wanted) === given ? [] : [path];
}

export const fits = (wanted: unknown, given: unknown): boolean => misfits(wanted, given).length === 0;

/** A subset as it was written, with a RegExp told apart from a string. */
export function describeSubset(wanted: unknown): string {
  if (Array.isArray(wanted)) return `[ ${wanted.map(describeSubset).join(", ")} ]`;
  const fields = isObject(wanted) ? Object.entries(wanted) : [];
  if (fields.length === 0) return quoted(wanted);
  return `{ ${fields.map(([key, item]) => `${quoted(key)}: ${describeSubset(item)}`).join(", ")} }`;
}
