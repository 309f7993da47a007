import type { TraceEvent } from "./events.ts";
import type { ToolKnowledge } from "./infer.ts";
import { inferSpans } from "./infer.ts";
import type { Trace } from "./span.ts";
import { roundMs } from "./tracer.ts";

/** The events that add to a trace what only the wire shows: turns, tool calls, and the errors of model calls. */
export function inferredEvents(
  trace: Trace,
  knowledge: ToolKnowledge = { wrapped: new Set(), fates: [] },
): TraceEvent[] {
  const spans = trace.spans.map((span) => ({ ...span }));
  inferSpans({ ...trace, spans }, knowledge);
  return spans.flatMap((span): TraceEvent[] => {
    const before = trace.spans[span.id];
    if (!before) return [{ type: "start", span }];
    const failure = "attempts" in span && !span.error ? span.attempts.at(-1)?.failure : undefined;
    const renamed = span.kind === "tool" && before.kind === "tool" && span.args !== before.args && { args: span.args };
    if (span.parent === before.parent && !failure && !renamed) return [];
    const error = failure && { error: { name: "ModelError", message: failure.message } };
    return [{ type: "update", id: span.id, fields: { parent: span.parent, ...error, ...renamed } }];
  });
}

/** Marks the spans that were still open when their result or process ended. */
export function closeOpenSpans(trace: Trace, atMs: number): void {
  for (const span of trace.spans) {
    if (span.durationMs !== undefined) continue;
    span.durationMs = roundMs(Math.max(0, atMs - span.startMs));
    span.interrupted = true;
  }
}
