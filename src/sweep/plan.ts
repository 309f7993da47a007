// Which reruns a sweep makes of a result that has passed under mock.

import type { Baseline, Rerun } from "./baseline.ts";
import type { Applicable } from "./fault-injector.ts";

/** What the run without a fault showed. */
export interface Survey {
  faults: Applicable[];
  baseline: Baseline;
}

/** One rerun for each fault that applies to each model call and request. `waive` has reasons, by a fault's name or `*`. */
export function planReruns(
  { faults, baseline }: Survey,
  allFaults: boolean,
  waive: Record<string, string> = {},
): { rerun: Rerun; waiver?: string }[] {
  return faults
    .filter(({ isForeign }) => allFaults || !isForeign)
    .map(({ name, call }) => ({ rerun: { faults: [{ name, call }], baseline }, waiver: waive[name] ?? waive["*"] }));
}

/** The line that announces a sweep. `planned` counts the waived reruns too. */
export function sweepNotice(surveys: Survey[], planned: number, waived: number): string {
  const applicable = surveys.reduce((sum, { faults }) => sum + faults.length, 0);
  const foreign =
    applicable > planned ? " Variations that only other providers make are left out; --faults=all tries them." : "";
  return `Fault sweep: ${planned - waived} reruns under mock${waived > 0 ? `, and ${waived} waived` : ""}.${foreign}`;
}
