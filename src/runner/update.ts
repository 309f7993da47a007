// What `--update` adds to a run. It replays each recording first. A scenario that no longer replays runs live, and its
// live result keeps the recorded run beside it.

import { recordedTrace } from "../modes/replay/recorded-trace.ts";
import { findRecording, readRecording } from "../results/recordings.ts";
import type { Result, Summary } from "../results/result.ts";
import { verdictOf } from "../scenario/verdict.ts";
import { emptyTrace } from "../trace/events.ts";
import { exchangesOf, totalsOf } from "../trace/totals.ts";
import type { EndedJob, Job } from "./job.ts";
import type { PlannedJob } from "./plan.ts";
import type { RunSettings } from "./settings.ts";

const OUTDATED = "The recording no longer replays, so the scenario runs live.";

/** Whether a job is sure to run. An update's live job is not, since it runs only if the replay misses. */
export const isSureToRun = ({ job }: PlannedJob): boolean => job.record !== "update";

/** A replay that missed is skipped if an update is going to record its scenario again. Any other miss is an error. */
export function skipIfOutdated(ended: EndedJob, { job, scenario }: PlannedJob, { update }: RunSettings): EndedJob {
  const { miss, ...end } = ended.end;
  const willRunLive = update && job.mode === "replay" && (scenario.modes?.includes("live") ?? true);
  if (!miss || !willRunLive) return miss ? { ...ended, end } : ended;
  return { job, trace: emptyTrace(), end: { ...end, verdict: verdictOf({ skip: OUTDATED }), durationMs: 0, miss } };
}

/** After a scenario's replay, drops its live job if the recording still replays, and else marks it as replacing that. */
export function afterReplay(own: PlannedJob[], summaryOf: (job: Job) => Summary | undefined): PlannedJob[] {
  const replay = own.find(({ job, preset }) => job.mode === "replay" && !preset);
  const { miss, recording } = (replay && summaryOf(replay.job)) ?? {};
  if (replay && !miss) return own.filter(isSureToRun);
  // A recording that is missing or damaged has no run to show.
  for (const { job } of own) if (job.mode === "live" && recording) job.replacesRecording = true;
  return own;
}

/** The run in a job's recording, with the verdict that it had then. */
export function oldRunOf({ chapter, scenario }: Job, { recordedIn }: RunSettings, now: Summary): Result | undefined {
  const file = findRecording(recordedIn, chapter, scenario);
  if (!file) return undefined;
  const recording = readRecording(file);
  const { model, otherModels, failed, recordedAt, durationMs, server } = recording;
  const trace = recordedTrace(recording);
  const summary: Summary = {
    ...{ chapter, scenario, mode: "replay", trial: 1, model, otherModels, checks: [], changing: now.changing },
    status: failed ? "failed" : "passed",
    answer: exchangesOf(trace.spans).at(-1)?.reply?.text || undefined,
    totals: totalsOf(trace.spans),
    startedAt: recordedAt,
    durationMs: trace.spans[0]?.durationMs ?? 0,
    recording: { recordedAt, durationMs, server },
  };
  return summary.totals.calls > 0 ? { summary, trace } : undefined;
}
