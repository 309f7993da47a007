// The order of a run, for the command line and for a test runner alike.

import { groupBy } from "../base/json.ts";
import { allowManyListeners } from "../base/signals.ts";
import type { BatchContext, Executor } from "./executor.ts";
import type { LoadedChapter, ScenarioPlan } from "./manifest.ts";
import { mustBeJudged, type PlannedJob, planChapter } from "./plan.ts";
import { byProcessKind } from "./process-kinds.ts";
import type { ResultCollector } from "./result-collector.ts";
import { RecordingSaver } from "./save-recordings.ts";
import type { RunSettings } from "./settings.ts";
import { ChapterSweep, sweepNotice } from "./sweep.ts";
import { Updates } from "./update.ts";

/** A chapter, and those of its scenarios that are to run. */
export interface Selected {
  chapter: LoadedChapter;
  scenarios: ScenarioPlan[];
}

/** One chapter on its way through the phases. */
interface ChapterRun {
  chapter: LoadedChapter;
  /** Each scenario's jobs. */
  scenarios: PlannedJob[][];
  /** The jobs that run. Under `--update`, one job may stand for two. */
  running: PlannedJob[];
  settings: RunSettings;
  collector: ResultCollector;
  updates: Updates;
  saver: RecordingSaver;
  /** Runs jobs that are all live, or all offline. */
  run(jobs: PlannedJob[], fields?: Partial<BatchContext>): Promise<void>;
}

const isLive = ({ job }: PlannedJob): boolean => job.mode === "live";

const runOffline = ({ running, run }: ChapterRun): Promise<void> => run(running.filter((each) => !isLive(each)));

/** Runs the first model's jobs first, to find the agents with their own client, which another model would not change. */
async function runLive({ running, settings, collector, run }: ChapterRun): Promise<void> {
  const jobs = running.filter(isLive);
  const isFirst = ({ job }: PlannedJob): boolean => settings.redirect || job.target === settings.targets[0];
  await run(jobs.filter(isFirst));
  const calledOtherModel = ({ job }: PlannedJob): boolean => {
    const { model, otherModels = [], target = "" } = collector.summaryOf(job) ?? {};
    return Boolean(model) && ![model, ...otherModels].includes(target);
  };
  const withOwnClient = new Set(jobs.filter(calledOtherModel).map(({ scenario }) => scenario));
  const preset = { skip: "Its agent has its own client, which only --model sends to another model." };
  const rest = jobs
    .filter((each) => !isFirst(each))
    .map((each) => (withOwnClient.has(each.scenario) ? { ...each, preset } : each));
  await run(rest);
}

/** Runs the updates that could not go on. Each start reuses less than the one before, so this ends. */
async function finishRecording({ updates, saver, run }: ChapterRun): Promise<void> {
  for (let jobs = updates.takeRestarts(); jobs.length > 0; jobs = updates.takeRestarts()) await run(jobs);
  saver.finish();
}

/** Errors a scenario that every mode skipped, because nothing has judged it. */
function flagUnjudged({ scenarios, settings, collector }: ChapterRun): void {
  const isSkipped = ({ job }: PlannedJob): boolean => {
    const { status, interrupted } = collector.summaryOf(job) ?? {};
    return status === "skipped" && !interrupted;
  };
  for (const planned of scenarios) {
    const own = planned.filter(({ job }) => collector.isExpected(job));
    const ran = own.find(({ preset }) => !preset);
    if (!ran || !mustBeJudged(ran.scenario, settings) || !own.every(isSkipped)) continue;
    const message = `${collector.summaryOf(ran.job)?.message} So no mode judged it. Add a check for this mode, record it, or name the modes that it is for in its modes.`;
    collector.amend(ran.job, { name: "HarnessError", message });
  }
}

/** A run that records goes live first, since its offline jobs may need the new recordings. */
const phasesOf = ({ record }: RunSettings): ((chapter: ChapterRun) => unknown)[] =>
  record ? [runLive, finishRecording, runOffline, flagUnjudged] : [runOffline, runLive, flagUnjudged];

/** Runs each result that passed under mock again, under the faults that apply to it. */
async function sweep(chapters: ChapterRun[], collector: ResultCollector): Promise<void> {
  const sweeps = chapters.map(({ chapter, scenarios }) => new ChapterSweep(chapter, scenarios.flat(), collector));
  collector.reporter.notice?.(sweepNotice(sweeps, collector.settings));
  await Promise.all(chapters.map(({ run }, at) => sweeps[at]?.run(run)));
}

/** Takes the chapters through their phases, several chapters at once, and then sweeps. The collector gets every result. */
export async function runPipeline(
  selection: Selected[],
  executor: Executor,
  collector: ResultCollector,
  interrupt?: AbortSignal,
): Promise<void> {
  const { settings } = collector;
  const signal = AbortSignal.any([collector.broken.signal, ...(interrupt ? [interrupt] : [])]);
  allowManyListeners(signal);
  const chapters = selection.map(({ chapter, scenarios }): ChapterRun => {
    const { info } = chapter;
    const saver = new RecordingSaver(info, collector);
    const updates = new Updates(info, collector, saver);
    const planned = [
      ...groupBy(planChapter(info, scenarios, settings, collector.writer.out), ({ job }) => job.scenario).values(),
    ];
    const plans = planned.map((own) => updates.plan(own));
    collector.expect(
      info,
      plans.flatMap(({ expected }) => expected),
    );
    async function run(jobs: PlannedJob[], fields?: Partial<BatchContext>): Promise<void> {
      for (const [kind, own] of byProcessKind(chapter, jobs, settings)) {
        const batch = { ...kind, chapter, collector, signal, results: updates.sinkFor(kind), ...fields };
        if (!signal.aborted) await executor.run(batch, collector.storePreset(own));
      }
    }
    return {
      chapter,
      settings,
      collector,
      updates,
      saver,
      run,
      scenarios: planned,
      running: plans.flatMap(({ running }) => running),
    };
  });
  await Promise.all(
    chapters.map(async (chapter) => {
      for (const phase of phasesOf(settings)) await phase(chapter);
    }),
  );
  if (settings.faults && !signal.aborted) await sweep(chapters, collector);
  collector.finish();
}
