// A click on "... (27 more characters)" shows those characters.

import { all } from "./dom.ts";
import { open, reveal, showRest } from "./folds.ts";
import { wakeInert } from "./inert.ts";

/** The row's detail of that name, or else the detail of its last model call, which is where a turn's reply is. */
function detailOf(row: HTMLDetailsElement, name: string, column: string): Element | undefined {
  wakeInert(row);
  const cells = all(`:scope > .${name}-detail > .cell, :scope > .model > .${name}-detail > .cell`, row);
  return cells.findLast((cell) => cell.dataset.column === column && !cell.matches(".empty"));
}

export function showMore(marker: HTMLElement): void {
  const [row, { detail }] = [marker.closest("details"), marker.dataset];
  if (!detail || !row) {
    showRest(marker);
    return;
  }
  open(row);
  const cell = detailOf(row, detail, marker.closest<HTMLElement>(".cell")?.dataset.column ?? "");
  if (cell) reveal(cell);
  cell?.scrollIntoView({ block: "nearest" });
}
