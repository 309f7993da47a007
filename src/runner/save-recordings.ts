import { existsSync } from "node:fs";
import { relative } from "node:path";
import { UsageError } from "../base/errors.ts";
import { hostsIn } from "../modes/replay/recorded-tools.ts";
import type { Recording } from "../modes/replay/recording.ts";
import { scoresOf } from "../results/model-totals.ts";
import { isSameRecording, recordingOf } from "../results/recording-of.ts";
import { DamagedRecording, holdsPass, readRecording, recordingFile, writeRecording } from "../results/recordings.ts";
import { changingIn, gateOf, type Result, type Summary } from "../results/result.ts";
import type { ChapterInfo } from "../results/run-format.ts";
import type { Job } from "./job.ts";
import type { PlannedJob } from "./plan.ts";
import type { ResultCollector } from "./result-collector.ts";

function isAlreadyIn(file: string, recording: Recording, summary: Summary, dir: string | undefined): boolean {
  try {
    const old = existsSync(file) && readRecording(file, () => dir ?? "");
    return old && isSameRecording(old, recording, changingIn(summary));
  } catch (error) {
    if (error instanceof DamagedRecording) return false;
    throw error;
  }
}

/** Picks which of a scenario's trials to record. */
type Choose = (trials: Summary[]) => Summary | undefined;

const figuresOf = (trial: Summary): [string, number][] => [
  ["passed", Number(trial.status === "passed")],
  ...scoresOf(trial),
];

/** Picks trials so that the recorded passes and scores average like all the trials. Replay then gives the same figures. */
function inProportion(): Choose {
  const owed = new Map<string, number>();
  const add = (trial: Summary, weight: number): void => {
    for (const [name, value] of figuresOf(trial)) owed.set(name, (owed.get(name) ?? 0) + value * weight);
  };
  const distance = (trial: Summary): number =>
    figuresOf(trial).reduce((sum, [name, value]) => sum + ((owed.get(name) ?? 0) - value) ** 2, 0);
  return (trials) => {
    for (const trial of trials) add(trial, 1 / trials.length);
    const [nearest] = trials.toSorted((a, b) => distance(a) - distance(b));
    if (nearest) add(nearest, -1);
    return nearest;
  };
}

const NEVER_REPLAYS =
  "was recorded again with no change, so it will not replay now either. Something in a request is new in every run: see the miss with --mode replay, and give the scenario a mask for it.";

/** Records a scenario and returns a notice. Without `choose`, it picks a trial that has the trials' overall verdict. */
function save(chapter: ChapterInfo, jobs: Job[], collector: ResultCollector, choose?: Choose): string | undefined {
  const { project } = collector.settings;
  const trials = jobs.filter(({ mode }) => mode === "live");
  const summaries = trials.flatMap((job) => collector.summaryOf(job) ?? []);
  const isWhole = summaries.length === trials.length && !summaries.some(({ interrupted }) => interrupted);
  if (trials.length === 0 || !isWhole) return undefined;
  const gate = gateOf(summaries);
  if (gate.status === "errored" || gate.status === "skipped") return undefined;
  const judged = summaries.filter(({ status }) => status !== "skipped");
  const chosen = choose?.(judged) ?? judged.find(({ status }) => status === gate.status);
  const job = trials.find((each) => collector.summaryOf(each) === chosen);
  const result = job && collector.resultOf(job);
  if (!result) return undefined;
  const { status } = result.summary;
  const file = recordingFile(project, chapter.id, job.scenario);
  const name = relative(project, file);
  if (status === "failed" && !choose && holdsPass(file))
    return `Kept ${name}, since a failure does not replace a pass.`;
  const recordingFrom = (own: Result): Recording => recordingOf(own, chapter.file, collector.redactor.sources);
  const recording = recordingFrom(result);
  collector.onLateSecret(job, () => writeRecording(file, recordingFrom(collector.resultOf(job) ?? result), result.dir));
  if (isAlreadyIn(file, recording, result.summary, result.dir)) {
    if (jobs.some((each) => collector.summaryOf(each)?.miss)) throw new UsageError(`${name} ${NEVER_REPLAYS}`);
    return `Kept ${name}, which has the same replies.`;
  }
  writeRecording(file, recording, result.dir);
  const hosts = hostsIn(recording);
  const remark = status === "failed" ? ". It failed, and replays as a failure until a pass is recorded." : "";
  return `Recorded ${name}${hosts.length > 0 ? `, with its requests to ${hosts.join(", ")}` : ""}${remark}`;
}

/**
 * Records one live trial of each scenario, given as its jobs. An error is never recorded. Call it after the chapter's
 * process has ended, because its late errors and all its secrets are known only then.
 */
export function saveRecordings(chapter: ChapterInfo, scenarios: PlannedJob[][], collector: ResultCollector): void {
  const choose = chapter.threshold && !collector.settings.narrowed ? inProportion() : undefined;
  for (const planned of scenarios) {
    const jobs = planned.map(({ job }) => job);
    try {
      const notice = save(chapter, jobs, collector, choose);
      if (notice) collector.reporter.notice?.(notice);
    } catch (error) {
      if (!(error instanceof UsageError)) throw error;
      collector.reporter.problem?.({ chapter: chapter.id, message: error.message, exitCode: 2 });
    }
  }
}
