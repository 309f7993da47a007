import { join } from "node:path";
import { type ChapterInfo, runsFolder, type ScenarioInfo } from "./run-format.ts";
import { readRun, runIds, type StoredResult, type StoredRun } from "./run-reader.ts";
import { countRan, type Standing, supersede } from "./supersede.ts";

export interface LatestScenario extends ScenarioInfo {
  /** The latest trials of each mode and model, and the trials of the latest fault sweep. */
  results: StoredResult[];
  /** Live results that stay on the page because those after them never reached a model. */
  earlier: StoredResult[];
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

const listed = (groups: Map<string, StoredResult[]> | undefined): StoredResult[] =>
  [...(groups?.values() ?? [])].flat();

export function readStore(out: string): Store {
  const problems: string[] = [];
  const runs = runIds(runsFolder(out)).flatMap((id) => {
    const found: string[] = [];
    const run = readRun(join(runsFolder(out), id), found);
    problems.push(...found);
    return run ?? [];
  });
  const loads = new Map<string, { info: ChapterInfo; run: StoredRun; standings: Map<string, Standing> }>();
  for (const run of runs) {
    for (const { info, results } of run.chapters) {
      const { standings = new Map(), info: before } = loads.get(info.id) ?? {};
      // While a test file stays the same, the scenarios that a filter left out are still in it.
      if (info.test && before?.source === info.source)
        info.scenarios = [
          ...new Map([...before.scenarios, ...info.scenarios].map((each) => [each.name, each])).values(),
        ];
      supersede(standings, results, run.end?.interrupted === false);
      loads.set(info.id, { info, run, standings });
    }
  }
  const current = new Set<StoredResult>();
  const chapters: LatestChapter[] = [];
  for (const { info, run, standings } of loads.values()) {
    const all = [...standings.values()].flatMap(({ slots, earlier }) => [...listed(slots), ...listed(earlier)]);
    const live = all.filter((result) => result.summary.mode === "live");
    for (const result of live) current.add(result);
    const since = runs.slice(runs.indexOf(run) + 1).filter((each) => each.info.project === run.info.project);
    const removed = since.some(
      ({ gone, info: { discovered } }) => gone.includes(info.id) || discovered?.includes(info.id) === false,
    );
    if (removed && countRan(live) === 0) continue;
    const scenarios = info.scenarios.map(({ name, claim }) => {
      const { slots, earlier } = standings.get(name) ?? {};
      return { name, claim, results: listed(slots), earlier: listed(earlier) };
    });
    for (const { results } of scenarios) for (const result of results) current.add(result);
    chapters.push({ info, run, scenarios, removed });
  }
  chapters.sort((a, b) => (a.info.id < b.info.id ? -1 : 1));
  return { out, runs, chapters, current, problems };
}
