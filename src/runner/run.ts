// The order of a run: each chapter offline and then live, several chapters at once, and last the fault sweep.

import { tuneCompilerFor } from "./compiler.ts";
import { type BatchContext, runJobs } from "./crashes.ts";
import type { Dispatcher } from "./dispatcher.ts";
import type { Job } from "./job.ts";
import type { LoadedChapter } from "./load-chapters.ts";
import type { ScenarioPlan } from "./messages.ts";
import { isCertain, runInOrder } from "./order.ts";
import { type PlannedJob, planChapter, planFaults } from "./plan.ts";
import type { ResultCollector } from "./result-collector.ts";
import type { RunSettings } from "./settings.ts";
import type { Workers } from "./workers.ts";

/** A chapter, and those of its scenarios that are to run. */
export interface Selected {
  chapter: LoadedChapter;
  scenarios: ScenarioPlan[];
}

export interface RunContext {
  settings: RunSettings;
  workers: Workers;
  dispatcher: Dispatcher;
  collector: ResultCollector;
  signal: AbortSignal;
}

interface Plan {
  chapter: LoadedChapter;
  jobs: PlannedJob[];
}

/** A smaller chapter stays in one process, where its scenarios run in order. */
const LARGE_CHAPTER = 200;

/** Lets further processes take some of the jobs. What they could not begin runs when the others have ended. */
async function runSplit(venue: BatchContext, jobs: Job[]): Promise<void> {
  const parts: Promise<unknown>[] = [];
  let refused: Job[] = [];
  const onRefused = (back: Job[]): void => {
    refused = refused.concat(back);
  };
  const onSpare = (spare: Job[]): void => {
    if (parts.length === 0)
      venue.collector.reporter.notice?.(
        `${venue.chapter.info.id} is split over more processes, each with its own setup. If its scenarios share state, give it serial: true.`,
      );
    if (refused.length > 0) onRefused(spare);
    else parts.push(runJobs({ ...venue, onSpare, onRefused }, spare));
  };
  await runJobs({ ...venue, onSpare }, jobs);
  // A part may add more while it runs.
  for (const part of parts) await part;
  await runJobs(
    venue,
    refused.sort((a, b) => a.id - b.id),
  );
}

async function runPlan(context: RunContext, { chapter, jobs: planned }: Plan, live: boolean): Promise<void> {
  const jobs = context.signal.aborted ? [] : context.collector.settleUnrun(planned);
  tuneCompilerFor(jobs.length);
  const isWhole = live || chapter.manifest.serial || context.settings.concurrency === 1;
  const run = isWhole || chapter.info.scenarios.length < LARGE_CHAPTER ? runJobs : runSplit;
  if (jobs.length === 0) await context.workers.release(chapter.file, live);
  else await run({ ...context, chapter, live }, jobs);
}

/** Configured models do not take an agent's own calls, so the first shows which agents would only be paid for again. */
async function runLive(context: RunContext, { chapter, jobs }: Plan): Promise<void> {
  const { settings, collector } = context;
  const isFirst = ({ job }: PlannedJob): boolean => settings.redirect || job.target === settings.targets[0];
  const first = jobs.filter(isFirst);
  await runPlan(context, { chapter, jobs: first }, true);
  const ownClient = first.filter(({ job }) => {
    const { model, target = "" } = collector.summaryOf(job) ?? {};
    return model && !model.split(", ").includes(target);
  });
  const scenarios = new Set(ownClient.map(({ scenario }) => scenario));
  const unrun = { skip: "Its agent has its own client, which only --model sends to another model." };
  const rest = jobs
    .filter((each) => !isFirst(each))
    .map((each) => (scenarios.has(each.scenario) ? { ...each, unrun } : each));
  await runPlan(context, { chapter, jobs: rest }, true);
}

async function sweep(context: RunContext, plans: Plan[], nextId: () => number): Promise<void> {
  const { collector, settings } = context;
  const sweeps = plans.map(({ chapter, jobs }) => ({
    chapter,
    jobs: jobs.flatMap((planned) => {
      const survey = collector.surveyOf(planned.job);
      return survey ? planFaults(planned, survey, settings, nextId) : [];
    }),
  }));
  const all = sweeps.flatMap(({ jobs }) => jobs);
  const reruns = all.filter(({ unrun }) => !unrun).length;
  const applicable = plans.flatMap(({ jobs }) => jobs.flatMap(({ job }) => collector.surveyOf(job)?.faults ?? []));
  const foreign =
    applicable.length > all.length
      ? " Variations that only other providers make are left out; --faults=all tries them."
      : "";
  collector.reporter.notice?.(
    `Fault sweep: ${reruns} reruns under mock${reruns < all.length ? `, and ${all.length - reruns} waived` : ""}.${foreign}`,
  );
  for (const { chapter, jobs } of sweeps) collector.expect(chapter.info, jobs);
  await Promise.all(sweeps.map((plan) => runPlan(context, plan, false)));
}

export async function runSelection(context: RunContext, selection: Selected[]): Promise<void> {
  const { settings, collector, signal } = context;
  let lastId = 0;
  const nextId = (): number => ++lastId;
  const plans = selection.map(({ chapter, scenarios }) => ({
    chapter,
    jobs: planChapter(chapter.info, scenarios, settings, nextId),
  }));
  for (const { chapter, jobs } of plans) collector.expect(chapter.info, jobs.filter(isCertain));
  await Promise.all(
    plans.map(({ chapter, jobs: planned }) =>
      runInOrder(chapter.info, planned, collector, (jobs, live) =>
        live ? runLive(context, { chapter, jobs }) : runPlan(context, { chapter, jobs }, false),
      ),
    ),
  );
  if (settings.faults && !signal.aborted) await sweep(context, plans, nextId);
  collector.hideLateSecrets();
  collector.broken.signal.throwIfAborted();
}
