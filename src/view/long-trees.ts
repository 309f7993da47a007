// Folds long lists of rows into ranges, so that a page with thousands of rows opens quickly.

import { plural } from "../base/text.ts";
import { agentSpans, totalsOf } from "../trace/totals.ts";
import { barOf, lineCell } from "./cells.ts";
import type { Outline } from "./outline.ts";
import type { Cell, Row, Shown } from "./row-types.ts";
import { measuresOf, timeOf } from "./summary-line.ts";
import { descendants, type SpanNode } from "./tree.ts";

/** If a span has more rows than this, all but its first and last few are folded into ranges. */
const MOST_ROWS = 60;
const FIRST_ROWS = 10;
const LAST_ROWS = 5;
const RANGE_ROWS = 50;

function isFlagged({ cells, children = [] }: Row, column: number): boolean {
  if (cells[column]?.cell?.fields?.some(({ tone }) => tone === "warning" || tone === "error")) return true;
  return children.some((child) => isFlagged(child, column));
}

function rangeHead(nodes: SpanNode[], count: number): string {
  const turns = nodes.flatMap(({ span }) => (span.kind === "turn" ? span.turn : []));
  const [first] = turns;
  const inOrder = turns.length > 1 && turns.every((turn, index) => turn - index === first);
  return inOrder && turns.length === nodes.length ? `turns ${first} to ${turns.at(-1)}` : plural(count, "step");
}

function rangeCell(rows: Row[], column: number, outline: Outline): Cell | undefined {
  const own = rows.filter((row) => row.cells[column]?.cell);
  if (own.length === 0) return undefined;
  const nodes = own.flatMap((row) => row.nodes?.[column] ?? []);
  const head = rangeHead(nodes, own.length);
  if (nodes.length === 0) return { head };
  const spans = agentSpans(nodes.flatMap((node) => [node, ...descendants(node)]).map(({ span }) => span));
  const startMs = Math.min(...nodes.map(({ span }) => span.startMs));
  const durationMs = Math.max(...nodes.map(({ span }) => span.startMs + (span.durationMs ?? 0))) - startMs;
  const tools = [...new Set(spans.flatMap((span) => (span.kind === "tool" ? span.name : [])))];
  const flagged = own.filter((row) => isFlagged(row, column)).length;
  const line = {
    head,
    measures: [timeOf({ durationMs }) ?? "", ...measuresOf(totalsOf(spans))],
    warning: flagged > 0 ? [`${flagged} with a warning or an error`] : [],
    content: tools.length > 0 ? [{ label: "used: ", text: tools.join(", ") }] : [],
  };
  return lineCell(line, barOf({ startMs, durationMs }, outline));
}

/** Folds a long list of rows into ranges. A row that starts open, or that differs between columns, stays visible. */
export function inRanges(rows: Row[], columns: Shown[]): Row[] {
  if (rows.length <= MOST_ROWS) return rows;
  const runs: Row[][] = [[]];
  for (const [index, row] of rows.entries()) {
    if (index < FIRST_ROWS || index >= rows.length - LAST_ROWS || row.open || row.differs) runs.push([row], []);
    else if (runs.at(-1)?.push(row) === RANGE_ROWS) runs.push([]);
  }
  return runs.flatMap((children): Row[] => {
    const [first, second] = children;
    if (!first || !second) return children;
    const cells = columns.map(({ label, outline }, at) => ({ column: label, cell: rangeCell(children, at, outline) }));
    const id = first.id && `${first.id}--range`;
    return [{ id, style: "range", depth: first.depth, cells, folds: true, inert: true, children }];
  });
}
