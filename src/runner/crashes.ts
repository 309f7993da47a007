// Runs a chapter's jobs to their end, whatever they do to their process.

import type { SavedError } from "../base/errors.ts";
import { type Grounds, INTERRUPTED } from "../scenario/verdict.ts";
import { applyEvent, emptyTrace } from "../trace/events.ts";
import { inferredEvents } from "../trace/infer.ts";
import type { Dispatcher } from "./dispatcher.ts";
import type { Job } from "./job.ts";
import type { LoadedChapter } from "./load-chapters.ts";
import type { Ended, ResultCollector } from "./result-collector.ts";
import { verdictFromOutside } from "./result-collector.ts";
import type { Aftermath, JobOutcome } from "./worker-handle.ts";

/** Where one chapter's jobs run, offline or live, and where their results go. */
export interface BatchContext {
  chapter: LoadedChapter;
  live: boolean;
  /** Takes jobs that would end sooner in a further process. */
  onSpare?(jobs: Job[]): void;
  /** In a further process: takes the jobs back if none could begin, as when the first holds a port that setup needs. */
  onRefused?(jobs: Job[]): void;
  dispatcher: Dispatcher;
  collector: ResultCollector;
  signal: AbortSignal;
}

/** Ends jobs that their process could not, keeping the spans that they had. */
function endFromOutside({ collector }: BatchContext, outcomes: JobOutcome[], grounds: Grounds): void {
  for (const outcome of outcomes) {
    const { trace, startedAt } = outcome;
    if (!trace.spans.some((span) => span.inferred)) for (const event of inferredEvents(trace)) applyEvent(trace, event);
    const durationMs = startedAt ? Date.now() - startedAt.getTime() : 0;
    collector.add({ ...outcome, end: { verdict: verdictFromOutside(outcome.job, grounds), durationMs } });
  }
}

const crash = (message: string): { error: SavedError } => ({ error: { name: "Crash", message } });

function reportLate({ chapter: { info }, collector }: BatchContext, jobs: Job[], { late, output }: Aftermath): void {
  const byId = new Map(late.length > 0 ? jobs.map((job) => [job.id, job]) : []);
  for (const [id, error] of new Map(late.toReversed().map(({ job, error }) => [job, error]))) {
    const job = byId.get(id ?? -1);
    if (job) collector.amend(job, error);
    else collector.problemIn(info, `Outside any scenario: ${error.message}${error.stack ? `\n${error.stack}` : ""}`);
  }
  if (output) collector.reporter.notice?.(`${info.id} printed, outside any scenario:\n${output.trimEnd()}`);
}

/** Returns how many of the jobs brought their process down. */
export async function runJobs(venue: BatchContext, all: Job[]): Promise<number> {
  const { chapter, live, onSpare, onRefused, dispatcher, collector, signal } = venue;
  let crashes = 0;
  for (let jobs = all; jobs.length > 0 && !signal.aborted; ) {
    const left: JobOutcome[] = [];
    const unbegun: Ended[] = [];
    let hasBegun = false;
    const onOutcome = ({ end, ...outcome }: JobOutcome): void => {
      hasBegun ||= outcome.startedAt !== undefined;
      if (!end) left.push(outcome);
      else if (onRefused && !hasBegun) unbegun.push({ ...outcome, end });
      else collector.add({ ...outcome, end });
    };
    const { loaded, aftermath } = await dispatcher.run({ chapter: chapter.file, live, jobs, onOutcome, onSpare });
    if (onRefused && !hasBegun) {
      onRefused("failure" in loaded ? jobs : [...unbegun, ...left].map(({ job }) => job));
      break;
    }
    for (const ended of unbegun) collector.add(ended);
    if ("failure" in loaded && !signal.aborted) {
      const unstarted = jobs.map((job) => ({ job, trace: emptyTrace() }));
      endFromOutside(
        venue,
        unstarted,
        crash(`The chapter did not load${live ? " under live" : " again"}: ${loaded.failure.message}`),
      );
      break;
    }
    if (aftermath) reportLate(venue, jobs, aftermath);
    const begun = left.filter((outcome) => outcome.startedAt);
    if (signal.aborted) endFromOutside(venue, begun, { skip: INTERRUPTED });
    if (signal.aborted || !aftermath?.death) break;
    if (begun.length === 0 && left.length === jobs.length) {
      endFromOutside(venue, left, crash(`Before any scenario began, the chapter's process ${aftermath.death}.`));
      break;
    }
    crashes += await blameDeath(venue, jobs, begun, aftermath);
    jobs = left.flatMap((outcome) => (outcome.startedAt ? [] : outcome.job));
  }
  return crashes;
}

/** Settles the jobs that were in flight when a process died. */
async function blameDeath(
  venue: BatchContext,
  jobs: Job[],
  begun: JobOutcome[],
  { death, culprit }: Aftermath,
): Promise<number> {
  const { chapter, live, collector, signal } = venue;
  const guilty = begun.filter(({ job }) => (culprit === undefined ? begun.length === 1 : job.id === culprit));
  const others = begun.filter((outcome) => !guilty.includes(outcome));
  const named = jobs.find((job) => job.id === culprit);
  endFromOutside(venue, guilty, crash(`Its process ${death}.`));
  if (named && guilty.length === 0)
    collector.amend(named, crash(`After the scenario had ended, its process ${death}.`).error);
  let found = guilty.length > 0 || named ? 1 : 0;
  if (live) {
    const shared = named ? `, in "${named.scenario}"` : `, with ${others.length} scenarios in flight`;
    endFromOutside(
      venue,
      others,
      crash(`Its process ${death}${shared}. Under live a rerun costs money, so none was made.`),
    );
    found += others.length;
  } else {
    for (const { job } of others) {
      collector.reporter.notice?.(
        `${job.chapter}: "${job.scenario}" was in flight when its process ${death}. It runs again alone, and so do its tools.`,
      );
      found += await runJobs(venue, [job]);
    }
  }
  const advice = "No scenario does that alone, so look at its cleanup, and for work that one leaves running.";
  if (found === 0 && !signal.aborted) collector.problemIn(chapter.info, `The chapter's process ${death}. ${advice}`);
  return found;
}
