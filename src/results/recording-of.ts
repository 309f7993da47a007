// Makes a recording from a result, and compares recordings.

import { isObject, type JsonObject, objectOf, stringOf } from "../base/json.ts";
import type { Enclosure, RecordedCall, Recording } from "../modes/replay/recording.ts";
import type { Source } from "../secrets/find.ts";
import { placeholdersIn } from "../secrets/placeholders.ts";
import { resolveBody } from "../trace/pool.ts";
import type { Exchange, Span, Trace } from "../trace/span.ts";
import { exchangesOf, lineageOf } from "../trace/totals.ts";
import type { Result } from "./result.ts";

const KEPT_HEADERS = ["content-type", "retry-after", "retry-after-ms", "x-should-retry"];

const unlessEmpty = <Item>(list: Item[]): Item[] | undefined => (list.length > 0 ? list : undefined);

/** A hosted provider's `Server` header names its proxy, so only a local one's is taken. */
function serverOf({ url, response }: Exchange, pool: unknown[]): string | undefined {
  const local = /^https?:\/\/(localhost|127(\.\d+){3}|\[::1\])[:/]/.test(url);
  return (local && stringOf(objectOf(pool[response?.headers ?? -1]).server)) || undefined;
}

/** The spans that replay will run again, by start time. Those inside a tool in `replayTools` are left out. */
function replayedSpans({ spans }: Trace): Span[] {
  const isReplayed = (span: Span): boolean => span.kind === "tool" && span.answer !== undefined;
  return spans.filter((span) => !lineageOf(spans, span.parent).some(isReplayed)).sort((a, b) => a.startMs - b.startMs);
}

/** The agents and tool calls around a span, outermost first. Only tools that a reply asked for show on the wire. */
function enclosuresOf({ parent = -1 }: Span, spans: Span[]): Enclosure[] {
  const around = spans[parent];
  if (!around) return [];
  const outer = enclosuresOf(around, spans);
  if (around.kind === "agent") return [...outer, { agent: around.name }];
  const [model = -1, attempt = 0, call = 0] = (around.kind === "tool" && around.answers) || [];
  const asked = exchangesOf(spans.slice(model, model + 1))[attempt]?.reply?.calls[call];
  return asked ? [...outer, { tool: asked.name, callId: asked.id }] : outer;
}

function callOf(exchange: Exchange, span: Span, { spans, pool }: Trace): RecordedCall {
  const [actor, inside] = [span.actor, unlessEmpty(enclosuresOf(span, spans))];
  const { dialect, service, replyId, stream, fittedTo, model, askedFor, body, numbers, response } = exchange;
  const { providerMs, firstTokenMs } = exchange.recorded ?? exchange;
  const headers = Object.entries(pool[response?.headers ?? -1] ?? {}).filter(([name]) => KEPT_HEADERS.includes(name));
  return {
    ...{ actor, inside, dialect, service, replyId, stream, fittedTo, model, askedFor },
    request: resolveBody(pool, body),
    numbers,
    response: response && { ...response, headers: Object.fromEntries(headers) },
    ...{ providerMs, firstTokenMs, connectionLost: exchange.connectionLost, stoppedEarly: exchange.stoppedEarly },
  };
}

/** The exchanges that a recording has as its calls, in its order. */
export const recordedExchanges = (trace: Trace): { exchange: Exchange; span: Span }[] =>
  replayedSpans(trace)
    .flatMap((span) => exchangesOf([span]).map((exchange) => ({ exchange, span })))
    .sort((a, b) => a.exchange.startMs - b.exchange.startMs);

export const recordedCallsOf = (trace: Trace): RecordedCall[] =>
  recordedExchanges(trace).map(({ exchange, span }) => callOf(exchange, span, trace));

/** Made from a stored result, and so already redacted. */
export function recordingOf({ summary, trace }: Result, file: string, sources: Map<string, Source>): Recording {
  const spans = replayedSpans(trace);
  const sent = exchangesOf(spans).find((exchange) => exchange.sent);
  const { scenario, model, otherModels, status, startedAt: recordedAt, durationMs } = summary;
  const recording = {
    ...{ scenario, file, model, otherModels, server: sent && serverOf(sent, trace.pool) },
    ...{ failed: status === "failed" || undefined, recordedAt, durationMs },
    calls: recordedCallsOf(trace),
    http: unlessEmpty(spans.flatMap((span) => (span.kind === "http" && span.exchange) || [])),
    tools: unlessEmpty(
      spans.flatMap((span) =>
        span.kind === "tool" && span.answer ? { name: span.name, args: span.args, ...span.answer } : [],
      ),
    ),
  };
  const names = new Set(placeholdersIn(recording));
  const secrets = [...sources].filter(([name]) => names.has(name));
  return { ...recording, secrets: secrets.length > 0 ? Object.fromEntries(secrets) : undefined };
}

/** The fields to which a provider gives a new value in every reply. */
const STAMP =
  /^(id|item_id|responseId|created(_at)?|completed_at|createTime|system_fingerprint|timings|metrics|obfuscation|p)$/;

/** The nested parts of a reply that have such fields too. Anywhere else, as in a call's input, an `id` is data. */
const STAMPED_PART = /^(response|message|output|item)$/;

function unstamped(body: unknown): unknown {
  if (Array.isArray(body)) return body.map(unstamped);
  if (!isObject(body)) return body;
  return Object.entries(body)
    .filter(([field]) => !STAMP.test(field))
    .map(([field, value]) => [field, STAMPED_PART.test(field) ? unstamped(value) : value]);
}

function comparedParts({ file, model, failed, calls, http = [], tools = [] }: Recording): unknown[] {
  const ofCall = (call: RecordedCall): JsonObject => {
    const { status, json, text, events } = call.response ?? {};
    const { dialect, service, askedFor, request, connectionLost } = call;
    const said = [status, text, unstamped(json), events?.map(({ data }) => unstamped(data))];
    return { dialect, service, askedFor, model: call.model, request, connectionLost, said };
  };
  const requests = http.map(({ request, response, lost }) => [
    request,
    { ...response, headers: undefined },
    lost?.code,
  ]);
  return [[file, model, failed], ...calls.map(ofCall), ...requests, ...tools];
}

/** Whether two recordings differ only in timings, `STAMP` fields, and text that `changing` matches. */
export function isSameRecording(a: Recording, b: Recording, changing: RegExp[]): boolean {
  const blanked = (_key: string, value: unknown): unknown =>
    typeof value === "string"
      ? changing.reduce(
          (text, pattern) => text.replace(pattern, "*"),
          value.replace(/(\[redacted [\w -]+?) \d+\]/g, "$1]"),
        )
      : value;
  const [first = [], second = []] = [a, b].map(comparedParts);
  const isSame = (item: unknown, at: number): boolean =>
    JSON.stringify(item, blanked) === JSON.stringify(second[at], blanked);
  return first.length === second.length && first.every(isSame);
}
