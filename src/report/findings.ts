import type { Store } from "../store/latest.ts";
import { loadResult, type StoredResult } from "../store/run-reader.ts";
import { UsageError } from "../store/usage-error.ts";
import { columnsOf, type Entry, entriesOf, isBad, rateText } from "./columns.ts";
import { differencesAmong, sideOf } from "./compare/difference.ts";
import { faultGridOf, GRID_LEGEND, gridCounts, gridLines } from "./fault-grid.ts";
import { type Outline, outlineOf } from "./outline.ts";
import { groupByPath } from "./trial-groups.ts";
import { capped, oneLine, plural } from "./wording.ts";

/** What there is to say about one scenario. */
interface Finding {
  lines: string[];
  bad: boolean;
}

const MOST_SCENARIOS = 20;
const MOST_PATHS = 5;

const indent = (line: string): string => `  ${line}`;
const load = (result: StoredResult): Outline => outlineOf(loadResult(result));

function differenceLines(entries: Entry[], runId: string): string[] {
  const ran = entries.filter((entry) => entry.gate.status !== "skipped");
  if (ran.length < 2) return [];
  const compared = ran.filter((entry, index) => index === 0 || entry.shown.runId === runId);
  const sides = compared.map(({ column, shown }) => sideOf(column.subject, load(shown)));
  return differencesAmong(sides).map((difference) => difference.sentence);
}

function trialLines({ column, gate, trials }: Entry): string[] {
  const rate = rateText(gate);
  if (!rate) return [];
  const groups = groupByPath(trials.map(load)).map(({ share, path }) => `${share}: ${path}`);
  return [`${column.label}: ${rate}`, ...capped(groups, MOST_PATHS, "path").map(indent)];
}

function linesFor(entries: Entry[], results: StoredResult[], runId: string): string[] {
  const grid = faultGridOf(results);
  try {
    return [
      ...differenceLines(entries, runId),
      ...entries.filter((entry) => entry.shown.runId === runId).flatMap(trialLines),
      ...(grid ? [`faults: ${gridCounts(grid)}`, ...gridLines(grid).map(indent)] : []),
    ];
  } catch (error) {
    if (error instanceof UsageError) return [error.message];
    throw error;
  }
}

/** What a run's verdicts leave unsaid: where paths differ, how trials went, and the fault grids. Failures come first. */
export function findings(store: Store, runId: string): string[] {
  const found: Finding[] = [];
  let swept = false;
  const notable = ({ runId: id, summary }: StoredResult): boolean =>
    id === runId && (summary.mode !== "mock" || summary.fault !== undefined || summary.trial > 1);
  for (const chapter of store.chapters) {
    const scenarios = chapter.scenarios.filter(({ results }) => results.some(notable));
    const columns = scenarios.length > 0 ? columnsOf(chapter) : [];
    for (const { name, results } of scenarios) {
      const own = results.filter((result) => result.runId === runId);
      const lines = linesFor(entriesOf(results, columns), own, runId).map(indent);
      const bad = own.some(({ summary }) => isBad(summary.status));
      swept ||= own.some(({ summary }) => summary.fault);
      if (lines.length > 0) found.push({ lines: [`${chapter.info.id} › ${oneLine(name)}`, ...lines], bad });
    }
  }
  const shown = found.sort((a, b) => Number(b.bad) - Number(a.bad)).slice(0, MOST_SCENARIOS);
  const more = found.length - shown.length;
  return [
    ...shown.flatMap((finding) => finding.lines),
    ...(more > 0 ? [`... and ${plural(more, "more scenario")}, on the pages.`] : []),
    ...(swept ? [GRID_LEGEND] : []),
  ];
}
