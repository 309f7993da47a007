import { join } from "node:path";
import type { Summary } from "../trace/result.ts";
import { type ChapterInfo, runsFolder, type ScenarioInfo } from "./run-format.ts";
import { readRun, runIds, type StoredResult, type StoredRun } from "./run-reader.ts";

export interface LatestScenario extends ScenarioInfo {
  /** The latest trials of each mode and model, and the trials of the latest fault sweep. */
  results: StoredResult[];
}

export interface LatestChapter {
  /** From the latest successful load. A result with another `source` ran before the chapter changed. */
  info: ChapterInfo;
  /** The run of that load. */
  run: StoredRun;
  scenarios: LatestScenario[];
  /** The chapter's file has gone from the project; it stays for its live results. */
  removed: boolean;
}

/** All that a report folder holds, without the traces. */
export interface Store {
  out: string;
  /** Oldest first. */
  runs: StoredRun[];
  chapters: LatestChapter[];
  /** Results that nothing has superseded: those on a page, and live ones whose scenario has left it. */
  current: Set<StoredResult>;
  /** Names each file that is damaged or of a newer format. */
  problems: string[];
}

/** Results that replace each other as a whole, so that an older run's extra trials do not linger. */
const slotOf = ({ mode, model, fault }: Summary): string =>
  fault ? "faults" : mode === "live" ? `live ${model}` : mode;

const ran = (results: StoredResult[]): boolean => results.some((result) => result.summary.status !== "skipped");

type Slots = Map<string, Map<string, StoredResult[]>>;

function slotsOf(results: StoredResult[]): Slots {
  const scenarios: Slots = new Map();
  for (const result of results) {
    const slots = scenarios.get(result.summary.scenario) ?? new Map<string, StoredResult[]>();
    scenarios.set(result.summary.scenario, slots);
    if (!slots.get(slotOf(result.summary))?.push(result)) slots.set(slotOf(result.summary), [result]);
  }
  return scenarios;
}

function supersede(older: Slots, newer: Slots): Slots {
  for (const [scenario, slots] of newer) {
    const kept = older.get(scenario);
    if (!kept) older.set(scenario, slots);
    else for (const [slot, results] of slots) if (ran(results) || !ran(kept.get(slot) ?? [])) kept.set(slot, results);
  }
  return older;
}

export function readStore(out: string): Store {
  const problems: string[] = [];
  const runs = runIds(runsFolder(out)).flatMap((id) => {
    const found: string[] = [];
    const run = readRun(join(runsFolder(out), id), found);
    problems.push(...found);
    return run ?? [];
  });
  const loads = new Map<string, { info: ChapterInfo; run: StoredRun; slots: Slots }>();
  for (const run of runs) {
    for (const { info, results } of run.chapters) {
      loads.set(info.id, { info, run, slots: supersede(loads.get(info.id)?.slots ?? new Map(), slotsOf(results)) });
    }
  }
  const current = new Set<StoredResult>();
  const chapters: LatestChapter[] = [];
  for (const { info, run, slots } of loads.values()) {
    const resultsOf = (name: string): StoredResult[] => [...(slots.get(name)?.values() ?? [])].flat();
    const live = [...slots.keys()].flatMap(resultsOf).filter((result) => result.summary.mode === "live");
    for (const result of live) current.add(result);
    const removed = !runs.findLast((each) => each.info.project === run.info.project)?.info.discovered.includes(info.id);
    if (removed && !ran(live)) continue;
    const scenarios = info.scenarios.map((scenario) => ({ ...scenario, results: resultsOf(scenario.name) }));
    for (const { results } of scenarios) for (const result of results) current.add(result);
    chapters.push({ info, run, scenarios, removed });
  }
  chapters.sort((a, b) => (a.info.id < b.info.id ? -1 : 1));
  return { out, runs, chapters, current, problems };
}
