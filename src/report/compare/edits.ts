import { diffWordsWithSpace } from "diff";
import { groupBy } from "../../base/json.ts";
import { plural } from "../../base/text.ts";
import { type Message, type ToolDeclaration, textOf } from "../../protocol/conversation.ts";
import { DIALECTS } from "../../protocol/dialects.ts";
import { LAB_DIR } from "../../results/recorded-dir.ts";
import { changingIn } from "../../results/result.ts";
import type { Refs } from "../../trace/pool.ts";
import type { Exchange } from "../../trace/span.ts";
import { agentSpans, answeredBy, exchangesOf } from "../../trace/totals.ts";
import type { Outline } from "../../view/outline.ts";
import { ownModels } from "../../view/tree.ts";
import { capped, cut, oneLine, spacedJson } from "../../view/wording.ts";

/** One thing that the agent now sends its model, and did not before. */
export interface Edit {
  /** The same for the same edit in any scenario, whatever stands around it there. */
  key: string;
  text: string;
}

/** Takes out of a text what is new in every run. */
type Blank = (text: string) => string;

const CONTEXT_LENGTH = 30;
const MOST_CHANGES = 200;
const MOST_EDITS = 15;

/** The change between two texts as `[-old-]{+new+}`, with a little of what stands around it. */
export function wordEdit(before: string, after: string): string {
  const changes = diffWordsWithSpace(before, after, { maxEditLength: MOST_CHANGES });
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

const plain = (text: string): Edit => ({ key: text, text });

function edited(what: string, before: string, after: string): Edit[] {
  if (before === after) return [];
  const change = wordEdit(before, after);
  return [{ key: `${what} ${change.match(/\[-.*?-\]|\{\+.*?\+\}/g)}`, text: `${what} edited: ${change}` }];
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

function promptEdits(before: Outline, after: Outline, blank: Blank): Edit[] {
  return Object.entries(PROMPTS).flatMap(([label, read]) => {
    const [old, now] = [read(before).map(blank), read(after).map(blank)];
    const removed = old.filter((text) => !now.includes(text));
    const edits = now
      .filter((text) => !old.includes(text))
      .flatMap((text) => {
        const replaced = removed.shift();
        return replaced === undefined ? plain(`${label} added: ${cut(text)}`) : edited(label, replaced, text);
      });
    return [...edits, ...removed.map((text) => plain(`${label} removed: ${cut(text)}`))];
  });
}

function toolsOf(outline: Outline): Map<string, ToolDeclaration["function"]> {
  const lists = exchanges(outline).map((attempt) => attempt.tools);
  const tools = distinct<ToolDeclaration>(outline.trace.pool, lists).flatMap((tool) => tool?.function ?? []);
  return new Map(tools.map((tool) => [oneLine(String(tool.name)), tool]));
}

function toolEdits(before: Outline, after: Outline, blank: Blank): Edit[] {
  const [old, now] = [toolsOf(before), toolsOf(after)];
  return [...new Set([...old.keys(), ...now.keys()])].flatMap((name) => {
    const [a, b] = [old.get(name), now.get(name)];
    if (!a || !b) return plain(`tool ${name} ${b ? "added" : "removed"}`);
    return [
      ...edited(`tool ${name}, description`, blank(a.description ?? ""), blank(b.description ?? "")),
      ...edited(`tool ${name}, schema`, blank(spacedJson(a.parameters)), blank(spacedJson(b.parameters))),
    ];
  });
}

/** A tool that answers the same call otherwise is one edit, of which the first case is shown. */
function resultEdits(before: Outline, after: Outline, blank: Blank): Edit[] {
  const [old, now] = [before, after].map(({ trace }) => {
    const tools = agentSpans(trace.spans).flatMap((span) =>
      span.kind === "tool" && span.result !== undefined ? span : [],
    );
    return groupBy(tools, ({ name, args }) => blank(JSON.stringify([name, args])));
  });
  return [...(now ?? [])].flatMap(([call, [tool]]) => {
    const [earlier] = old?.get(call) ?? [];
    const [was, is] = [blank(earlier?.result ?? ""), blank(tool?.result ?? "")];
    const key = `tool ${oneLine(tool?.name ?? "")} gives another result`;
    return earlier && was !== is ? { key, text: `${key}: ${wordEdit(was, is)}` } : [];
  });
}

/** The first call's settings, such as its temperature. */
function parameterEdits(before: Outline, after: Outline, blank: Blank): Edit[] {
  const [old, now] = [before, after].map((outline) => {
    const [first] = exchanges(outline);
    const unseen = DIALECTS.find(({ name }) => name === first?.dialect)?.unseen ?? [];
    const isParameter = (field: string): boolean =>
      !unseen.includes(field) && !/^(system|instruction|input$|toolConfig)/.test(field);
    const fields = Object.entries(first?.body ?? {}).filter(([field]) => isParameter(field));
    return new Map(
      fields.flatMap(([field, held]) => ("value" in held ? [[field, blank(spacedJson(held.value))]] : [])),
    );
  });
  return [...new Set([...(old?.keys() ?? []), ...(now?.keys() ?? [])])].flatMap((field) => {
    const [was = "not set", is = "not set"] = [old?.get(field), now?.get(field)];
    return was === is ? [] : plain(`${oneLine(field)}: ${cut(was)} → ${cut(is)}`);
  });
}

/** How what the model is sent differs between two results. One that called no model shows nothing. */
export function editsBetween(before: Outline, after: Outline): Edit[] {
  if (exchanges(before).length === 0 || exchanges(after).length === 0) return [];
  const patterns = [LAB_DIR, ...changingIn(before.summary), ...changingIn(after.summary)];
  const blank: Blank = (text) => patterns.reduce<string>((rest, pattern) => rest.replaceAll(pattern, "…"), text);
  const [was, is] = [before, after].map(({ trace }) => answeredBy(trace).join(", "));
  return [
    ...(was && is && was !== is ? [plain(oneLine(`model: ${was} → ${is}`))] : []),
    ...[promptEdits, toolEdits, parameterEdits, resultEdits].flatMap((edits) => edits(before, after, blank)),
  ];
}

/** Each distinct edit once, with how many of the scenarios have it. The commonest comes first. */
export function editLines(scenarios: Edit[][]): string[] {
  const once = scenarios.flatMap((edits) =>
    [...groupBy(edits, ({ key }) => key).values()].flatMap((own) => own.slice(0, 1)),
  );
  const groups = [...groupBy(once, ({ key }) => key).values()].sort((a, b) => b.length - a.length);
  const lines = groups.map(
    (own) => `${own[0]?.text}${scenarios.length > 1 ? ` (${plural(own.length, "scenario")})` : ""}`,
  );
  return capped(lines, MOST_EDITS, "edit");
}
