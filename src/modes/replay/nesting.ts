// A recording is a flat list of calls. This puts a sub-agent's turns back inside the tool call that ran it.

import { objectOf } from "../../base/json.ts";
import { type Message, textOf } from "../../protocol/conversation.ts";
import { resolveRefs } from "../../trace/pool.ts";
import type { Span, SpanOf, Trace } from "../../trace/span.ts";
import { modelSpans } from "../../trace/totals.ts";
import type { Enclosure } from "./recording.ts";

const endOf = ({ startMs, durationMs = 0 }: Span): number => startMs + durationMs;

/** Moves an inferred turn under the tool calls and named agents that enclose it. */
function nest(turn: Span, inside: Enclosure[], spans: Span[]): void {
  const { startMs } = turn;
  let parent = 0;
  for (const around of inside) {
    const isEnclosure = (span: Span): boolean =>
      "agent" in around
        ? span.kind === "agent" && span.name === around.agent && span.parent === parent
        : span.kind === "tool" && span.name === around.tool && span.callId === around.callId && span.startMs <= startMs;
    if ("agent" in around && !spans.some(isEnclosure))
      spans.push({ kind: "agent", id: spans.length, parent, name: around.agent, startMs });
    const span = spans.findLast(isEnclosure);
    if (!span) continue;
    span.durationMs = Math.max(endOf(span), endOf(turn)) - span.startMs;
    parent = span.id;
  }
  turn.parent = parent;
}

/** For a call with no recorded enclosure: finds the running tool call that has the model's prompt as an argument. */
function enclosureOnWire({ attempts: [first], startMs }: SpanOf<"model">, { spans, pool }: Trace): Enclosure[] {
  const prompt = resolveRefs<Message>(pool, first?.context ?? []).find(({ role }) => role === "user");
  const isPrompt = (value: unknown): boolean => value !== "" && value === textOf(prompt?.content);
  const tool = spans.findLast(
    (span): span is SpanOf<"tool"> =>
      span.kind === "tool" &&
      span.startMs <= startMs &&
      startMs < endOf(span) &&
      Object.values(objectOf(span.args)).some(isPrompt),
  );
  return tool ? [{ tool: tool.name, callId: tool.callId ?? "" }] : [];
}

/** `enclosures` is keyed by the id of each model span. It is empty for recordings in formats 1 and 2. */
export function nestTurns(trace: Trace, enclosures: Map<number, Enclosure[]>): void {
  for (const model of modelSpans(trace.spans)) {
    const turn = trace.spans[model.parent ?? -1];
    if (turn) nest(turn, enclosures.get(model.id) ?? enclosureOnWire(model, trace), trace.spans);
  }
}
