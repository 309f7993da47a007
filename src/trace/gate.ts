import type { Status, Summary } from "./result.ts";

/** The trials of one scenario under one mode and model, judged together. Each fault's trial stands alone. */
export interface Gate {
  status: Status;
  trials: Summary[];
  passed: number;
  /** The trials that were not skipped. */
  ran: number;
}

/** A pass rate excuses failed trials, never errored ones: an error says nothing about the agent. */
export function gateOf(trials: Summary[]): Gate {
  const ran = trials.filter((trial) => trial.status !== "skipped");
  const passed = ran.filter((trial) => trial.status === "passed").length;
  const counts = { trials, passed, ran: ran.length };
  if (ran.length === 0) return { status: "skipped", ...counts };
  if (ran.some((trial) => trial.status === "errored")) return { status: "errored", ...counts };
  return { status: passed / ran.length >= (trials[0]?.passRate ?? 1) ? "passed" : "failed", ...counts };
}

export function gatesOf(summaries: Summary[]): Gate[] {
  const groups = new Map<string, Summary[]>();
  for (const summary of summaries) {
    const { chapter, scenario, mode, target, fault, trial } = summary;
    const key = JSON.stringify([chapter, scenario, mode, target, fault, fault && trial]);
    if (!groups.get(key)?.push(summary)) groups.set(key, [summary]);
  }
  return [...groups.values()].map(gateOf);
}
