// The order of a run, for the command line and for a test runner alike.

import { setMaxListeners } from "node:events";
import { groupBy } from "../base/json.ts";
import { sweepNotice } from "../sweep/plan.ts";
import type { Executor } from "./executor.ts";
import type { LoadedChapter, ScenarioPlan } from "./manifest.ts";
import { mustBeJudged, type PlannedJob, planChapter, planSweep } from "./plan.ts";
import type { ResultCollector } from "./result-collector.ts";
import { saveRecordings } from "./save-recordings.ts";
import type { RunSettings } from "./settings.ts";
import { afterReplay, isSureToRun } from "./update.ts";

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
  settings: RunSettings;
  collector: ResultCollector;
  /** Runs jobs that are all live, or all offline. */
  run(jobs: PlannedJob[], live: boolean): Promise<unknown>;
}

const isLive = ({ job }: PlannedJob): boolean => job.mode === "live";

/** Whether an offline job reads a recording that this run may replace, and so must wait for live. */
const waitsForRecording = ({ job, scenario }: PlannedJob, { record, update }: RunSettings): boolean =>
  record && (job.mode === "replay" ? !update : job.mode === "mock" && Boolean(scenario.isRecorded));

async function runOffline({ scenarios, settings, run }: ChapterRun): Promise<void> {
  const jobs = scenarios.flat().filter((each) => !isLive(each) && !waitsForRecording(each, settings));
  await run(jobs, false);
}

function planUpdate(own: ChapterRun): void {
  if (!own.settings.update) return;
  own.scenarios = own.scenarios.map((jobs) => afterReplay(jobs, own.collector.summaryOf));
  own.collector.expect(own.chapter.info, own.scenarios.flat().filter(isLive));
}

/** Runs the first model's jobs first, to find the agents with their own client, which another model would not change. */
async function runLive({ scenarios, settings, collector, run }: ChapterRun): Promise<void> {
  const jobs = scenarios.flat().filter(isLive);
  const isFirst = ({ job }: PlannedJob): boolean => settings.redirect || job.target === settings.targets[0];
  await run(jobs.filter(isFirst), true);
  const calledOtherModel = ({ job }: PlannedJob): boolean => {
    const { model, otherModels = [], target = "" } = collector.summaryOf(job) ?? {};
    return Boolean(model) && ![model, ...otherModels].includes(target);
  };
  const withOwnClient = new Set(jobs.filter(calledOtherModel).map(({ scenario }) => scenario));
  const preset = { skip: "Its agent has its own client, which only --model sends to another model." };
  const rest = jobs
    .filter((each) => !isFirst(each))
    .map((each) => (withOwnClient.has(each.scenario) ? { ...each, preset } : each));
  await run(rest, true);
}

async function record({ chapter, scenarios, settings, collector, run }: ChapterRun): Promise<void> {
  if (!settings.record) return;
  saveRecordings(chapter.info, scenarios, collector);
  const waiting = scenarios.flat().filter((each) => waitsForRecording(each, settings));
  await run(waiting, false);
}

/** Errors a scenario that every mode skipped, because nothing has judged it. */
function flagUnjudged({ scenarios, settings, collector }: ChapterRun): void {
  const isSkipped = ({ job }: PlannedJob): boolean => {
    const { status, interrupted } = collector.summaryOf(job) ?? {};
    return status === "skipped" && !interrupted;
  };
  for (const own of scenarios) {
    const ran = own.find(({ preset }) => !preset);
    if (!ran || !mustBeJudged(ran.scenario, settings) || !own.every(isSkipped)) continue;
    const message = `${collector.summaryOf(ran.job)?.message} So no mode judged it. Add a check for this mode, record it, or name the modes that it is for in its modes.`;
    collector.amend(ran.job, { name: "HarnessError", message });
  }
}

const CHAPTER_PHASES: ((chapter: ChapterRun) => unknown)[] = [runOffline, planUpdate, runLive, record, flagUnjudged];

/** Runs each result that passed under mock again, once for each fault that applies to it. */
async function sweep(chapters: ChapterRun[], collector: ResultCollector): Promise<void> {
  const reruns = chapters.map(({ scenarios, settings }) =>
    scenarios.flat().flatMap((planned) => {
      const survey = collector.surveyOf(planned.job);
      return survey ? planSweep(planned, survey, settings) : [];
    }),
  );
  const surveys = chapters.flatMap(({ scenarios }) =>
    scenarios.flat().flatMap(({ job }) => collector.surveyOf(job) ?? []),
  );
  const all = reruns.flat();
  collector.reporter.notice?.(sweepNotice(surveys, all.length, all.filter(({ preset }) => preset).length));
  for (const [at, { chapter }] of chapters.entries()) collector.expect(chapter.info, reruns[at] ?? []);
  await Promise.all(chapters.map(({ run }, at) => run(reruns[at] ?? [], false)));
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
  setMaxListeners(0, signal);
  const chapters = selection.map(({ chapter, scenarios }): ChapterRun => {
    const planned = planChapter(chapter.info, scenarios, settings);
    collector.expect(chapter.info, planned.filter(isSureToRun));
    return {
      ...{ chapter, settings, collector },
      scenarios: [...groupBy(planned, ({ job }) => job.scenario).values()],
      run: (jobs, live) =>
        executor.run({ chapter, live, collector, signal }, signal.aborted ? [] : collector.storePreset(jobs)),
    };
  });
  await Promise.all(
    chapters.map(async (chapter) => {
      for (const phase of CHAPTER_PHASES) await phase(chapter);
    }),
  );
  if (settings.faults && !signal.aborted) await sweep(chapters, collector);
  collector.finish();
}
