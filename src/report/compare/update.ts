import { groupBy } from "../../base/json.ts";
import { recordedTrace } from "../../modes/replay/recorded-trace.ts";
import type { Miss } from "../../modes/replay/recording.ts";
import { recordedCallsOf, recordedExchanges } from "../../results/recording-of.ts";
import type { Result } from "../../results/result.ts";
import type { StoredResult } from "../../results/run-reader.ts";
import { toolSpans } from "../../trace/infer.ts";
import type { SpanOf, Trace } from "../../trace/span.ts";
import { exchangesOf } from "../../trace/totals.ts";
import { type Outline, outlineOf } from "../../view/outline.ts";
import { oneLine } from "../../view/wording.ts";
import { type Edit, editsBetween, plainEdit } from "./edits.ts";

/** A replay that `--update` found outdated, and the live result that it led to. */
export function updateIn(results: StoredResult[]): { miss: Miss; live: StoredResult } | undefined {
  const replay = results.find(({ summary }) => summary.miss);
  const live = results.find(({ summary, runId }) => summary.mode === "live" && runId === replay?.runId);
  return replay?.summary.miss && live && { miss: replay.summary.miss, live };
}

/** Maps each tool span's id in the full trace, which checks refer to, to its id in the trace built from the wire. */
function toolIdsOnWire(whole: Trace, wire: Trace): Map<number, number | undefined> {
  const keyOf = ({ name, args }: SpanOf<"tool">): string => JSON.stringify([name, args]);
  const onWire = groupBy(toolSpans(wire.spans), keyOf);
  return new Map(toolSpans(whole.spans).map((span) => [span.id, onWire.get(keyOf(span))?.shift()?.id]));
}

/** The new run, reduced to what a recording keeps, so that extra detail does not look like a change. */
function asRecorded({ summary: whole, trace }: Result, old: Result): Outline {
  // If the old recording does not say which agent or tool enclosed a call, that is dropped from the new run too.
  const { spans } = old.trace;
  const kinds = new Set(
    spans.flatMap(({ kind, parent = 0 }) => (kind === "turn" || kind === "agent" ? (spans[parent]?.kind ?? []) : [])),
  );
  const calls = recordedCallsOf(trace).map((call) => {
    const inside = call.inside?.filter((around) => kinds.has("agent" in around ? "agent" : "tool"));
    return { ...call, inside: inside?.length ? inside : undefined };
  });
  const wire = recordedTrace({ scenario: whole.scenario, calls });
  const made = recordedExchanges(trace).filter(({ exchange, span }) => exchange.dialect && !span.actor);
  const ids = toolIdsOnWire(trace, wire);
  const checks = whole.checks
    .filter(({ status }) => status === "failed")
    .map(({ span = -1, about, ...check }) => ({
      ...check,
      span: ids.get(span),
      about: about && { ...about, spans: about.spans?.flatMap((id) => ids.get(id) ?? []) },
    }));
  // The wire does not show that a tool threw, and a failed check may rest on that.
  for (const { id, outcome, error } of toolSpans(trace.spans))
    if (whole.checks.some(({ span }) => span === id))
      Object.assign(wire.spans[ids.get(id) ?? -1] ?? {}, { outcome, error });
  const summary = { ...whole, checks, files: [] };
  // A call that was paid for did not come from the old recording.
  for (const [at, exchange] of exchangesOf(wire.spans).entries())
    if (made[at]?.exchange.sent) Object.assign(exchange, { sent: true, recorded: undefined });
  return outlineOf({ summary, trace: wire });
}

/** The old and the new run of an update, and the edits between them. */
export function compareUpdate(before: Result, live: Result, miss: Miss): { old: Outline; now: Outline; edits: Edit[] } {
  const old = outlineOf(before);
  const now = asRecorded(live, old);
  // A change in a tool's request never reaches the model, so only the replay's miss shows it.
  const inTool = miss.isInTool ? [plainEdit(oneLine(miss.text))] : [];
  return { old, now, edits: [...editsBetween(old, now), ...inTool] };
}
