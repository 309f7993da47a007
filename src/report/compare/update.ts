import { recordedTrace } from "../../modes/replay/recorded-trace.ts";
import { recordedCallsOf } from "../../results/recording-of.ts";
import type { Result } from "../../results/result.ts";
import type { StoredResult } from "../../results/run-reader.ts";
import { type Outline, outlineOf } from "../../view/outline.ts";

/** A recording that `--update` found outdated, and the live run that it led to. */
export function updateIn(results: StoredResult[]): { before: StoredResult; after: StoredResult } | undefined {
  const before = results.find(({ summary }) => summary.outdated && summary.totals.calls > 0);
  const after = results.find(({ summary, runId }) => summary.mode === "live" && runId === before?.runId);
  return before && after && { before, after };
}

/** A run as its recording shows it. A recording has only the wire, so anything more would read as a difference. */
export const asRecorded = ({ summary, trace }: Result): Outline =>
  outlineOf({ summary, trace: recordedTrace({ scenario: summary.scenario, calls: recordedCallsOf(trace) }) });
