import { plural } from "../../base/text.ts";
import { totalsByModel } from "../../results/model-totals.ts";
import { gatesOf, type Summary } from "../../results/result.ts";
import type { Status } from "../../scenario/verdict.ts";
import { sumTotals } from "../../trace/totals.ts";
import { dotted, duration, MARKS, statusCounts, totalsFields, usageFields } from "../../view/wording.ts";
import type { Column } from "../columns.ts";
import { cellCounts } from "../text/fault-grid.ts";
import { costFields, modelLabel, rateFields } from "../text/figures.ts";
import type { ListedScenario } from "./contents.ts";

/** How one column did over some scenarios. */
interface Tally {
  /** Set if the tally is of one column of a chapter. */
  column?: Column;
  label: string;
  /** `status` is a CSS class. */
  counts: { status: string; text: string }[];
  /** What the counts are of, such as "of 12 trials in 4 cases". */
  unit: string;
  /** How many of its cases ran before a file that they loaded changed. */
  stale?: string;
  totals?: string;
}

const gateCounts = (statuses: Status[]): Tally["counts"] =>
  statusCounts(statuses).map(({ status, count }) => ({ status, text: `${MARKS[status]} ${count} ${status}` }));

const staleText = (count: number): string | undefined =>
  count > 0 ? `${plural(count, "case")} ran before a change` : undefined;

function sweepTally(scenarios: ListedScenario[]): Tally[] {
  const sweeps = scenarios.flatMap(({ verdicts }) => verdicts.filter(({ isSweep }) => isSweep));
  const cells = sweeps.flatMap(({ trials }) => trials);
  if (cells.length === 0) return [];
  const stale = staleText(sweeps.filter((each) => each.stale).length);
  return [{ label: "faults", counts: cellCounts(cells), unit: `of ${plural(cells.length, "cell")}`, stale }];
}

/** The calls, tokens and time of some trials. */
function usageText(trials: Summary[]): string {
  const judged = trials.filter(({ status }) => status !== "skipped");
  const unjudged = trials.reduce((sum, { status, totals }) => sum + (status === "skipped" ? totals.calls : 0), 0);
  return dotted([
    ...totalsFields(sumTotals(judged.map((trial) => trial.totals))),
    duration(judged.reduce((sum, trial) => sum + trial.durationMs, 0)),
    unjudged > 0 && `and ${plural(unjudged, "call")} with no verdict`,
  ]);
}

/** What an update paid for. That leaves out the replies that it reused, and the live results of earlier runs. */
function paidText(trials: Summary[]): string {
  const paid = sumTotals(
    trials.map(({ totals, paid: own }) => own ?? (totals.reused ? { calls: totals.calls - totals.reused } : totals)),
  );
  return dotted([`this update paid for ${plural(paid.calls, "call")}`, ...usageFields(paid)]);
}

/** A tally for each column that has results among the scenarios, and one for their faults. `update` is a run's id. */
export function columnTallies(scenarios: ListedScenario[], columns: Column[], update?: string): Tally[] {
  const all = scenarios.flatMap((scenario) => scenario.entries);
  const tallies = columns.flatMap((column) => {
    const entries = all.filter((entry) => entry.column === column);
    const trials = entries.flatMap((entry) => entry.trials);
    const isUpdated = update !== undefined && column.mode === "live";
    const summaries = trials.filter(({ runId }) => !isUpdated || runId === update).map(({ summary }) => summary);
    const repeats = trials.length > entries.length ? ` with ${trials.length} trials` : "";
    const tally = {
      column,
      label: column.label,
      counts: gateCounts(entries.map(({ gate }) => gate.status)),
      unit: `of ${plural(entries.length, "case")}${repeats}`,
      stale: staleText(entries.filter(({ shown }) => shown.stale).length),
      totals: isUpdated ? paidText(summaries) : usageText(summaries),
    };
    return entries.length > 0 ? tally : [];
  });
  return [...tallies, ...sweepTally(scenarios)];
}

export const summariesIn = (scenarios: ListedScenario[]): Summary[] =>
  scenarios.flatMap(({ entries }) => entries.flatMap(({ gate }) => gate.trials));

/** A tally for each model, whichever columns and chapters its results are in. */
export function modelTallies(scenarios: ListedScenario[]): Tally[] {
  const stale = new Set(
    scenarios.flatMap(({ entries }) => entries.flatMap(({ shown }) => (shown.stale ? shown.summary : []))),
  );
  const tallies = totalsByModel(summariesIn(scenarios)).map((totals) => {
    const { results } = totals;
    const cases = gatesOf(results).length;
    return {
      label: modelLabel(totals),
      counts: gateCounts(results.map(({ status }) => status)),
      unit: `of ${results.length > cases ? `${results.length} trials in ` : ""}${plural(cases, "case")}`,
      stale: staleText(results.filter((result) => stale.has(result)).length),
      totals: dotted([...rateFields(totals), ...costFields(totals)]),
    };
  });
  return [...tallies, ...sweepTally(scenarios)];
}
