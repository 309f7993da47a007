import { diffArrays } from "diff";
import { pairCalls } from "./arguments.ts";
import { type Item, isKind, isNode } from "./tree.ts";

/** The steps that match across the columns. A column that has no such step has `undefined`. */
export type Aligned = (Item | undefined)[];

interface Keyed {
  key: string;
  item: Item;
}

/** Turn numbers start again with each loop, so a turn's key says which loop it is in. */
function keyed(items: Item[]): Keyed[] {
  let loop = 0;
  let lastTurn = 0;
  return items.map((item) => {
    if (!isNode(item)) return { key: `note ${item.name}`, item };
    const { span } = item;
    if (span.kind === "model" || span.kind === "embedding" || span.kind === "process") return { key: span.kind, item };
    if (span.kind !== "turn") return { key: `${span.kind} ${span.name}`, item };
    if (span.turn <= lastTurn) loop++;
    lastTurn = span.turn;
    return { key: `turn ${loop} ${span.turn}`, item };
  });
}

/** Puts the tools of one reply in the order that their partners have in the rows so far. */
function followToolOrder(rows: Keyed[], entries: Keyed[]): Keyed[] {
  const toolsOf = (list: Keyed[]): { name: string; args: unknown; entry: Keyed }[] =>
    list.flatMap((entry) => (isKind(entry.item, "tool") ? { name: entry.key, args: entry.item.span.args, entry } : []));
  const [known, added] = [toolsOf(rows), toolsOf(entries)];
  const replies = entries.filter(({ item }) => isKind(item, "model") || isKind(item, "turn")).length;
  if (added.length < 2 || replies > 1) return entries;
  const pairs = pairCalls(known, added);
  const ordered = known.flatMap((tool) => pairs.get(tool)?.entry ?? []);
  const moved = new Set(ordered);
  return entries.map((entry) => (moved.has(entry) ? (ordered.shift() ?? entry) : entry));
}

/** Lays the children of matching spans side by side. Each column keeps its order, but for the tools of one reply. */
export function align(columns: Item[][]): Aligned[] {
  if (columns.length === 1) return columns.flat().map((item) => [item]);
  let rows: (Keyed & { cells: Aligned })[] = [];
  for (const [column, items] of columns.entries()) {
    const entries = followToolOrder(rows, keyed(items));
    const changes = diffArrays(
      rows.map((row) => row.key),
      entries.map((entry) => entry.key),
    );
    const earlier = rows;
    rows = changes.flatMap(({ added, removed, count }) => {
      if (removed) return earlier.splice(0, count);
      return entries.splice(0, count).map((entry) => {
        const row = (added ? undefined : earlier.shift()) ?? { ...entry, cells: columns.map(() => undefined) };
        const cells: Aligned = row.cells;
        cells[column] = entry.item;
        return row;
      });
    });
  }
  return rows.map((row) => row.cells);
}
