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

export function fits(wanted: unknown, given: unknown): boolean {
  if (wanted instanceof RegExp) return typeof given === "string" && given.search(wanted) >= 0;
  if (Array.isArray(wanted)) {
    return Array.isArray(given) && given.length === wanted.length && wanted.every((item, at) => fits(item, given[at]));
  }
  if (wanted instanceof Date) return wanted.toJSON() === given;
  if (!isObject(wanted)) return wanted === given;
  return isObject(given) && Object.entries(wanted).every(([key, item]) => fits(item, given[key]));
}

/** The paths, such as `items[0].quantity`, at which a value does not fit. */
export function misfits(wanted: unknown, given: unknown, path = ""): string[] {
  if (fits(wanted, given)) return [];
  if (Array.isArray(wanted) && Array.isArray(given) && wanted.length === given.length)
    return wanted.flatMap((item, at) => misfits(item, given[at], `${path}[${at}]`));
  if (!isPlain(wanted) || !isObject(given)) return [path];
  return Object.entries(wanted).flatMap(([key, item]) => misfits(item, given[key], path ? `${path}.${key}` : key));
}

/** A subset as it was written, with a RegExp told apart from a string. */
export function describeSubset(wanted: unknown): string {
  if (Array.isArray(wanted)) return `[ ${wanted.map(describeSubset).join(", ")} ]`;
  const fields = isObject(wanted) ? Object.entries(wanted) : [];
  if (fields.length === 0) return quoted(wanted);
  return `{ ${fields.map(([key, item]) => `${quoted(key)}: ${describeSubset(item)}`).join(", ")} }`;
}
