import type { Exchange, ExchangeRequest, LoopEnd, Note, Span, Trace } from "./span.ts";

type PartialOfEach<Union> = Union extends unknown ? Partial<Union> : never;
export type SpanFields = PartialOfEach<Span>;

/** One change to a trace. A span's id is its index among the spans. */
export type TraceEvent =
  | { type: "start"; span: Span }
  | { type: "update"; id: number; fields: SpanFields }
  | { type: "note"; id: number; note: Note }
  | { type: "offer"; id: number; names: string[] }
  | { type: "value"; value: unknown }
  | { type: "request"; id: number; request: ExchangeRequest }
  /** With `endsSpan`, the event that ends the span follows at once. */
  | { type: "outcome"; id: number; attempt: number; fields: Partial<Exchange>; endsSpan?: true }
  | { type: "loop"; loop: LoopEnd }
  | { type: "print"; text: string };

export const emptyTrace = (): Trace => ({ spans: [], pool: [], loops: [], output: "" });

/** Applies an event to a trace. A worker and its parent apply the same events, so both have the same trace. */
export function applyEvent(trace: Trace, event: TraceEvent): void {
  if (event.type === "start") trace.spans.push(event.span);
  else if (event.type === "value") trace.pool.push(event.value);
  else if (event.type === "loop") trace.loops.push(event.loop);
  else if (event.type === "print") trace.output += event.text;
  else {
    const span = trace.spans[event.id];
    if (!span) return;
    if (event.type === "update") Object.assign(span, event.fields);
    else if (event.type === "offer") span.offered = [...(span.offered ?? []), ...event.names];
    else if (event.type === "note") {
      if (!span.notes?.push(event.note)) span.notes = [event.note];
    } else if ("attempts" in span) {
      if (event.type === "request") span.attempts.push(event.request);
      else Object.assign(span.attempts[event.attempt] ?? {}, event.fields);
    }
  }
}
