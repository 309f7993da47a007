import type { Exchange, Message, ToolDeclaration } from "../../src/view/index.ts";
import {
  countRefs,
  cut,
  objectOf,
  objectsOf,
  oneLine,
  parseJson,
  type Refs,
  resolveRefs,
  sharedStart,
  shownParts,
  spacedJson,
  stringOf,
} from "../../src/view/index.ts";
import { dataBlock, imageBlock, textBlock } from "./blocks.ts";
import { type Content, element, lazyFold, table, tableRow } from "./dom.ts";
import type { Part } from "./part.ts";
import type { Call } from "./stored.ts";

/** A message or a tool, and how it has changed since the previous call. */
interface Listed<Value> {
  value: Value;
  position: number;
  change: "" | "new" | "edited" | "removed";
  /** The previous call sent this entry too. */
  isResent?: boolean;
}

const LISTED_ROLES = 20;
/** A longer text starts folded where an earlier call has sent it already. */
const FOLDED = { length: 500, lines: 8 };
const ROLES = new Map([
  ["user", "human"],
  ["assistant", "ai"],
]);

const roleOf = (message: Message): string => ROLES.get(message?.role) ?? oneLine(String(message?.role));

/** A call's messages or tools, compared with the previous call's. In a first call, nothing is marked as new. */
interface Comparison<Value> {
  /** The entries from the first change on, with removed entries in their old positions. */
  changed: Listed<Value>[];
  /** With `onlyNew`, the entries that the previous call had too are left out. */
  all(onlyNew?: boolean): Listed<Value>[];
}

/**
 * Entries are compared by identity, since equal entries are one object. `alike` says whether an entry is an edit of the
 * entry that it replaced.
 */
function compare<Value>(
  pool: unknown[],
  now: Refs,
  before: Refs | undefined,
  alike: (a: Value, b: Value) => boolean,
): Comparison<Value> {
  const kept = sharedStart(before ?? now, now);
  const values = resolveRefs<Value>(pool, now);
  const earlier = before && kept < countRefs(before) ? resolveRefs<Value>(pool, before) : [];
  const added = values.slice(kept);
  const changed: Listed<Value>[] = [];
  let next = kept;
  const dropUpTo = (end: number): void => {
    for (const value of earlier.slice(next, end)) changed.push({ value, position: next++, change: "removed" });
  };
  for (const [offset, value] of added.entries()) {
    const found = earlier.indexOf(value, next);
    const replaced = earlier[next];
    const edited = found < 0 && replaced !== undefined && !added.includes(replaced) && alike(replaced, value);
    if (found >= 0 || edited) dropUpTo(edited ? next + 1 : found);
    if (found >= 0) next++;
    changed.push({
      value,
      position: kept + offset,
      change: found >= 0 ? "" : edited ? "edited" : "new",
      isResent: found >= 0,
    });
  }
  dropUpTo(earlier.length);
  return {
    changed,
    all: (onlyNew) => [
      ...values
        .slice(0, onlyNew && before ? 0 : kept)
        .map((value, position): Listed<Value> => ({ value, position, change: "", isResent: before !== undefined })),
      ...changed.filter(({ isResent }) => !onlyNew || !isResent),
    ],
  };
}

const changeTag = ({ change }: Listed<unknown>): Content[] =>
  change ? [" ", element("span", "change", [change])] : [];

function changeFields(listed: Listed<unknown>[]): Part["fields"] {
  const count = (change: string): number => listed.filter((entry) => entry.change === change).length;
  const counts = { new: count("new"), edited: count("edited"), removed: count("removed") - count("edited") };
  return Object.entries(counts).map(([change, n]) => [
    change === "new" ? "measures" : "warning",
    n > 0 && `· ${n} ${change}`,
  ]);
}

/** A search finds an entry only in the call that first sent it. */
const rowStyle = ({ change, isResent }: Listed<unknown>): string => (isResent ? "unsearched" : change);

function messageContent({ value: message, isResent }: Listed<Message>): Content[] {
  const calls = objectsOf(message?.tool_calls).map((call) => {
    const { name, arguments: args } = objectOf(call.function);
    const parsed = typeof args === "string" ? parseJson(args) : args;
    return { text: `${stringOf(name)}(${parsed === undefined ? stringOf(args) : spacedJson(parsed)})`, image: "" };
  });
  return [...shownParts(message?.content), ...calls].map(({ text, image }) => {
    if (image) return imageBlock(image, text);
    const whole = (): HTMLElement => (message.role === "tool" ? dataBlock(text) : textBlock(text));
    const isLong = text.length > FOLDED.length || text.split("\n", FOLDED.lines + 1).length > FOLDED.lines;
    return isResent && isLong ? lazyFold("resent", element("summary", "", [cut(text)]), () => [whole()]) : whole();
  });
}

function contextPart({ pool, previous }: Call, { context }: Exchange): Part {
  const { changed, all } = compare<Message>(
    pool,
    context,
    previous?.context,
    (a, b) => a?.role === b?.role && a?.tool_call_id === b?.tool_call_id,
  );
  const rowOf = (entry: Listed<Message>): HTMLElement =>
    tableRow(rowStyle(entry), [
      [`[${entry.position}]`],
      [roleOf(entry.value), ...changeTag(entry)],
      messageContent(entry),
    ]);
  return {
    name: "context",
    head: `context sent — ${countRefs(context)} message(s)`,
    fields: changeFields(changed),
    body: (onlyNew) => [table(["#", "role", "content"], all(onlyNew).map(rowOf))],
  };
}

const nameOf = (tool: ToolDeclaration): string => oneLine(String(tool?.function?.name ?? tool?.type));

function toolsPart({ pool, previous }: Call, { tools }: Exchange): Part[] {
  const { changed, all } = compare<ToolDeclaration>(pool, tools, previous?.tools, (a, b) => nameOf(a) === nameOf(b));
  const rowOf = (entry: Listed<ToolDeclaration>): HTMLElement => {
    const { description = "", parameters } = entry.value?.function ?? {};
    const schema = textBlock(spacedJson(parameters ?? {}));
    return tableRow(rowStyle(entry), [
      [nameOf(entry.value), ...changeTag(entry)],
      [textBlock(String(description))],
      [schema],
    ]);
  };
  const body = (onlyNew?: boolean): Content[] => [
    element("div", "declared", [table(["tool", "description", "schema"], all(onlyNew).map(rowOf))]),
  ];
  const part = {
    name: "tools",
    head: `declared tools (${countRefs(tools)})`,
    fields: changeFields(changed),
    body,
  };
  return tools.length + changed.length > 0 ? [part] : [];
}

/** A notice for a mock reply that the script gave without reading the request. */
function ignoredParts({ pool }: Call, { consulted, context, tools }: Exchange): Part[] {
  if (consulted !== false) return [];
  const names = resolveRefs<ToolDeclaration>(pool, tools).map(nameOf);
  const messages = countRefs(context);
  const roles = messages > LISTED_ROLES ? undefined : resolveRefs<Message>(pool, context).map(roleOf);
  const note = (head: string, data: object): Part => ({ name: head, head, fields: [["data", spacedJson(data)]] });
  return [
    ...(names.length > 0 ? [note("tools declared to the mock model", { names, consulted })] : []),
    note("context ignored by the mock model", { messages, roles }),
  ];
}

/** What the model was given. */
export function contextParts(call: Call): Part[] {
  const attempt = call.attempts.at(-1);
  if (!attempt?.dialect) return [];
  return [contextPart(call, attempt), ...toolsPart(call, attempt), ...ignoredParts(call, attempt)];
}
