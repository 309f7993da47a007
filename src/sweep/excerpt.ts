import type { Verdict } from "../scenario/verdict.ts";
import { emptyTrace } from "../trace/events.ts";
import type { CheckOutcome, Span, Trace } from "../trace/span.ts";
import { hasFault, lineageOf, modelSpans } from "../trace/totals.ts";

/** A trace with more model calls is cut down. */
const MOST_CALLS = 6;

/**
 * Keeps three model calls of a long rerun: the one with the fault, the next and the last. The calls before the fault
 * only repeat the mock result, and storing them would make a sweep grow with the square of its calls.
 */
function excerptOf(trace: Trace): { trace: Trace; ids: Map<number, number> } {
  const { spans } = trace;
  const calls = modelSpans(spans);
  if (calls.length <= MOST_CALLS) return { trace, ids: new Map(spans.map(({ id }) => [id, id])) };
  const struck = spans.find(hasFault);
  const at = calls.findLastIndex(({ startMs }) => startMs <= (struck?.startMs ?? 0));
  const shown = new Set([at, at + 1, calls.length - 1]);
  const isShown = ({ startMs }: Span): boolean => shown.has(calls.findLastIndex((call) => call.startMs <= startMs));
  const steps = spans.filter((span) => ["model", "tool", "http"].includes(span.kind) && isShown(span));
  const kept = new Set(steps.flatMap(({ id }) => lineageOf(spans, id)));
  const ids = new Map(spans.filter((span) => kept.has(span)).map(({ id }, index) => [id, index]));
  const renumbered = spans
    .filter((span) => kept.has(span))
    .map((span): Span => {
      const place = { id: ids.get(span.id) ?? 0, parent: ids.get(span.parent ?? -1) };
      if (span.kind !== "tool" || !span.answers) return { ...span, ...place };
      const [model, attempt, call] = span.answers;
      const asker = ids.get(model);
      return { ...span, ...place, answers: asker === undefined ? undefined : [asker, attempt, call] };
    });
  const leftOut = { name: "left out", data: { "model calls": calls.length - modelSpans(renumbered).length }, atMs: 0 };
  Object.assign(renumbered[0] ?? {}, { notes: [leftOut, ...(spans[0]?.notes ?? [])] });
  const loops = trace.loops.flatMap((loop) => (ids.has(loop.span) ? { ...loop, span: ids.get(loop.span) ?? 0 } : []));
  return { trace: { ...trace, spans: renumbered, loops }, ids };
}

/** What is stored of a rerun: no trace if the agent recovered, and only an excerpt of a long trace. */
export function trimRerun({ faultOutcome, checks }: Verdict, whole: Trace): { checks: CheckOutcome[]; trace: Trace } {
  if (faultOutcome?.mark === "recovered")
    return {
      checks: checks.map(({ label, status }) => ({ label, status })),
      trace: { ...emptyTrace(), spans: whole.spans.slice(0, 1) },
    };
  const { trace, ids } = excerptOf(whole);
  return { checks: checks.map((check) => ({ ...check, span: ids.get(check.span ?? -1) })), trace };
}
