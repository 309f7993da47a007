import { diffArrays } from "diff";
import { pairCalls } from "./arguments.ts";
import { matchCalls } from "./call-matching.ts";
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

/** Reorders the tool calls of one reply to match the order of their partners in the rows built so far. */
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

/** The pairs of positions, in order, at which two lists have turns that made the same call. */
function turnsWithSameCalls(
  rows: Keyed[],
  entries: Keyed[],
): { pairs: [row: number, entry: number][]; isAllPaired: boolean } {
  const [known = [], added = []] = [rows, entries].map((list) =>
    list.flatMap(({ item }, at) =>
      (isKind(item, "turn") ? item.items : []).flatMap((tool) =>
        isKind(tool, "tool") ? { name: tool.span.name, args: tool.span.args, at } : [],
      ),
    ),
  );
  const partners = matchCalls(known, added);
  const matched = new Set(known.map((call) => `${call.at} ${partners.get(call)?.at}`));
  const [rowTurns = [], entryTurns = []] = [known, added].map((calls) => [
    ...new Set(calls.filter((call) => partners.has(call)).map(({ at }) => at)),
  ]);
  const changes = diffArrays(rowTurns, entryTurns, { comparator: (row, entry) => matched.has(`${row} ${entry}`) });
  const pairs = changes.flatMap(({ added: isAdded, removed, count }) => {
    const [own, others] = [rowTurns.splice(0, isAdded ? 0 : count), entryTurns.splice(0, removed ? 0 : count)];
    return isAdded || removed ? [] : own.map((row, at): [number, number] => [row, others[at] ?? 0]);
  });
  return { pairs, isAllPaired: partners.size === known.length + added.length };
}

/** Gives each turn the key of the row that made the same calls, so that one extra turn does not shift all later turns. */
function followCalls(rows: Keyed[], entries: Keyed[]): Keyed[] {
  const { pairs, isAllPaired } = turnsWithSameCalls(rows, entries);
  const shifted = pairs.filter(([row, entry]) => rows[row]?.key !== entries[entry]?.key);
  // Two turns that have only changed places read better side by side.
  if (shifted.length <= (isAllPaired && rows.length === entries.length ? 1 : 0)) return entries;
  const turnsIn = (list: Keyed[]): Keyed[] => list.filter(({ item }) => isKind(item, "turn"));
  const keys = new Map<Keyed, string | undefined>();
  for (const [at, [row, entry]] of [[0, 0] as const, ...pairs].entries()) {
    const [nextRow, nextEntry] = pairs[at] ?? [];
    const beside = turnsIn(rows.slice(row, nextRow));
    for (const [nth, turn] of turnsIn(entries.slice(entry, nextEntry)).entries()) keys.set(turn, beside[nth]?.key);
  }
  return entries.map((entry) => (keys.has(entry) ? { ...entry, key: keys.get(entry) ?? `own ${entry.key}` } : entry));
}

/** Lays the children of matching spans side by side. Each column keeps its order, except among the tools of one reply. */
export function align(columns: Item[][]): Aligned[] {
  if (columns.length === 1) return columns.flat().map((item) => [item]);
  let rows: (Keyed & { cells: Aligned })[] = [];
  for (const [column, items] of columns.entries()) {
    const entries = followToolOrder(rows, followCalls(rows, keyed(items)));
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
