import { diffWordsWithSpace } from "diff";
import { type Message, type ToolDeclaration, textOf } from "../../protocol/conversation.ts";
import type { Refs } from "../../trace/pool.ts";
import type { Exchange } from "../../trace/span.ts";
import { agentSpans, exchangesOf } from "../../trace/totals.ts";
import type { Outline } from "../../view/outline.ts";
import { ownModels } from "../../view/tree.ts";
import { cut, oneLine, spacedJson } from "../../view/wording.ts";

const CONTEXT_LENGTH = 30;
const MOST_EDITS = 200;

/** The change between two texts as `[-old-]{+new+}`, with a little of what stands around it. */
export function wordEdit(before: string, after: string): string {
  const changes = diffWordsWithSpace(before, after, { maxEditLength: MOST_EDITS });
  if (!changes) return `[-${cut(before)}-]{+${cut(after)}+}`;
  const parts = changes.map(({ value, added, removed }, index) => {
    const text = added || removed ? (value.trim() ? value : JSON.stringify(value)) : value;
    if (added) return `{+${text}+}`;
    if (removed) return `[-${text}-]`;
    if (text.length <= CONTEXT_LENGTH * 2) return text;
    const start = index === 0 ? "" : text.slice(0, CONTEXT_LENGTH);
    return `${start}...${index === changes.length - 1 ? "" : text.slice(-CONTEXT_LENGTH)}`;
  });
  return cut(parts.join(""), 400);
}

/** The distinct pool entries that some lists refer to. The caller says what kind they are. */
function distinct<Entry>(pool: unknown[], lists: Refs[]): Entry[] {
  const indexes = new Set<number>();
  for (const [first, count] of lists.flat()) for (let at = first; at < first + count; at++) indexes.add(at);
  return [...indexes].map((index) => pool[index] as Entry);
}

const exchanges = ({ trace }: Outline): Exchange[] => exchangesOf(agentSpans(trace.spans));

function textsOf(outline: Outline, attempts: Exchange[], roles: string[]): string[] {
  const contexts = attempts.map((attempt) => attempt.context);
  const messages = distinct<Message>(outline.trace.pool, contexts).filter((message) => roles.includes(message?.role));
  return [...new Set(messages.map((message) => textOf(message.content)))];
}

const PROMPTS: Record<string, (outline: Outline) => string[]> = {
  "system prompt": (outline) => textsOf(outline, exchanges(outline), ["system", "developer"]),
  // A sub-agent's prompt is left out: a model worded it.
  prompt: (outline) => textsOf(outline, exchangesOf(ownModels(outline.root).map((node) => node.span)), ["user"]),
};

function promptEdits(before: Outline, after: Outline): string[] {
  return Object.entries(PROMPTS).flatMap(([label, read]) => {
    const [old, now] = [read(before), read(after)];
    const removed = old.filter((text) => !now.includes(text));
    const edits = now
      .filter((text) => !old.includes(text))
      .map((text) => {
        const replaced = removed.shift();
        return replaced === undefined ? `${label} added: ${cut(text)}` : `${label} edited: ${wordEdit(replaced, text)}`;
      });
    return [...edits, ...removed.map((text) => `${label} removed: ${cut(text)}`)];
  });
}

function toolsOf(outline: Outline): Map<string, ToolDeclaration["function"]> {
  const lists = exchanges(outline).map((attempt) => attempt.tools);
  const tools = distinct<ToolDeclaration>(outline.trace.pool, lists).flatMap((tool) => tool?.function ?? []);
  return new Map(tools.map((tool) => [oneLine(String(tool.name)), tool]));
}

function toolEdits(before: Outline, after: Outline): string[] {
  const [old, now] = [toolsOf(before), toolsOf(after)];
  return [...new Set([...old.keys(), ...now.keys()])].flatMap((name) => {
    const [a, b] = [old.get(name), now.get(name)];
    if (!a || !b) return `tool ${name} ${b ? "added" : "removed"}`;
    const edit = (part: string, from: string, to: string): string[] =>
      from === to ? [] : [`tool ${name}, ${part} edited: ${wordEdit(from, to)}`];
    return [
      ...edit("description", a.description ?? "", b.description ?? ""),
      ...edit("schema", spacedJson(a.parameters), spacedJson(b.parameters)),
    ];
  });
}

/** How the prompts and the declared tools differ between two results. One that called no model shows neither. */
export function editsBetween(before: Outline, after: Outline): string[] {
  if (exchanges(before).length === 0 || exchanges(after).length === 0) return [];
  return [...promptEdits(before, after), ...toolEdits(before, after)];
}
