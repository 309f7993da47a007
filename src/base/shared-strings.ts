// The store and the page hold each long string once, in a table. Where the string stood, there is a reference to it.

/** A shorter string stays in its place. */
export const SHARED_LENGTH = 48;

const DATA_URL_START = /^data:[\w.+/-]{1,100};base64,/;
/** A NUL, the string's index, and the start of the data URL if the string was the data of one. */
const REFERENCE = /^\0(\d+)(data:.*)?$/;

/** Whether JSON can be kept as it is, because it is too short for a table to save anything. */
export const hasLittleToShare = (json: string, shortLength: number): boolean =>
  json.length < shortLength && !json.includes("\\u0000") && !json.includes("image/");

/** Adds the text to the table if it is new, and returns its index. */
export function indexIn(table: Map<string, number>, text: string): number {
  const index = table.get(text) ?? table.size;
  if (index === table.size) table.set(text, index);
  return index;
}

/** The reference that replaces a text. An image is one entry, whether it was sent as a data URL or as bare base64. */
export function referenceTo(text: string, table: Map<string, number>): string {
  if (text.length < SHARED_LENGTH && text[0] !== "\0") return text;
  const [start = ""] = DATA_URL_START.exec(text) ?? [];
  return `\0${indexIn(table, text.slice(start.length))}${start}`;
}

/** The inverse of `referenceTo`. */
export function resolveReference(text: string, stringAt: (index: number) => string | undefined): string | undefined {
  const [, index, start] = REFERENCE.exec(text) ?? [];
  if (index === undefined) return text;
  return start ? start + stringAt(Number(index)) : stringAt(Number(index));
}
