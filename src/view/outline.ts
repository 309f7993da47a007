import { quoteLongIntegers } from "../base/exact-json.ts";
import { type Message, textOf } from "../protocol/conversation.ts";
import type { Reply } from "../protocol/reply.ts";
import type { Result } from "../results/result.ts";
import { countRefs, type Refs } from "../trace/pool.ts";
import type { Span } from "../trace/span.ts";
import { exchangesOf } from "../trace/totals.ts";
import { descendants, lastAttempt, type NodeOf, ownModels, type SpanNode, treeOf, turnOf } from "./tree.ts";

type Model = NodeOf<"model">;

/** Maps each model call that continues a conversation to the previous call in that conversation. */
export type Threads = Map<SpanNode, Model>;

/** How many of an agent's earlier calls are searched for the one that a call follows. */
const LOOK_BACK = 64;

const contextOf = (model: Model): Refs => lastAttempt(model)?.context ?? [];

/** How many entries two lists have in common at their start. */
export function sharedStart(a: Refs, b: Refs): number {
  let shared = 0;
  for (const [position, [first, count]] of a.entries()) {
    const other = b[position];
    if (other?.[0] !== first) break;
    shared += Math.min(count, other[1]);
    if (count !== other[1]) break;
  }
  return shared;
}

function lastAssistantMessage(pool: unknown[], context: Refs): Message | undefined {
  for (const [first, count] of context.toReversed()) {
    for (let index = first + count - 1; index >= first; index--) {
      // A context refers only to messages.
      const message = pool[index] as Message | undefined;
      if (message?.role === "assistant") return message;
    }
  }
  return undefined;
}

function repeats(message: Message | undefined, reply: Reply | undefined): boolean {
  if (!message || !reply) return false;
  const [call] = reply.calls;
  if (!call) return reply.text !== "" && reply.text === textOf(message.content);
  return Array.isArray(message.tool_calls) && message.tool_calls[0]?.id === call.id;
}

/** Whether the two calls are in consecutive turns of one loop. Inferred turns do not count. */
function isNextTurn(earlier: Model, later: Model): boolean {
  const [before, after] = [turnOf(earlier), turnOf(later)];
  if (!before || !after || after.span.inferred) return false;
  return before.parent === after.parent && before.span.turn + 1 === after.span.turn;
}

function predecessorOf(pool: unknown[], model: Model, earlier: Model[]): Model | undefined {
  const context = contextOf(model);
  const message = lastAssistantMessage(pool, context);
  const grows = (other: Model): boolean => sharedStart(contextOf(other), context) === countRefs(contextOf(other));
  const answered = (other: Model): boolean => repeats(message, lastAttempt(other)?.reply);
  return (
    earlier.findLast((other) => answered(other) && grows(other)) ??
    earlier.findLast(answered) ??
    earlier.findLast((other) => isNextTurn(other, model) && grows(other)) ??
    earlier.findLast((other) => isNextTurn(other, model))
  );
}

/** Links calls by the messages that they sent and not by their order, because concurrent conversations interleave. */
function threadsOf(root: SpanNode, pool: unknown[]): Threads {
  const threads: Threads = new Map();
  for (const agent of [root, ...descendants(root).filter((node) => node.span.kind === "tool")]) {
    const models = ownModels(agent);
    for (const [index, model] of models.entries()) {
      const previous = index > 0 && predecessorOf(pool, model, models.slice(Math.max(0, index - LOOK_BACK), index));
      if (previous) threads.set(model, previous);
    }
  }
  return threads;
}

/** What a call changed, other than by adding messages. Each of these breaks a provider's prompt cache. */
export function cacheBreaks(model: Model, previous: Model): string[] {
  const [now, before] = [lastAttempt(model), lastAttempt(previous)];
  if (!now || !before) return [];
  const kept = sharedStart(before.context, now.context);
  const breaks: string[] = [];
  if (kept < countRefs(before.context)) {
    const shorter = countRefs(now.context) <= countRefs(before.context);
    breaks.push(`history ${shorter ? "cut" : "edited"} at [${kept}]`);
  }
  const toolsKept = sharedStart(before.tools, now.tools);
  if (toolsKept < Math.max(countRefs(before.tools), countRefs(now.tools))) breaks.push("tools changed");
  return breaks;
}

/** A result with the structure that every view of it needs. */
export interface Outline extends Result {
  root: SpanNode;
  threads: Threads;
}

/** Shows an inferred tool's arguments as written if JavaScript would round an integer in them, as another language may not. */
function withEveryDigit(span: Span, _id: number, spans: Span[]): Span {
  if (span.kind !== "tool" || !span.inferred || !span.answers) return span;
  const [model, attempt, call] = span.answers;
  const text = exchangesOf(spans.slice(model, model + 1))[attempt]?.reply?.calls[call]?.arguments;
  return text && quoteLongIntegers(text) !== text ? { ...span, args: text } : span;
}

export function outlineOf({ summary, trace, before }: Result): Outline {
  const root = treeOf({ ...trace, spans: trace.spans.map(withEveryDigit) });
  return { summary, trace, before, root, threads: threadsOf(root, trace.pool) };
}
