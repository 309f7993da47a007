import type { StoredResult } from "../../results/run-reader.ts";
import { isBad } from "../../scenario/verdict.ts";
import { countsText, cut, MARKS, oneLine } from "../../view/wording.ts";
import { faultText } from "../columns.ts";

/** One scenario's sweep. A cell is empty where the fault does not apply to the call. */
export interface FaultGrid {
  calls: number[];
  rows: { fault: string; cells: (StoredResult | undefined)[] }[];
  trials: StoredResult[];
}

export const GRID_LEGEND = `${MARKS.passed} passed  ${MARKS.failed} failed  ${MARKS.errored} errored  ${MARKS.skipped} waived  · does not apply`;

export function faultGridOf(results: StoredResult[]): FaultGrid | undefined {
  const trials = results.filter((result) => result.summary.fault);
  if (trials.length === 0) return undefined;
  const calls = [...new Set(trials.flatMap((trial) => trial.summary.fault?.call ?? []))].sort((a, b) => a - b);
  const faults = [...new Set(trials.flatMap((trial) => trial.summary.fault?.name ?? []))].sort();
  const cells = new Map(trials.map((trial) => [`${trial.summary.fault?.call} ${trial.summary.fault?.name}`, trial]));
  const rows = faults.map((fault) => ({ fault, cells: calls.map((call) => cells.get(`${call} ${fault}`)) }));
  return { calls, rows, trials: rows.flatMap((row) => row.cells.flatMap((cell) => cell ?? [])) };
}

export const gridCounts = ({ trials }: FaultGrid): string =>
  countsText(trials.map((trial) => trial.summary.status)).replace("skipped", "waived");

/** The reason for each waived fault. */
export function waivers({ rows }: FaultGrid): string[] {
  const faults = new Map<string, string[]>();
  for (const { fault, cells } of rows) {
    const reason = cells.find((cell) => cell?.summary.status === "skipped")?.summary.message;
    if (reason !== undefined) faults.set(reason, [...(faults.get(reason) ?? []), fault]);
  }
  return [...faults].map(([reason, names]) => `${names.join(", ")}: ${oneLine(reason)}`);
}

/** A sentence for each cell that went wrong. */
export const failureLines = ({ trials }: FaultGrid): string[] =>
  trials
    .map((trial) => trial.summary)
    .filter(({ status }) => isBad(status))
    .map(
      ({ status, fault, message }) => `${MARKS[status]} ${fault && faultText(fault)}: ${cut(message ?? status, 400)}`,
    );

export function gridLines(grid: FaultGrid): string[] {
  const { calls, rows } = grid;
  const corner = "model call";
  const nameWidth = Math.max(corner.length, ...rows.map((row) => row.fault.length));
  const cellWidth = String(calls.at(-1)).length + 2;
  const line = (name: string, cells: string[]): string =>
    name.padEnd(nameWidth) + cells.map((cell) => cell.padStart(cellWidth)).join("");
  const marksOf = (cells: (StoredResult | undefined)[]): string[] =>
    cells.map((cell) => (cell ? MARKS[cell.summary.status] : "·"));
  return [
    line(corner, calls.map(String)),
    ...rows.map(({ fault, cells }) => line(fault, marksOf(cells))),
    ...waivers(grid).map((text) => `${MARKS.skipped} ${text}`),
  ];
}
