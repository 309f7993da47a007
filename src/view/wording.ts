import type { SavedError } from "../base/errors.ts";
import { isObject } from "../base/json.ts";
import { type Line, plural, printable, splitAt } from "../base/text.ts";
import type { Status } from "../scenario/verdict.ts";
import type { Totals } from "../trace/totals.ts";

const SUMMARY_LENGTH = 90;
const LONGEST_LINE = 100_000;

export const MARKS: Record<Status, string> = { passed: "✓", failed: "✗", errored: "!", skipped: "–" };

export const milliseconds = (ms: number): string => `${ms.toFixed(1)}ms`;

export const duration = (ms: number): string => (ms < 1000 ? milliseconds(ms) : `${(ms / 1000).toFixed(1)}s`);

export const dateOf = (iso: string): string => `${iso.slice(0, 10)} ${iso.slice(11, 16)} UTC`;

/** A part of a line that may be absent. */
export type Maybe<Part = string> = Part | false | undefined;

export const present = <Part = string>(parts: Maybe<Part>[] = []): Part[] =>
  parts.filter((part): part is Part => Boolean(part));

export const dotted = (fields: Maybe[]): string => present(fields).join(" · ");

const PLAIN_LINE = /^[!-~]+( [!-~]+)*$/;

export function oneLine(text: string): string {
  return text.length < 200 && PLAIN_LINE.test(text) ? text : printable(text.replace(/\s+/g, " ").trim());
}

/** Only the start of a text is made into a line, since it may have megabytes. */
function splitLine(text: string, limit: number): ReturnType<typeof splitAt> {
  const start = text.slice(0, LONGEST_LINE);
  return splitAt(oneLine(start), limit, text.length - start.length);
}

/** Text as one line for a terminal. If it is cut, it ends like "... (27 more characters)". */
export const cut = (text: string, limit = SUMMARY_LENGTH): string => splitLine(text, limit).join("");

/** Text for use inside a sentence. If it is cut, it ends with "...". */
export function abridged(text: string, limit = SUMMARY_LENGTH): string {
  const [kept, more] = splitLine(text, limit);
  return more ? `${kept}...` : kept;
}

/** Text as one line on a page. If it is cut, a click on `more` shows the `rest`, or opens the `detail` that has it. */
export interface Clip {
  text: string;
  /** Such as "... (27 more characters)". */
  more?: string;
  rest?: string;
  /** The name of a row further down in the tree, such as "result". */
  detail?: string;
}

export function clip(whole: string, limit = SUMMARY_LENGTH, detail?: string): Clip {
  const [text, more] = splitLine(whole, limit);
  if (!more) return { text };
  return detail ? { text, more, detail } : { text, more, rest: oneLine(whole).slice(text.length) };
}

/** JSON on one line, with a space after each colon and comma. */
export function spacedJson(value: unknown): string {
  return (JSON.stringify(value, null, 1) ?? "null").replaceAll(",\n", ", \n").replace(/\n */g, "");
}

/** A string goes without quotes, unless it would then read as something else, as "20" would. */
export function valueText(value: unknown): string {
  const isPlain = typeof value === "string" && !/^$|^\s|\s$|^(true|false|null|-?\d[\d.e+-]*)$|^["[{]/.test(value);
  return isPlain ? value : spacedJson(value);
}

export function argumentsText(args: unknown): string {
  if (!isObject(args)) return args === undefined ? "" : typeof args === "string" ? args : spacedJson(args);
  return Object.entries(args)
    .map(([name, value]) => `${name}=${valueText(value)}`)
    .join(", ");
}

export const errorText = ({ name, message }: SavedError): string =>
  name === "Error" || !name ? message : `${name}: ${message}`;

export function tokensText({ inputTokens, outputTokens, partial }: Totals): string | undefined {
  if (inputTokens === undefined && outputTokens === undefined) return undefined;
  return `${inputTokens ?? "?"} in / ${outputTokens ?? "?"} out${partial ? " (partial)" : ""}`;
}

export function costText({ costUsd, costPartial }: Totals): string | undefined {
  if (costUsd === undefined) return undefined;
  const digits = costUsd >= 1 || costUsd === 0 ? 2 : costUsd >= 0.001 ? 4 : 6;
  return `$${costUsd.toFixed(digits)}${costPartial ? " (partial)" : ""}`;
}

/** What follows the input and output tokens: cached and reasoning tokens, and the cost. */
export function usageDetails(totals: Totals): string[] {
  const { cachedTokens, cacheWriteTokens, reasoningTokens } = totals;
  return present([
    cachedTokens ? `${cachedTokens} cached` : undefined,
    cacheWriteTokens ? `${cacheWriteTokens} written to cache` : undefined,
    reasoningTokens ? `${reasoningTokens} reasoning` : undefined,
    costText(totals),
  ]);
}

export function callsText({ calls, reused = 0 }: Totals): string | undefined {
  if (calls === 0) return undefined;
  return reused > 0 ? `${plural(calls - reused, "call")}, and ${reused} from a recording` : plural(calls, "call");
}

/** Tokens and cost, as far as they are known. */
export const usageFields = (totals: Totals): string[] => present([tokensText(totals), ...usageDetails(totals)]);

export const totalsFields = (totals: Totals): string[] => present([callsText(totals), ...usageFields(totals)]);

export const STATUSES: Status[] = ["passed", "failed", "errored", "skipped"];

/** Leaves out the statuses whose count is zero. */
export const statusCounts = (statuses: Status[]): { status: Status; count: number }[] =>
  STATUSES.map((status) => ({ status, count: statuses.filter((each) => each === status).length })).filter(
    ({ count }) => count > 0,
  );

export const countsText = (statuses: Status[]): string =>
  statusCounts(statuses)
    .map(({ status, count }) => `${count} ${status}`)
    .join(", ");

/** The first lines of a list, and how many more there are. */
export const capped = <Item>(items: Item[], limit: number, noun: string, where = ""): (Item | string)[] =>
  items.length <= limit
    ? items
    : [...items.slice(0, limit), `... and ${plural(items.length - limit, `more ${noun}`)}${where}`];

export const indent = (line: string): string => `  ${line}`;

export const indentLine = (line: Line): Line => (typeof line === "string" ? indent(line) : [{ text: "  " }, ...line]);
