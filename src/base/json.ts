export type JsonObject = Record<string, unknown>;

export function isObject(value: unknown): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

// What comes off the wire may have any shape, so these give an empty value instead of throwing.
export const objectOf = (value: unknown): JsonObject => (isObject(value) ? value : {});
export const objectsOf = (value: unknown): JsonObject[] => (Array.isArray(value) ? value.filter(isObject) : []);
export const stringOf = (value: unknown): string => (typeof value === "string" ? value : "");
export const countOf = (value: unknown): number | undefined => (typeof value === "number" ? value : undefined);

/** The parsed value, or `undefined` for text that is not JSON. */
export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** A copy of JSON data with every string, keys included, passed through `change`. */
export function mapStrings<T>(value: T, change: (text: string) => string): T {
  const visit = (item: unknown): unknown => {
    if (typeof item === "string") return change(item);
    if (Array.isArray(item)) return item.map(visit);
    if (!isObject(item)) return item;
    return Object.fromEntries(Object.entries(item).map(([key, inner]) => [change(key), visit(inner)]));
  };
  // Strings map to strings, so the shape is kept.
  return visit(value) as T;
}

/** A copy of JSON data with each value that holds no other passed through `change`. A path reads `a.b[0]`. */
export function mapLeaves(value: unknown, change: (leaf: unknown, path: string) => unknown, path = ""): unknown {
  if (Array.isArray(value)) return value.map((item, at) => mapLeaves(item, change, `${path}[${at}]`));
  if (!isObject(value)) return change(value, path);
  return Object.fromEntries(
    Object.entries(value).map(([key, inner]) => [key, mapLeaves(inner, change, path ? `${path}.${key}` : key)]),
  );
}

/** Whether two parsed values would be written as the same JSON, key order included. */
export function sameJson(a: unknown, b: unknown): boolean {
  if (a === b) return true;
  if (Array.isArray(a))
    return Array.isArray(b) && a.length === b.length && a.every((item, at) => sameJson(item, b[at]));
  if (!isObject(a) || !isObject(b)) return false;
  const [keys, others] = [Object.keys(a), Object.keys(b)];
  return keys.length === others.length && keys.every((key, at) => key === others[at] && sameJson(a[key], b[key]));
}

export const isCount = (value: unknown): boolean => Number.isInteger(value) && Number(value) >= 0;

export function groupBy<Value>(values: Iterable<Value>, keyOf: (value: Value) => string): Map<string, Value[]> {
  const groups = new Map<string, Value[]>();
  for (const value of values) {
    const key = keyOf(value);
    if (!groups.get(key)?.push(value)) groups.set(key, [value]);
  }
  return groups;
}

/** A JSON copy of any value as it is now, with a word in place of what JSON cannot hold. It never throws. */
export function plainData(value: unknown): unknown {
  if (typeof value === "string") return value;
  const ancestors: { source: unknown; copy: unknown }[] = [];
  function replace(this: unknown, _key: string, item: unknown): unknown {
    if (typeof item === "bigint" || typeof item === "symbol") return String(item);
    if (typeof item === "number" && !Number.isFinite(item)) return String(item);
    if (typeof item === "function") return `[function ${item.name}]`;
    if (typeof item !== "object" || item === null) return item;
    while (ancestors.length > 0 && ancestors.at(-1)?.copy !== this) ancestors.pop();
    if (ancestors.some(({ source }) => source === item)) return "[circular]";
    const copy = asJson(item);
    ancestors.push({ source: item, copy });
    return copy;
  }
  try {
    return JSON.parse(JSON.stringify(value, replace) ?? "null");
  } catch (error) {
    return `[unreadable: ${error instanceof Error ? error.message : "it threw"}]`;
  }
}

function asJson(item: object): unknown {
  if (item instanceof Map || item instanceof Set) return [...item];
  if (item instanceof Error) return { name: item.name, message: item.message };
  return item instanceof RegExp ? String(item) : item;
}

/** A value as the text that a model or a reader gets. */
export function plainText(value: unknown): string {
  const data = value === undefined ? "" : plainData(value);
  return typeof data === "string" ? data : JSON.stringify(data);
}
