import type { Message, ToolDeclaration } from "../../src/protocol/conversation.ts";
import { objectOf, objectsOf, parseJson, stringOf } from "../../src/protocol/json.ts";
import { contentText } from "../../src/report/page/display-text.ts";
import { oneLine, spacedJson } from "../../src/report/wording.ts";
import { type Refs, resolveRefs } from "../../src/trace/pool.ts";
import type { Exchange } from "../../src/trace/span.ts";
import { type Content, element, table, tableRow, textBlock } from "./dom.ts";
import type { Part } from "./part.ts";
import type { Call } from "./stored.ts";

/** A message or a tool, and how it stands to the previous call. */
interface Listed<Value> {
  value: Value;
  position: number;
  change: "" | "new" | "edited" | "removed";
}

const ROLES = new Map([
  ["user", "human"],
  ["assistant", "ai"],
]);

const roleOf = (message: Message): string => ROLES.get(message?.role) ?? oneLine(String(message?.role));

/** The entries sent now, with the ones that have gone in the places that they had. Equal entries are one object. */
function compared<Value>(
  pool: unknown[],
  now: Refs,
  before: Refs | undefined,
  alike: (a: Value, b: Value) => boolean,
): Listed<Value>[] {
  const values = resolveRefs<Value>(pool, now);
  const earlier = before ? resolveRefs<Value>(pool, before) : values;
  const present = new Set(values);
  const listed: Listed<Value>[] = [];
  let next = 0;
  const dropUpTo = (end: number): void => {
    for (const value of earlier.slice(next, end)) listed.push({ value, position: next++, change: "removed" });
  };
  for (const [position, value] of values.entries()) {
    const found = earlier.indexOf(value, next);
    const replaced = earlier[next];
    const edited = found < 0 && replaced !== undefined && !present.has(replaced) && alike(replaced, value);
    if (found >= 0 || edited) dropUpTo(edited ? next + 1 : found);
    if (found >= 0) next++;
    listed.push({ value, position, change: found >= 0 ? "" : edited ? "edited" : "new" });
  }
  dropUpTo(earlier.length);
  return listed;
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

function messageContent(message: Message): Content[] {
  const calls = objectsOf(message?.tool_calls).map((call) => {
    const { name, arguments: args } = objectOf(call.function);
    const parsed = typeof args === "string" ? parseJson(args) : args;
    return `${stringOf(name)}(${parsed === undefined ? stringOf(args) : spacedJson(parsed)})`;
  });
  return [contentText(message?.content), ...calls].filter(Boolean).map(textBlock);
}

function contextPart({ pool, previous }: Call, { context }: Exchange): Part {
  const listed = compared<Message>(
    pool,
    context,
    previous?.context,
    (a, b) => a?.role === b?.role && a?.tool_call_id === b?.tool_call_id,
  );
  const sent = listed.filter((entry) => entry.change !== "removed");
  const rowOf = (entry: Listed<Message>): HTMLElement =>
    tableRow(entry.change, [
      [`[${entry.position}]`],
      [roleOf(entry.value), ...changeTag(entry)],
      messageContent(entry.value),
    ]);
  return {
    name: "context",
    head: `context sent — ${sent.length} message(s)`,
    fields: changeFields(listed),
    body: () => [table(["#", "role", "content"], listed.map(rowOf))],
    data: () => sent.flatMap(({ value, change }) => (change || !previous ? [value?.content, value?.tool_calls] : [])),
  };
}

const nameOf = (tool: ToolDeclaration): string => oneLine(String(tool?.function?.name ?? tool?.type));

function toolsPart({ pool, previous }: Call, { tools }: Exchange): Part[] {
  const listed = compared<ToolDeclaration>(pool, tools, previous?.tools, (a, b) => nameOf(a) === nameOf(b));
  const sent = listed.filter((entry) => entry.change !== "removed");
  const rowOf = (entry: Listed<ToolDeclaration>): HTMLElement => {
    const { description = "", parameters } = entry.value?.function ?? {};
    const schema = textBlock(spacedJson(parameters ?? {}));
    return tableRow(entry.change, [
      [nameOf(entry.value), ...changeTag(entry)],
      [textBlock(String(description))],
      [schema],
    ]);
  };
  const body = (): Content[] => [
    element("div", "declared", [table(["tool", "description", "schema"], listed.map(rowOf))]),
  ];
  const data = (): unknown => sent.flatMap(({ value, change }) => (change || !previous ? value : []));
  const part = { name: "tools", head: `declared tools (${sent.length})`, fields: changeFields(listed), body, data };
  return listed.length > 0 ? [part] : [];
}

/** Says so where the script gave its reply without a look at the request. */
function ignoredParts({ pool }: Call, { consulted, context, tools }: Exchange): Part[] {
  if (consulted !== false) return [];
  const names = resolveRefs<ToolDeclaration>(pool, tools).map(nameOf);
  const roles = resolveRefs<Message>(pool, context).map(roleOf);
  const note = (head: string, data: object): Part => ({ name: head, head, fields: [["data", spacedJson(data)]] });
  return [
    ...(names.length > 0 ? [note("tools declared to the mock model", { names, consulted })] : []),
    note("context ignored by the mock model", {
      messages: roles.length,
      roles: roles.length > 12 ? [...new Set(roles)] : roles,
    }),
  ];
}

/** What the model was given. */
export function contextParts(call: Call): Part[] {
  const attempt = call.attempts.at(-1);
  if (!attempt?.dialect) return [];
  return [contextPart(call, attempt), ...toolsPart(call, attempt), ...ignoredParts(call, attempt)];
}
