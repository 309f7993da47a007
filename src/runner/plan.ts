import { findRecording } from "../store/recordings.ts";
import type { Mode } from "../trace/result.ts";
import type { LoadedChapter } from "./load-chapters.ts";
import type { Job, JobEnd, ScenarioPlan } from "./messages.ts";
import { type RunSettings, timeoutMsOf } from "./settings.ts";

/** A chapter, and those of its scenarios that are to run. */
export interface Selected {
  chapter: LoadedChapter;
  scenarios: ScenarioPlan[];
}

export interface PlannedJob {
  job: Job;
  scenario: ScenarioPlan;
  /** Why it is not run. */
  skip?: string;
}

function skipReason({ skip, modes, replies }: ScenarioPlan, mode: Mode): string | undefined {
  if (skip) return skip === true ? "The scenario has skip set." : skip;
  if (modes && !modes.includes(mode)) return `It runs only under ${modes.join(" and ") || "no mode"}.`;
  return mode === "mock" && replies === undefined ? "It has no mock script." : undefined;
}

/** Every result that a run makes for a chapter, but for its faults. */
export function planJobs({ chapter, scenarios }: Selected, settings: RunSettings, nextId: () => number): PlannedJob[] {
  const { modes, targets, repeat, faults, replayAll, recordedIn } = settings;
  return scenarios.flatMap((scenario) =>
    modes.flatMap((mode): PlannedJob[] => {
      if (mode === "replay" && !replayAll && !findRecording(recordedIn, chapter.info.id, scenario.name)) return [];
      const live = mode === "live";
      const skip = skipReason(scenario, mode);
      const timeoutMs = scenario.timeoutMs ?? timeoutMsOf(settings, live);
      const survey = (faults && mode === "mock") || undefined;
      return (live && targets.length > 0 ? targets : [undefined]).flatMap((target) =>
        Array.from({ length: live && !skip ? repeat : 1 }, (_, n) => ({
          job: { id: nextId(), scenario: scenario.name, mode, trial: n + 1, timeoutMs, target, survey },
          scenario,
          skip,
        })),
      );
    }),
  );
}

/** One rerun of a passing mock result for each fault that applies to each of its model calls. */
export function planFaults(
  { job, scenario }: PlannedJob,
  { faults, baseline }: NonNullable<JobEnd["survey"]>,
  nextId: () => number,
): PlannedJob[] {
  return faults.map((fault) => {
    const reason = scenario.waive?.[fault.name] ?? scenario.waive?.["*"];
    return {
      job: { ...job, id: nextId(), trial: fault.call, survey: undefined, fault: { ...fault, baseline } },
      scenario,
      skip: reason && `Waived: ${reason}`,
    };
  });
}
