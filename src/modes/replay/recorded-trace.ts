import { defaultedParameters } from "../../protocol/conversation.ts";
import type { Dialect, RequestReader } from "../../protocol/dialect.ts";
import { DIALECTS, received } from "../../protocol/dialects.ts";
import { readResponse } from "../../protocol/response-body.ts";
import { emptyTrace } from "../../trace/events.ts";
import { inferSpans } from "../../trace/infer.ts";
import { Pool, type Refs } from "../../trace/pool.ts";
import type { Exchange, Trace } from "../../trace/span.ts";
import { nestTurns } from "./nesting.ts";
import { type Enclosure, modelOf, type RecordedCall, type Recording } from "./recording.ts";

/** A recording does not keep where its requests went. */
const NOWHERE = "http://recording.invalid/";

/** The agent's model calls as a trace, one after another, with the turns and tools that they show. */
export function recordedTrace({ scenario, calls }: Pick<Recording, "scenario" | "calls">): Trace {
  const trace = emptyTrace();
  const pool = new Pool((value) => trace.pool.push(value));
  const readers = new Map<Dialect, RequestReader>();
  const enclosures = new Map<number, Enclosure[]>();
  let context: Refs = [];

  function exchangeOf(call: RecordedCall, dialect: Dialect, startMs: number): Exchange {
    const { request: body, response, providerMs, firstTokenMs, numbers } = call;
    const reader = readers.get(dialect) ?? dialect.createReader();
    readers.set(dialect, reader);
    const model = modelOf(call);
    const chat = reader.read({ ...received(dialect, { url: new URL(NOWHERE), headers: {}, body }), model });
    const { body: replyBody, ...reading } = response
      ? readResponse(dialect, response.status, response)
      : { body: undefined, failure: { message: "No response came." } };
    if (!reading.failure) reader.remember?.(body, replyBody);
    context = pool.addList(chat.messages, context);
    return {
      ...{ dialect: dialect.name, method: "POST", url: "", model, sent: false, startMs, context, numbers, ...reading },
      headers: pool.add({}),
      body: pool.addBody(body, [[chat.messages, context]]),
      tools: pool.addList(chat.tools ?? []),
      defaulted: defaultedParameters(chat),
      response: response && { ...response, headers: pool.add(response.headers) },
      providerMs: providerMs ?? 0,
      recorded: { providerMs, firstTokenMs },
    };
  }

  const root = { kind: "scenario", id: 0, name: scenario, startMs: 0, durationMs: 0 } as const;
  trace.spans.push(root);
  let startMs = 0;
  for (const call of calls) {
    const dialect = DIALECTS.find(({ name }) => name === call.dialect);
    if (!dialect || call.actor) continue;
    const last = trace.spans.at(-1);
    const before = last?.kind === "model" ? last.attempts.at(-1) : undefined;
    const attempt = exchangeOf(call, dialect, startMs);
    const durationMs = attempt.providerMs ?? 0;
    const repeats = before?.failure && String(before.context) === String(attempt.context);
    if (last?.kind === "model" && (repeats || call.replyId)) {
      last.attempts.push(
        call.replyId && before ? { ...attempt, context: before.context, tools: before.tools } : attempt,
      );
      last.durationMs = startMs + durationMs - last.startMs;
    } else
      trace.spans.push({
        kind: "model",
        id: trace.spans.length,
        parent: 0,
        name: "model",
        startMs,
        durationMs,
        attempts: [attempt],
      });
    if (call.inside) enclosures.set(trace.spans.length - 1, call.inside);
    startMs += durationMs + 0.01;
  }
  Object.assign(root, { durationMs: startMs });
  inferSpans(trace);
  nestTurns(trace, enclosures);
  return trace;
}
