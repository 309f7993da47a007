import type { ColumnData, Exchange, Mode, SharedData } from "../../src/view/index.ts";
import { mapStrings, resolveReference } from "../../src/view/index.ts";
import { all } from "./dom.ts";
import { wakeWith } from "./inert.ts";

/** One column's model call, with its trace's pool. */
export interface Call {
  mode: Mode;
  pool: unknown[];
  attempts: Exchange[];
  /** The last attempt of the call before it in its conversation. */
  previous?: Exchange;
}

/** A column of a row of model calls. It has no call if that column had no such step. */
export interface CallColumn {
  label: string;
  call?: Call;
}

type Column = Omit<ColumnData, "pool"> & { pool: unknown[] };

let shared: SharedData | undefined;
const holders = new Map<string | undefined, HTMLElement>();
const panels = new WeakMap<Element, Column[]>();

function sharedData(): SharedData {
  const data: SharedData = shared ?? JSON.parse(document.getElementById("shared")?.textContent ?? "");
  shared = data;
  return data;
}

function holderOf(index: string): HTMLElement | undefined {
  if (!holders.has(index)) {
    wakeWith("data-text", index);
    for (const holder of all("[data-text]")) holders.set(holder.dataset.text, holder);
  }
  return holders.get(index);
}

export function sharedText(index: number): string {
  const { strings } = sharedData();
  strings[index] ??= holderOf(String(index))?.textContent ?? "";
  return strings[index];
}

export const credentialsOf = ({ dialect, url }: Exchange): Record<string, string> =>
  sharedData().credentials[`${dialect} ${url}`] ?? {};

export const resolved = (text: string): string => resolveReference(text, sharedText) ?? "";

const unpack = <Value>(value: Value): Value => mapStrings(value, resolved);

export function columnsOf(panel: Element): Column[] {
  const known = panels.get(panel);
  if (known) return known;
  const packed: ColumnData[] = JSON.parse(panel.lastElementChild?.textContent ?? "[]");
  const columns = packed.map((column) => ({
    ...column,
    label: unpack(column.label),
    result: unpack(column.result),
    pool: column.pool.map((at) => unpack(sharedData().pool[at])),
  }));
  panels.set(panel, columns);
  return columns;
}

/** The calls of a row that has `data-calls`. The page must have loaded. */
export function callsOf(row: HTMLElement): CallColumn[] {
  const panel = row.closest(".panel");
  const ids = row.dataset.calls?.split(",") ?? [];
  return (panel ? columnsOf(panel) : []).map(({ label, mode, pool, calls = {}, result }, index) => {
    const call = ids[index] ? calls[Number(ids[index])] : undefined;
    const previous = call?.previous === undefined ? undefined : calls[call.previous]?.attempts.at(-1);
    // The calls of a tree that was built here are unpacked already.
    return { label, call: call && { mode, pool, attempts: result ? call.attempts : unpack(call.attempts), previous } };
  });
}
