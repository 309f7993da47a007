import type { Summary } from "../results/result.ts";
import { gatesOf } from "../results/result.ts";
import type { ChapterInfo, RunError } from "../results/run-format.ts";
import type { Status } from "../scenario/verdict.ts";
import { duration } from "./terminal.ts";

/** All that a run, or a merge of shards, came to. */
export interface Outcome {
  summaries: Summary[];
  errors: RunError[];
  chapters: ChapterInfo[];
  interrupted: boolean;
  durationMs: number;
}

export function exitCodeOf({ summaries, errors, interrupted }: Outcome): number {
  const statuses = new Set(gatesOf(summaries).map((gate) => gate.status));
  if (interrupted) return 130;
  if (errors.some((error) => error.exitCode === 2)) return 2;
  if (errors.length > 0 || statuses.has("errored")) return 3;
  return statuses.has("failed") ? 1 : 0;
}

/** A run in which nothing was judged must not look like one that passed. */
export function nothingRan(summaries: Summary[], faults = false): RunError | undefined {
  const ran = summaries.filter(({ status }) => status !== "skipped");
  if (ran.length === 0)
    return {
      exitCode: 2,
      message: "Everything was skipped, so nothing was tested. The reasons are above; choose other chapters or modes.",
    };
  if (!faults || ran.some(({ fault }) => fault)) return undefined;
  return {
    exitCode: 2,
    message:
      "--faults had nothing to rerun. It needs a scenario that passes under mock with a scripted reply, and faults that are not waived.",
  };
}

export function countsLine({ summaries, errors, interrupted, durationMs }: Outcome): string {
  const gates = gatesOf(summaries);
  const count = (status: Status): number => gates.filter((gate) => gate.status === status).length;
  const counts = (["passed", "failed", "errored", "skipped"] as const).filter(
    (status) => count(status) > 0 || status === "passed" || status === "failed",
  );
  const costs = summaries
    .filter(({ mode, totals }) => mode === "live" && totals.costUsd !== undefined)
    .map(({ totals }) => totals);
  const cost = costs.reduce((sum, { costUsd = 0 }) => sum + costUsd, 0);
  return [
    counts.map((status) => `${count(status)} ${status}`).join(", "),
    errors.length > 0 && `${errors.length} other ${errors.length === 1 ? "problem" : "problems"}`,
    interrupted && "interrupted",
    costs.length > 0 && `${costs.some((totals) => totals.costPartial) ? "at least " : ""}$${cost.toFixed(4)}`,
    duration(durationMs),
  ]
    .filter(Boolean)
    .join(" · ");
}
