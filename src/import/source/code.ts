// Writes values as TypeScript that fits the line width. All text from a log is escaped here before it reaches the
// source.
import { isObject } from "../../base/json.ts";
import { printable, unicodeEscape } from "../../base/text.ts";

const WIDTH = 120;
const INDENT = "  ";

/** Raw source, a string literal that may be split over lines, or a bracketed list. */
export type Code = string | { before: string; text: string; after: string } | Group;

interface Group {
  before: string;
  items: (Code | Comment)[];
  after: string;
  /** Prints one item per line, even if all the items would fit on one line. */
  tall?: boolean;
}

export interface Comment {
  comment: string;
}

/** Escapes control characters, and also zero-width characters, which an editor would hide or drop. */
const visible = (text: string): string => printable(text).replace(/[\u200b\ufeff]/g, unicodeEscape);

export function quote(text: string): string {
  const json = visible(JSON.stringify(text));
  if (text.split('"').length <= text.split("'").length) return json;
  return `'${json.slice(1, -1).replace(/\\.|'/g, (found) => (found === '\\"' ? '"' : found === "'" ? "\\'" : found))}'`;
}

/** Splits a text into pieces that fit `width` once escaped by `written`, preferably after a space or a comma. */
function split(text: string, width: number, written: (character: string) => string): string[] {
  const pieces: string[] = [];
  let [start, at, used, gap, usedAtGap] = [0, 0, 0, 0, 0];
  for (const character of text) {
    const size = written(character).length;
    if (used + size > width) {
      const isLate = gap > start && usedAtGap > width / 2;
      pieces.push(text.slice(start, isLate ? gap : at));
      [start, used] = isLate ? [gap, used - usedAtGap] : [at, 0];
    }
    at += character.length;
    used += size;
    if (character === " " || character === ",") [gap, usedAtGap] = [at, used];
  }
  return [...pieces, text.slice(start)];
}

const inTemplate = (text: string): string => visible(text.replace(/[\\`]|\$(?=\{)/g, "\\$&"));

/** A template literal with the text's own line breaks. Long lines wrap with a backslash, which adds no text. */
export function template(text: string): string {
  const lines = text.split("\n").map((line) => {
    const pieces = line.length <= WIDTH / 2 ? [line] : split(line, WIDTH - 4, inTemplate);
    return pieces.map(inTemplate).join("\\\n");
  });
  return `\`\\\n${lines.join("\n")}\``;
}

export const text = (value: string): Code => ({ before: "", text: value, after: "" });

export function wrap(before: string, code: Code, after = ""): Code {
  if (typeof code === "string") return before + code + after;
  return { ...code, before: before + code.before, after: code.after + after };
}

/** In an object literal, a plain `__proto__` would set the prototype. */
export function field(key: string, value: Code): Code {
  const written = key === "__proto__" ? '["__proto__"]' : /^[A-Za-z_$][\w$]*$/.test(key) ? key : quote(key);
  return value === key && written === key ? key : wrap(`${written}: `, value);
}

export const list = (items: Group["items"], tall = false): Code => ({ before: "[", items, after: "]", tall });

export const object = (items: Group["items"], tall = false): Code => ({ before: "{", items, after: "}", tall });

/** A last argument that is a list or an object opens on the call's own line. */
export function call(name: string, ...args: Code[]): Code {
  const [last, others] = [args.at(-1), args.slice(0, -1)];
  const hugs = typeof last === "object" && "items" in last && others.every((each) => typeof each === "string");
  if (hugs) return wrap(`${name}(${others.map((each) => `${each}, `).join("")}`, last, ")");
  return { before: `${name}(`, items: args, after: ")" };
}

/** JSON data. `writeText` is given each string, with the key that it stands under. */
export function literal(value: unknown, writeText: (value: string, key: string) => Code = text, key = ""): Code {
  if (typeof value === "string") return writeText(value, key);
  if (Array.isArray(value)) {
    const isTable = value.length > 1 && value.every((item) => isObject(item) && Object.keys(item).length > 1);
    const items = value.map((item) => literal(item, writeText, key));
    return list(items, isTable);
  }
  if (!isObject(value)) return JSON.stringify(value);
  return object(Object.entries(value).map(([name, inner]) => field(name, literal(inner, writeText, name))));
}

/** Writes a text as `//` lines. A space is put after an `@` that would start a compiler directive. */
export function commentLines(comment: string, indent = ""): string[] {
  const safe = visible(comment)
    .replace(/[\n\t]/g, " ")
    .replace(/@(?=ts-|jsx)/g, "@ ");
  return split(safe, WIDTH - indent.length - 3, (character) => character).map((line) => `${indent}// ${line.trim()}`);
}

/** The code on one line, or undefined if it needs more than `room` characters. */
function flat(code: Code | Comment, room: number): string | undefined {
  if (typeof code === "string") return code.length <= room && !code.includes("\n") ? code : undefined;
  if ("comment" in code) return undefined;
  if ("text" in code)
    return code.text.length > room ? undefined : flat(code.before + quote(code.text) + code.after, room);
  if (code.items.length === 0) return code.before + code.after;
  if (code.tall || code.items.length > room || room < 0) return undefined;
  const items = code.items.map((item) => flat(item, room - 2));
  const space = code.before.endsWith("{") ? " " : "";
  return items.includes(undefined)
    ? undefined
    : flat(code.before + space + items.join(", ") + space + code.after, room);
}

export function print(code: Code | Comment, indent = ""): string {
  if (typeof code === "string") return indent + code;
  if ("comment" in code) return commentLines(code.comment, indent).join("\n");
  const line = flat(code, WIDTH - indent.length);
  if (line !== undefined) return indent + line;
  const inner = indent + INDENT;
  if ("items" in code) {
    const items = code.items.map((item) => print(isComment(item) ? item : wrap("", item, ","), inner));
    return [indent + code.before, ...items, indent + code.after].join("\n");
  }
  const room = Math.max(40, WIDTH - inner.length - 4);
  const pieces = split(code.text, room, (character) => visible(JSON.stringify(character)).slice(1, -1));
  const joined = pieces.map(quote).join(` +\n${inner}`) + code.after;
  return code.before ? `${indent}${code.before.trimEnd()}\n${inner}${joined}` : indent + joined;
}

const isComment = (item: Code | Comment): item is Comment => typeof item === "object" && "comment" in item;
