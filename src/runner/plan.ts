import { usesRecording } from "../modes/mock/script.ts";
import { findRecording, projectsRecording } from "../results/recordings.ts";
import type { ResultKey } from "../results/result.ts";
import type { ChapterInfo } from "../results/run-format.ts";
import type { Chapter, Scenario } from "../scenario/define.ts";
import type { Grounds } from "../scenario/verdict.ts";
import type { Mode } from "../trace/span.ts";
import type { Job, JobEnd } from "./job.ts";
import type { Manifest, ScenarioPlan } from "./messages.ts";
import { type RunSettings, timeoutMsOf } from "./settings.ts";

export interface PlannedJob {
  job: Job;
  scenario: ScenarioPlan;
  /** What settles it without its being run. */
  unrun?: Grounds;
}

const NO_MODE =
  'It ran in no mode: it has no mock script or recording that this run could use, and live did not run. Give it a mock, record it, or say that it runs only live with modes: ["live"].';

export function scenarioPlan(scenario: Scenario, chapterWaive?: Chapter["waive"]): ScenarioPlan {
  const { name, claim, modes, skip, timeoutMs, passRate, waive, mock } = scenario;
  return {
    ...{ name, claim, modes, skip, timeoutMs, passRate },
    waive: (waive ?? chapterWaive) && { ...chapterWaive, ...waive },
    replies: mock?.length,
    isRecorded: usesRecording(mock) || undefined,
  };
}

export function manifestOf({ title, about, serial = false, threshold, scenarios, waive }: Chapter): Manifest {
  return {
    ...{ title, about, serial },
    threshold: typeof threshold === "number" ? { passed: threshold } : threshold,
    scenarios: scenarios.map((scenario) => scenarioPlan(scenario, waive)),
  };
}

export const keyOfJob = ({ chapter, scenario, mode, target, fault, trial }: Job): ResultKey => ({
  ...{ chapter, scenario, mode, trial },
  target: target?.label || undefined,
  fault: fault && { name: fault.name, call: fault.call },
});

function skipReason({ skip, modes, replies }: ScenarioPlan, mode: Mode): string | undefined {
  if (skip) return skip === true ? "The scenario has skip set." : skip;
  if (modes && !modes.includes(mode)) return `It runs only under ${modes.join(" and ") || "no mode"}.`;
  return mode === "mock" && replies === undefined ? "It has no mock script." : undefined;
}

/** Whether the run must judge the scenario in some mode: neither the scenario itself nor `--mode` has left it out. */
export const isOwed = ({ skip, modes }: ScenarioPlan, settings: RunSettings): boolean =>
  !skip && !settings.modesNamed && settings.modes.some((mode) => modes?.includes(mode) ?? true);

/** Every result that a run makes for a scenario, but for its faults. */
export function planScenario(
  chapter: string,
  scenario: ScenarioPlan,
  settings: RunSettings,
  nextId: () => number,
  mustReplay = false,
): PlannedJob[] {
  const { modes, targets, repeat, faults, modesNamed, recordedIn, inspect, update } = settings;
  const planned = modes.flatMap((mode): PlannedJob[] => {
    if (
      mode === "replay" &&
      (update || !(modesNamed || mustReplay)) &&
      !findRecording(recordedIn, chapter, scenario.name)
    )
      return [];
    const live = mode === "live";
    const record = live && settings.record ? (update ? "update" : "anew") : undefined;
    const skip = skipReason(scenario, mode);
    const timeoutMs = inspect ? undefined : (scenario.timeoutMs ?? timeoutMsOf(settings, live));
    const survey = (faults && mode === "mock") || undefined;
    return (live && targets.length > 0 ? targets : [undefined]).flatMap((target) =>
      Array.from({ length: live && !skip ? repeat : 1 }, (_, n) => ({
        job: { id: nextId(), chapter, scenario: scenario.name, mode, trial: n + 1, timeoutMs, target, record, survey },
        scenario,
        unrun: skip ? { skip } : undefined,
      })),
    );
  });
  if (planned[0] && planned.every(({ unrun }) => unrun) && isOwed(scenario, settings))
    planned[0].unrun = { error: { name: "HarnessError", message: NO_MODE } };
  return planned;
}

/** A threshold is of all the cases, so once its chapter has recordings, one that is missing is an error. */
export function planChapter(
  { id, threshold, scenarios: all }: ChapterInfo,
  scenarios: ScenarioPlan[],
  settings: RunSettings,
  nextId: () => number,
): PlannedJob[] {
  const isGated = threshold !== undefined && !settings.narrowed;
  const own = { ...settings, recordedIn: projectsRecording(settings.recordedIn, id) };
  const mustReplay = isGated && all.some(({ name }) => findRecording(own.recordedIn, id, name));
  return scenarios.flatMap((scenario) => planScenario(id, scenario, own, nextId, mustReplay));
}

/** One rerun of a passing mock result for each fault that applies to each of its model calls and requests. */
export function planFaults(
  { job, scenario }: PlannedJob,
  { faults, baseline }: NonNullable<JobEnd["survey"]>,
  { allFaults }: RunSettings,
  nextId: () => number,
): PlannedJob[] {
  return faults.flatMap(({ isForeign, ...fault }) => {
    if (isForeign && !allFaults) return [];
    const reason = scenario.waive?.[fault.name] ?? scenario.waive?.["*"];
    return {
      job: { ...job, id: nextId(), survey: undefined, fault: { ...fault, baseline } },
      scenario,
      unrun: reason ? { skip: `Waived: ${reason}` } : undefined,
    };
  });
}
