// Gives a verdict to the jobs that a process took and did not finish, and finds out which of them brought it down.

import type { SavedError } from "../../base/errors.ts";
import { type Grounds, verdictOf } from "../../scenario/verdict.ts";
import { applyEvent, emptyTrace } from "../../trace/events.ts";
import { inferredEvents } from "../../trace/infer.ts";
import type { BatchContext } from "../executor.ts";
import type { Job, JobOutcome } from "../job.ts";
import { verdictFromOutside } from "../result-collector.ts";
import type { ProcessProblems } from "./worker-handle.ts";

/** What one process did, from its start to its end. */
export interface ProcessEnd extends ProcessProblems {
  /** The jobs that it took from the queue. */
  taken: Job[];
  /** The taken jobs that have no verdict. */
  unfinished: JobOutcome[];
}

const crash = (message: string): { error: SavedError } => ({ error: { name: "Crash", message } });

/** Gives a verdict to jobs whose process ended first. The spans that they had reported are kept. */
function endFromOutside({ results }: BatchContext, outcomes: JobOutcome[], grounds: Grounds): void {
  for (const outcome of outcomes) {
    const { trace, startedAt } = outcome;
    if (!trace.spans.some((span) => span.inferred)) for (const event of inferredEvents(trace)) applyEvent(trace, event);
    const durationMs = startedAt ? Date.now() - startedAt.getTime() : 0;
    results.add({ ...outcome, end: { verdict: verdictFromOutside(outcome.job, grounds), durationMs } });
  }
}

/** Errors jobs that no process could begin. That says nothing of the agent, so it is no finding of a sweep's. */
export function failUnstarted({ results }: BatchContext, jobs: Job[], message: string): void {
  for (const job of jobs)
    results.add({ job, trace: emptyTrace(), end: { verdict: verdictOf(crash(message)), durationMs: 0 } });
}

function reportLate(
  { chapter: { info }, results, collector }: BatchContext,
  { taken, late, output }: ProcessEnd,
): void {
  const byId = new Map(late.length > 0 ? taken.map((job) => [job.id, job]) : []);
  for (const [id, error] of new Map(late.toReversed().map(({ job, error }) => [job, error]))) {
    const job = byId.get(id ?? -1);
    if (job) results.amend(job, error);
    else collector.problemIn(info, `Outside any scenario: ${error.message}${error.stack ? `\n${error.stack}` : ""}`);
  }
  if (output) collector.reporter.notice?.(`${info.id} printed, outside any scenario:\n${output.trimEnd()}`);
}

/**
 * Settles the jobs that a process had begun when it ended, and returns how many of them brought it down. Offline, where
 * several were in flight and none is known to be the cause, `runAlone` runs each again in a process of its own.
 */
export async function settle(
  batch: BatchContext,
  end: ProcessEnd,
  runAlone: (job: Job) => Promise<number>,
): Promise<number> {
  const { chapter, live, results, collector, signal } = batch;
  const { taken, unfinished, death, exitingJob } = end;
  const begun = unfinished.filter(({ startedAt }) => startedAt);
  reportLate(batch, end);
  if (signal.aborted) endFromOutside(batch, begun, { interrupted: true });
  if (signal.aborted || !death) return 0;
  const causes = begun.filter(({ job }) => (exitingJob === undefined ? begun.length === 1 : job.id === exitingJob));
  const others = begun.filter((outcome) => !causes.includes(outcome));
  const exiting = taken.find((job) => job.id === exitingJob);
  endFromOutside(batch, causes, crash(`Its process ${death}.`));
  if (exiting && causes.length === 0)
    results.amend(exiting, crash(`After the scenario had ended, its process ${death}.`).error);
  let crashes = causes.length > 0 || exiting ? 1 : 0;
  if (live) {
    const shared = exiting ? `, in "${exiting.scenario}"` : `, with ${others.length} scenarios in flight`;
    const message = `Its process ${death}${shared}. Under live a rerun costs money, so none was made.`;
    endFromOutside(batch, others, crash(message));
    crashes += others.length;
  } else {
    for (const { job } of others) {
      collector.reporter.notice?.(
        `${job.chapter}: "${job.scenario}" was in flight when its process ${death}. It runs again alone, and so do its tools.`,
      );
      crashes += await runAlone(job);
    }
  }
  const advice = "No scenario does that alone, so look at its cleanup, and for work that one leaves running.";
  if (crashes === 0 && !signal.aborted) collector.problemIn(chapter.info, `The chapter's process ${death}. ${advice}`);
  return crashes;
}
