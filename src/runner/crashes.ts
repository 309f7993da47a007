import type { SavedError } from "../base/errors.ts";
import type { Verdict } from "../scenario/verdict.ts";
import { INTERRUPTED } from "../scenario/verdict.ts";
import { applyEvent, emptyTrace } from "../trace/events.ts";
import { inferredEvents } from "../trace/infer.ts";
import type { Job, JobEnd } from "./messages.ts";
import type { Aftermath, JobOutcome, WorkerHandle } from "./worker-handle.ts";

export type Finished = JobOutcome & { end: JobEnd };

/** One chapter's side of a run, offline or live. */
export interface Side {
  live: boolean;
  signal: AbortSignal;
  startWorker(): WorkerHandle;
  /** Holds a job back until there is room for it. */
  gate<T>(task: () => Promise<T>): Promise<T>;
  onFinished(finished: Finished): void;
  /** A result that had ended turns out to have broken something afterwards. */
  onLate(job: Job, error: SavedError): void;
  onProblem(message: string): void;
  onOutput(text: string): void;
  onRerun(reason: string): void;
}

/** Ends a job that its process could not, keeping the spans that it had. */
function endFromOutside(outcome: JobOutcome, verdict: Omit<Verdict, "checks">): Finished {
  const { trace, startedAt, job } = outcome;
  if (!trace.spans.some((span) => span.inferred)) for (const event of inferredEvents(trace)) applyEvent(trace, event);
  // Under a fault, a hang or a crash is the agent's failure, and not an error of the run.
  const status = job.fault && verdict.status === "errored" ? "failed" : verdict.status;
  return {
    ...outcome,
    end: { verdict: { ...verdict, status, checks: [] }, durationMs: startedAt ? Date.now() - startedAt.getTime() : 0 },
  };
}

function crashed(side: Side, outcomes: JobOutcome[], message: string): void {
  for (const outcome of outcomes)
    side.onFinished(endFromOutside(outcome, { status: "errored", message, error: { name: "Crash", message } }));
}

function reportLate(side: Side, jobs: Job[], { late, output }: Aftermath): void {
  const byId = new Map(late.length > 0 ? jobs.map((job) => [job.id, job]) : []);
  for (const [id, error] of new Map(late.toReversed().map(({ job, error }) => [job, error]))) {
    const job = byId.get(id ?? -1);
    if (job) side.onLate(job, { ...error, message: `After the scenario had ended: ${error.message}` });
    else side.onProblem(`Outside any scenario: ${error.message}${error.stack ? `\n${error.stack}` : ""}`);
  }
  if (output) side.onOutput(output);
}

/** Runs jobs in one process for as long as it lives, and returns those that it did not end. */
async function runInOneProcess(side: Side, jobs: Job[]): Promise<{ left: JobOutcome[]; aftermath: Aftermath }> {
  const worker = side.startWorker();
  const interrupt = (): unknown => worker.stop(true);
  side.signal.addEventListener("abort", interrupt);
  try {
    const loaded = await worker.loaded;
    const left: JobOutcome[] = [];
    const runOne = async (job: Job): Promise<void> => {
      const outcome = await worker.run(job);
      if (outcome.end) side.onFinished({ ...outcome, end: outcome.end });
      else left.push(outcome);
    };
    if ("manifest" in loaded) await Promise.all(jobs.map((job) => side.gate(() => runOne(job))));
    const aftermath = await worker.stop();
    if ("failure" in loaded && !side.signal.aborted) {
      const unstarted = jobs.map((job) => ({ job, trace: emptyTrace() }));
      crashed(
        side,
        unstarted,
        `The chapter did not load${side.live ? " under live" : " again"}: ${loaded.failure.message}`,
      );
      return { left: [], aftermath: { late: [], output: "" } };
    }
    reportLate(side, jobs, aftermath);
    return { left: left.sort((a, b) => a.job.id - b.job.id), aftermath };
  } finally {
    side.signal.removeEventListener("abort", interrupt);
    worker.kill();
  }
}

/** Runs jobs to their end, whatever they do to their process. Returns how many of them brought it down. */
export async function runJobs(side: Side, all: Job[]): Promise<number> {
  let crashes = 0;
  for (let jobs = all; jobs.length > 0 && !side.signal.aborted; ) {
    const { left, aftermath } = await runInOneProcess(side, jobs);
    const begun = left.filter((outcome) => outcome.startedAt);
    if (side.signal.aborted) {
      for (const outcome of begun)
        side.onFinished(endFromOutside(outcome, { status: "skipped", message: INTERRUPTED }));
    }
    if (side.signal.aborted || !aftermath.death) break;
    if (begun.length === 0 && left.length === jobs.length) {
      crashed(side, left, `Before any scenario began, the chapter's process ${aftermath.death}.`);
      break;
    }
    crashes += await blameDeath(side, jobs, left, aftermath);
    jobs = left.filter((outcome) => !outcome.startedAt).map((outcome) => outcome.job);
  }
  return crashes;
}

/** Settles the jobs that were in flight when a process died. */
async function blameDeath(side: Side, jobs: Job[], left: JobOutcome[], { death, culprit }: Aftermath): Promise<number> {
  const begun = left.filter((outcome) => outcome.startedAt);
  const alone = begun.length === 1 && culprit === undefined;
  const guilty = begun.filter(({ job }) => alone || job.id === culprit);
  const others = begun.filter((outcome) => !guilty.includes(outcome));
  const named = jobs.find((job) => job.id === culprit);
  crashed(side, guilty, `Its process ${death}.`);
  if (named && guilty.length === 0)
    side.onLate(named, { name: "Crash", message: `After the scenario had ended, its process ${death}.` });
  let found = guilty.length > 0 || named ? 1 : 0;
  if (side.live) {
    const shared = named
      ? `, in "${named.scenario}"`
      : others.length > 1
        ? `, with ${others.length} scenarios in flight`
        : "";
    crashed(side, others, `Its process ${death}${shared}. Under live a rerun costs money, so none was made.`);
    found += others.length;
  } else {
    for (const { job } of others) {
      side.onRerun(
        `"${job.scenario}" was in flight when its process ${death}. It runs again alone, and so do its tools.`,
      );
      found += await runJobs(side, [job]);
    }
  }
  if (found === 0 && !side.signal.aborted) {
    side.onProblem(
      `The chapter's process ${death}. No scenario does that alone, so look at its cleanup, and for work that one leaves running.`,
    );
  }
  return found;
}
