import { plural } from "../../base/text.ts";
import { totalsByModel } from "../../results/model-totals.ts";
import type { Summary } from "../../results/result.ts";
import type { Status } from "../../scenario/verdict.ts";
import { sumTotals } from "../../trace/totals.ts";
import { dotted, duration, MARKS, statusCounts, totalsFields } from "../../view/wording.ts";
import type { Column } from "../columns.ts";
import type { CellKind } from "../text/fault-grid.ts";
import { CELL_MARKS, cellCounts } from "../text/fault-grid.ts";
import { costFields, modelLabel, rateFields } from "../text/figures.ts";
import type { ListedScenario } from "./contents.ts";

/** How one column did over some scenarios. */
export interface Tally {
  label: string;
  /** `status` is a CSS class. */
  counts: { status: Status | CellKind; text: string }[];
  totals: string;
}

const gateCounts = (statuses: Status[]): Tally["counts"] =>
  statusCounts(statuses).map(({ status, count }) => ({ status, text: `${MARKS[status]} ${count} ${status}` }));

function sweepTally(scenarios: ListedScenario[]): Tally[] {
  const cells = scenarios.flatMap(({ verdicts }) => verdicts.find(({ label }) => label === "faults")?.trials ?? []);
  const counts = cellCounts(cells).map(({ kind, count }) => ({
    status: kind,
    text: `${CELL_MARKS[kind]} ${count} ${kind}`,
  }));
  return cells.length > 0 ? [{ label: "faults", counts, totals: plural(cells.length, "cell") }] : [];
}

/** A tally for each column that has results among the scenarios, and one for their faults. */
export function columnTallies(scenarios: ListedScenario[], columns: Column[]): Tally[] {
  const all = scenarios.flatMap((scenario) => scenario.verdicts);
  const tallies = columns.flatMap(({ label }) => {
    const verdicts = all.filter((verdict) => verdict.label === label);
    // An outdated recording's calls are not of this run.
    const own = verdicts.flatMap((verdict) => verdict.trials).filter(({ outdated }) => !outdated);
    const trials = own.filter(({ status }) => status !== "skipped");
    const unjudged = own.reduce((sum, { status, totals }) => sum + (status === "skipped" ? totals.calls : 0), 0);
    const time = duration(trials.reduce((sum, trial) => sum + trial.durationMs, 0));
    const totals = dotted([
      ...totalsFields(sumTotals(trials.map((trial) => trial.totals))),
      time,
      unjudged > 0 && `and ${plural(unjudged, "call")} with no verdict`,
    ]);
    return verdicts.length > 0 ? { label, counts: gateCounts(verdicts.map(({ status }) => status)), totals } : [];
  });
  return [...tallies, ...sweepTally(scenarios)];
}

export const summariesIn = (scenarios: ListedScenario[]): Summary[] =>
  scenarios.flatMap(({ entries }) => entries.flatMap(({ gate }) => gate.trials));

/** A tally for each model, whichever columns and chapters its results are in. */
export function modelTallies(scenarios: ListedScenario[]): Tally[] {
  const tallies = totalsByModel(summariesIn(scenarios)).map((totals) => ({
    label: modelLabel(totals),
    counts: gateCounts(totals.results.map(({ status }) => status)),
    totals: dotted([...rateFields(totals), ...costFields(totals)]),
  }));
  return [...tallies, ...sweepTally(scenarios)];
}
