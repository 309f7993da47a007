import { existsSync } from "node:fs";
import { relative } from "node:path";
import { UsageError } from "../base/errors.ts";
import { hostsIn } from "../modes/replay/recorded-tools.ts";
import type { Recording } from "../modes/replay/recording.ts";
import { isSameRecording, recordingOf } from "../results/recording-of.ts";
import { DamagedRecording, holdsPass, readRecording, recordingFile, writeRecording } from "../results/recordings.ts";
import type { Gate } from "../results/result.ts";
import { changingIn, gateOf, type Summary } from "../results/result.ts";
import type { ChapterInfo } from "../results/run-format.ts";
import type { Status } from "../scenario/verdict.ts";
import { INTERRUPTED } from "../scenario/verdict.ts";
import type { Job } from "./job.ts";
import type { Recorder } from "./recorder.ts";

function isAlreadyIn(file: string, recording: Recording, summary: Summary, dir: string | undefined): boolean {
  try {
    return (
      existsSync(file) &&
      isSameRecording(
        readRecording(file, () => dir ?? ""),
        recording,
        changingIn(summary),
      )
    );
  } catch (error) {
    if (error instanceof DamagedRecording) return false;
    throw error;
  }
}

/** Of one scenario's trials, the status to record. */
type Choose = (gate: Gate) => Status;

/** Takes passes and failures in the proportion that the trials had, so that replay gives the chapter's figure. */
function inProportion(): Choose {
  let owed = 0;
  return ({ status, passed, ran }) => {
    if (status === "errored" || ran === 0) return status;
    owed += passed / ran;
    if (passed === 0 || (passed < ran && owed < 0.5)) return "failed";
    owed--;
    return "passed";
  };
}

const NEVER_REPLAYS =
  "was recorded again with no change, so it will not replay now either. Something in a request is new in every run: see the miss with --mode replay, and give the scenario a mask for it.";

/** Says what it did. Without `choose`, the trial has the verdict of them all, and a failure never replaces a pass. */
function save(chapter: ChapterInfo, jobs: Job[], recorder: Recorder, choose?: Choose): string | undefined {
  const { project } = recorder.settings;
  const trials = jobs.filter(({ mode }) => mode === "live");
  const summaries = trials.flatMap((job) => recorder.summaryOf(job) ?? []);
  const isWhole = summaries.length === trials.length && !summaries.some(({ message }) => message === INTERRUPTED);
  if (trials.length === 0 || !isWhole) return undefined;
  const gate = gateOf(summaries);
  const status = choose?.(gate) ?? gate.status;
  const job = trials.find((each) => recorder.summaryOf(each)?.status === status);
  const result = job && (status === "passed" || status === "failed") && recorder.resultOf(job);
  if (!result) return undefined;
  const file = recordingFile(project, chapter.id, job.scenario);
  const name = relative(project, file);
  if (status === "failed" && !choose && holdsPass(file))
    return `Kept ${name}, since a failure does not replace a pass.`;
  const recording = recordingOf(result, chapter.file);
  if (isAlreadyIn(file, recording, result.summary, result.dir)) {
    if (jobs.some((each) => recorder.summaryOf(each)?.outdated)) throw new UsageError(`${name} ${NEVER_REPLAYS}`);
    return `Kept ${name}, which has the same replies.`;
  }
  writeRecording(file, recording, result.dir);
  const hosts = hostsIn(recording);
  const remark = status === "failed" ? ". It failed, and replays as a failure until a pass is recorded." : "";
  return `Recorded ${name}${hosts.length > 0 ? `, with its requests to ${hosts.join(", ")}` : ""}${remark}`;
}

/**
 * Records one live trial of each scenario, given as its jobs. An error is never recorded. It waits for the chapter's
 * process to end, since only then are its late errors, and all its secrets, known.
 */
export function saveRecordings(chapter: ChapterInfo, scenarios: Job[][], recorder: Recorder): void {
  const choose = chapter.threshold && !recorder.settings.narrowed ? inProportion() : undefined;
  for (const jobs of scenarios) {
    try {
      const notice = save(chapter, jobs, recorder, choose);
      if (notice) recorder.reporter.notice?.(notice);
    } catch (error) {
      if (!(error instanceof UsageError)) throw error;
      recorder.reporter.problem?.({ chapter: chapter.id, message: error.message, exitCode: 2 });
    }
  }
}
