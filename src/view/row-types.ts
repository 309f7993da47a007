// A tree as the templates take it, and how much of it a page can afford.

import type { Outline } from "./outline.ts";
import type { SpanNode } from "./tree.ts";
import type { Clip } from "./wording.ts";

export interface Link {
  href: string;
  text: string;
}

/** Text as the template writes it. */
export interface Block {
  chunks: string[];
  long: boolean;
  /** It starts like an object or a list. If it is one, the script indents it. */
  json: boolean;
  /** Its index in the page's strings, if the script reads it from here. */
  holds?: string;
  /** Its index, if these chunks are only its start and the script fills in the rest. */
  repeats?: string;
}

/** A graph laid out for the template to draw. */
export interface GraphView {
  width: number;
  height: number;
  nodes: { name: string; x: number; y: number; left: number; top: number; width: number; style: string }[];
  /** `steps` numbers the times that an edge was taken. */
  edges: { path: string; style: string; steps: string; x: number; y: number }[];
  caption: string;
}

/** One column's part of a row. */
export interface Cell extends Omit<Clip, "text"> {
  /** The start of its line, to which the fields of a `Clip` apply. */
  head: string;
  /** The rest of its line. A tone is a CSS class. */
  fields?: (Clip & { tone: string })[];
  /** For a span, what stands aligned at the right. `bar` is where it lies in the result's time, as CSS variables. */
  figures?: { time?: string; tokens?: string; bar: string };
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
  /** Its children are still data, from which the script builds them. */
  unbuilt?: boolean;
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
