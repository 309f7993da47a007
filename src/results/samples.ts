// Which results `agentlab diff` compares, and the store therefore keeps.

import { groupBy } from "../base/json.ts";
import { comparedAs } from "./comparison.ts";
import type { StoredResult, StoredRun } from "./run-reader.ts";

/** One run's results under one mode. */
export interface Sample {
  run: StoredRun;
  results: StoredResult[];
}

/** Live cases that `--failed` chose are no sample: tried again, they can only look better. */
export const samplesIn = ({ info, chapters }: StoredRun): StoredResult[] =>
  chapters.flatMap(({ results }) =>
    results.filter(({ summary }) => info.narrowed !== "failed" || summary.mode !== "live"),
  );

/** For each mode, the last one or two runs in which it ran, the earlier first. */
export function lastTwoSamples(runs: StoredRun[]): Sample[][] {
  const modes = new Map<string, Sample[]>();
  for (const run of runs) {
    const ran = samplesIn(run).filter(({ summary }) => summary.status !== "skipped");
    for (const [mode, results] of groupBy(ran, ({ summary }) => comparedAs(summary)))
      modes.set(mode, [...(modes.get(mode)?.slice(-1) ?? []), { run, results }]);
  }
  return [...modes.values()];
}
