// Brings what format 1 stored to the current format, as it is read.
import { type JsonObject, objectOf } from "../base/json.ts";
import { inferSpans } from "../trace/infer.ts";
import type { Trace } from "../trace/span.ts";

/** It had one field for the chosen model and the one that answered, and kept a fault's call in `trial`. */
export function summaryFromFormat1(summary: JsonObject): JsonObject {
  const { mode, model, status, answer, totals, fault, trial } = summary;
  if (fault !== undefined) return { ...summary, fault: { name: fault, call: trial }, trial: 1 };
  const answered = status !== "errored" || answer !== undefined || objectOf(totals).inputTokens !== undefined;
  return mode === "live" ? { ...summary, target: model, model: answered ? (model ?? "") : undefined } : summary;
}

/** Its spans said neither whose they were, nor which call a tool answered. */
export function traceFromFormat1(trace: Trace): Trace {
  for (const span of trace.spans) span.actor = span.kind === "judge" ? "judge" : trace.spans[span.parent ?? -1]?.actor;
  inferSpans(trace);
  return trace;
}
