import { groupBy } from "../../base/json.ts";
import type { Summary } from "../../results/result.ts";
import type { StoredResult } from "../../results/run-reader.ts";
import { FAULTS, faultUnitText } from "../../sweep/faults.ts";
import { MARKS, oneLine } from "../../view/wording.ts";

/** One scenario's sweep. Model calls and tools' requests are numbered apart, and so have a table each. */
export interface FaultGrid {
  tables: {
    /** What a column is. */
    unit: string;
    calls: number[];
    /** A cell is empty where the fault does not apply. */
    rows: { fault: string; cells: (StoredResult | undefined)[] }[];
  }[];
  trials: StoredResult[];
}

export const CELL_MARKS = {
  recovered: MARKS.passed,
  threw: "↑",
  failed: MARKS.failed,
  errored: MARKS.errored,
  waived: MARKS.skipped,
  "not reached": "?",
} as const;

export type CellKind = keyof typeof CELL_MARKS;

export function cellKind({ status, faultOutcome, interrupted }: Summary): CellKind {
  if (status === "skipped") return interrupted ? "not reached" : "waived";
  return status === "passed" ? (faultOutcome?.mark ?? "recovered") : status;
}

/** Whether the sweep kept its trace. */
export const hasTrace = (summary: Summary): boolean => ["threw", "failed", "errored"].includes(cellKind(summary));

/** A count for each kind of cell that occurs, such as "✓ 3 recovered". */
export function cellCounts(cells: Summary[]): { status: string; text: string }[] {
  const kinds = groupBy(cells, cellKind);
  return Object.entries(CELL_MARKS).flatMap(([kind, mark]) => {
    const count = kinds.get(kind)?.length;
    return count ? { status: kind, text: `${mark} ${count} ${kind}` } : [];
  });
}

/** The counts also serve as the grid's legend. */
export const gridCounts = ({ trials }: FaultGrid): string =>
  cellCounts(trials.map(({ summary }) => summary))
    .map(({ text }) => text)
    .join("  ");

export function faultGridOf(results: StoredResult[]): FaultGrid | undefined {
  const placed = results.flatMap((result) => (result.summary.fault ? { ...result.summary.fault, result } : []));
  if (placed.length === 0) return undefined;
  const order = Object.keys(FAULTS);
  placed.sort((a, b) => order.indexOf(a.name) - order.indexOf(b.name) || a.call - b.call);
  const tables = [...groupBy(placed, (fault) => faultUnitText(fault.name))].map(([unit, own]) => {
    const calls = [...new Set(own.map(({ call }) => call))].sort((a, b) => a - b);
    const rows = [...groupBy(own, ({ name }) => name)].map(([fault, cells]) => ({
      fault,
      cells: calls.map((call) => cells.find((cell) => cell.call === call)?.result),
    }));
    return { unit, calls, rows };
  });
  return { tables, trials: placed.map(({ result }) => result) };
}

/** The reason for each waived fault. */
export function waivers({ trials }: FaultGrid): string[] {
  const waived = trials.map(({ summary }) => summary).filter((summary) => cellKind(summary) === "waived");
  return [...groupBy(waived, ({ message = "" }) => message)].map(
    ([reason, cells]) => `${[...new Set(cells.map(({ fault }) => fault?.name))].join(", ")}: ${oneLine(reason)}`,
  );
}

const markOf = (cell: StoredResult | undefined): string => (cell ? CELL_MARKS[cellKind(cell.summary)] : "·");

export function gridLines(grid: FaultGrid): string[] {
  const nameWidth = Math.max(
    ...grid.tables.flatMap(({ unit, rows }) => [unit.length, ...rows.map(({ fault }) => fault.length)]),
  );
  const tables = grid.tables.flatMap(({ unit, calls, rows }) => {
    const cellWidth = String(calls.at(-1)).length + 2;
    const line = (name: string, cells: string[]): string =>
      name.padEnd(nameWidth) + cells.map((cell) => cell.padStart(cellWidth)).join("");
    const marks = rows.map(({ fault, cells }) => line(fault, cells.map(markOf)));
    return [line(unit, calls.map(String)), ...marks];
  });
  return [...tables, ...waivers(grid).map((text) => `${MARKS.skipped} ${text}`)];
}
