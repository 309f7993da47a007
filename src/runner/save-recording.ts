import { existsSync } from "node:fs";
import { relative } from "node:path";
import { UsageError } from "../base/errors.ts";
import { hostsIn } from "../modes/replay/recorded-tools.ts";
import type { Recording } from "../modes/replay/recording.ts";
import { isSameRecording, recordingOf } from "../results/recording-of.ts";
import { DamagedRecording, holdsPass, readRecording, recordingFile, writeRecording } from "../results/recordings.ts";
import { changingIn, gateOf, type Summary } from "../results/result.ts";
import type { ChapterInfo } from "../results/run-format.ts";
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

/** Says what it did. */
function save(chapter: ChapterInfo, trials: Job[], recorder: Recorder): string | undefined {
  const { project } = recorder.settings;
  const summaries = trials.flatMap((job) => recorder.summaryOf(job) ?? []);
  if (summaries.length < trials.length || summaries.some(({ message }) => message === INTERRUPTED)) return undefined;
  const { status } = gateOf(summaries);
  const job = trials.find((each) => recorder.summaryOf(each)?.status === status);
  const result = job && (status === "passed" || status === "failed") && recorder.resultOf(job);
  if (!result) return undefined;
  const file = recordingFile(project, chapter.id, job.scenario);
  const name = relative(project, file);
  if (status === "failed" && holdsPass(file)) return `Kept ${name}, since a failure does not replace a pass.`;
  const recording = recordingOf(result, chapter.file);
  if (isAlreadyIn(file, recording, result.summary, result.dir)) return `Kept ${name}, which has the same replies.`;
  writeRecording(file, recording, result.dir);
  const hosts = hostsIn(recording);
  const remark = status === "failed" ? ". It failed, and replays as a failure until a pass is recorded." : "";
  return `Recorded ${name}${hosts.length > 0 ? `, with its requests to ${hosts.join(", ")}` : ""}${remark}`;
}

/** Records a trial that has the verdict of them all. A failure never replaces a pass, and an error is never recorded. */
export function saveRecording(chapter: ChapterInfo, trials: Job[], recorder: Recorder): void {
  try {
    const notice = save(chapter, trials, recorder);
    if (notice) recorder.reporter.notice?.(notice);
  } catch (error) {
    if (!(error instanceof UsageError)) throw error;
    recorder.reporter.problem?.({ chapter: chapter.id, message: error.message, exitCode: 2 });
  }
}
