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
    const copy = standIn(item);
    ancestors.push({ source: item, copy });
    return copy;
  }
  try {
    return JSON.parse(JSON.stringify(value, replace) ?? "null");
  } catch (error) {
    return `[unreadable: ${error instanceof Error ? error.message : "it threw"}]`;
  }
}

function standIn(item: object): unknown {
  if (item instanceof Map || item instanceof Set) return [...item];
  if (item instanceof Error) return { name: item.name, message: item.message };
  return item instanceof RegExp ? String(item) : item;
}

/** A value as the text that a model or a reader gets. */
export function plainText(value: unknown): string {
  const data = value === undefined ? "" : plainData(value);
  return typeof data === "string" ? data : JSON.stringify(data);
}
