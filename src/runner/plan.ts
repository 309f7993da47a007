import { findRecording } from "../results/recordings.ts";
import type { Mode } from "../trace/span.ts";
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
  /** Why it errors without being run. */
  error?: string;
}

function skipReason({ skip, modes, replies }: ScenarioPlan, mode: Mode): string | undefined {
  if (skip) return skip === true ? "The scenario has skip set." : skip;
  if (modes && !modes.includes(mode)) return `It runs only under ${modes.join(" and ") || "no mode"}.`;
  return mode === "mock" && replies === undefined ? "It has no mock script." : undefined;
}

/** Whether the run must judge the scenario in some mode: neither the scenario itself nor `--mode` has left it out. */
export const isOwed = ({ skip, modes }: ScenarioPlan, settings: RunSettings): boolean =>
  !skip && !settings.modesNamed && settings.modes.some((mode) => modes?.includes(mode) ?? true);

const NO_MODE =
  'It ran in no mode: it has no mock script or recording that this run could use, and live did not run. Give it a mock, record it with --record, or say that it runs only live with modes: ["live"].';

/** Every result that a run makes for a chapter, but for its faults. */
export function planJobs({ chapter, scenarios }: Selected, settings: RunSettings, nextId: () => number): PlannedJob[] {
  return scenarios.flatMap((scenario) => {
    const [first, ...rest] = planScenario(chapter, scenario, settings, nextId);
    if (!first) return [];
    const unrun = [first, ...rest].every(({ skip }) => skip) && isOwed(scenario, settings);
    return [unrun ? { ...first, skip: undefined, error: NO_MODE } : first, ...rest];
  });
}

function planScenario(
  chapter: LoadedChapter,
  scenario: ScenarioPlan,
  settings: RunSettings,
  nextId: () => number,
): PlannedJob[] {
  const { modes, targets, repeat, faults, modesNamed, recordedIn } = settings;
  return modes.flatMap((mode): PlannedJob[] => {
    if (mode === "replay" && !modesNamed && !findRecording(recordedIn, chapter.info.id, scenario.name)) return [];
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
  });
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
