import type { Message, ToolDeclaration } from "../protocol/conversation.ts";
import { isObject } from "../protocol/json.ts";
import type { Reply, Usage } from "../protocol/reply.ts";
import type { TimedEvent } from "../protocol/response-body.ts";
import { resolveBody, resolveRefs } from "../trace/pool.ts";
import type { Mode } from "../trace/result.ts";
import type { Ending, SpanOf, ToolOutcome, Trace } from "../trace/span.ts";
import { agentSpans, modelSpans, type Totals, totalsOf } from "../trace/totals.ts";

export interface ToolCallRecord {
  name: string;
  /** As the model gave them: an object, or the text that did not parse. */
  args: unknown;
  outcome: ToolOutcome;
  result?: string;
  error?: string;
  /** Read off the wire, which shows what was asked and answered, not what ran. */
  inferred: boolean;
  /** The id of its span. */
  span: number;
}

export interface ModelCallRecord {
  /** What the model was sent, in Chat Completions shape. */
  readonly messages: Message[];
  readonly tools: ToolDeclaration[];
  /** The request body as it went on the wire. */
  readonly body: Record<string, unknown>;
  /** Absent if the call failed. */
  reply?: Reply;
  error?: string;
  usage?: Usage;
  attempts: number;
  /** The last attempt's events, if it was streamed. */
  events?: TimedEvent[];
  span: number;
}

/** What a check sees of a finished scenario, sub-agents included. Lists are in the order that things happened. */
export interface Evidence<Value = unknown> {
  answer: string | undefined;
  value: Value;
  toolCalls: ToolCallRecord[];
  modelCalls: ModelCallRecord[];
  notes: { name: string; data: unknown }[];
  /** How each outermost `lab.loop` ended. */
  endings: Ending[];
  usage: Totals;
  mode: Mode;
}

function modelCallOf(span: SpanOf<"model">, pool: unknown[]): ModelCallRecord {
  const last = span.attempts.at(-1);
  // Contexts are built when asked for, since together they grow with the square of the turns.
  return {
    get messages(): Message[] {
      return resolveRefs(pool, last?.context ?? []);
    },
    get tools(): ToolDeclaration[] {
      return resolveRefs(pool, last?.tools ?? []);
    },
    get body(): Record<string, unknown> {
      return resolveBody(pool, last?.body ?? {});
    },
    reply: last?.failure ? undefined : last?.reply,
    error: span.error?.message,
    usage: last?.usage,
    attempts: span.attempts.length,
    events: last?.response?.events,
    span: span.id,
  };
}

function toolCallOf({
  name,
  args,
  outcome = "unanswered",
  result,
  error,
  inferred = false,
  id,
}: SpanOf<"tool">): ToolCallRecord {
  return { name, args, outcome, result, error: error?.message, inferred, span: id };
}

export function gatherEvidence(trace: Trace, value: unknown, mode: Mode): Evidence {
  const spans = agentSpans(trace.spans).toSorted((a, b) => a.startMs - b.startMs);
  const modelCalls = modelSpans(spans).map((span) => modelCallOf(span, trace.pool));
  const said = typeof value === "string" ? value : isObject(value) ? value.text : undefined;
  const notes = spans.flatMap((span) => span.notes ?? []).sort((a, b) => a.atMs - b.atMs);
  return {
    answer: typeof said === "string" ? said : modelCalls.findLast((call) => call.reply)?.reply?.text,
    value,
    toolCalls: spans.flatMap((span) => (span.kind === "tool" ? toolCallOf(span) : [])),
    modelCalls,
    notes: notes.map(({ name, data }) => ({ name, data })),
    endings: trace.loops.filter((loop) => loop.outermost).map((loop) => loop.ended),
    usage: totalsOf(spans),
    mode,
  };
}
