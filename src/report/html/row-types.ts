// A tree as the templates take it, and how much of it a page can afford.

import type { Outline } from "../../view/outline.ts";
import type { SpanNode } from "../../view/tree.ts";
import type { GraphView } from "./graph-view.ts";
import type { Block } from "./page-data.ts";

export interface Link {
  href: string;
  text: string;
}

/** One column's part of a row. */
export interface Cell {
  head: string;
  /** The rest of its line. A tone is a CSS class. `dotBefore` leaves a field's dot behind if it moves to the next line. */
  fields?: { tone: string; text: string; dotBefore?: boolean }[];
  /** Where its span starts and ends in the result's time, as CSS variables. */
  bar?: string;
  /** The step to look at in a result that went wrong. */
  failing?: boolean;
  blocks?: Block[];
  files?: Link[];
  graph?: GraphView;
}

/** A result in its place on the page. */
export interface Shown {
  label: string;
  outline: Outline;
}

/** Matching steps of every column. They are one element, and so they open together. */
export interface Row {
  id?: string;
  /** CSS classes. */
  style: string;
  depth: number;
  open?: boolean;
  cells: { column: string; cell?: Cell }[];
  folds?: boolean;
  children?: Row[];
  /** Its children are parsed only when they are needed. */
  inert?: boolean;
  /** Each column's span. */
  nodes?: (SpanNode | undefined)[];
  differs?: boolean;
  /** For model calls, each column's span id. The script builds their contexts and wire bodies. */
  calls?: string;
}

/** Counts the rows of a page that a browser parses as it loads. */
export class RowBudget {
  #left = PARSED_ROWS;

  /** Decides which rows of a tree keep their children inert. None does inside another, since `noscript` cannot nest. */
  spend(row: Row, withinInert = false): void {
    const { children = [], open } = row;
    if (!withinInert) this.#left--;
    row.inert = !withinInert && children.length > 0 && !open && (row.inert || this.#left < 0);
    for (const child of children) this.spend(child, withinInert || row.inert);
  }
}

/** Past this many rows on a page, what a closed row holds is left inert. */
const PARSED_ROWS = 300;
