// The rows and cells that the templates render, and the limit on how many rows a browser parses at load.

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
  /** The text starts with `{` or `[`. If it is valid JSON, the script indents it. */
  json: boolean;
  /** The text's index in the page's shared strings, if the script reads that string from this block. */
  holds?: string;
  /** The text's index in the shared strings, if the chunks are only its start and the script fills in the rest. */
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
  /** The start of the line. The `Clip` fields, such as `more`, apply to this text. */
  head: string;
  /** The rest of its line. A tone is a CSS class. */
  fields?: (Clip & { tone: string })[];
  /** A span's right-aligned figures. `bar` is the span's position on the result's timeline, as CSS variables. */
  figures?: { time?: string; tokens?: string; bar: string };
  /** The step to look at in a result that went wrong. */
  failing?: boolean;
  blocks?: Block[];
  files?: Link[];
  graph?: GraphView;
}

/** A result, with the label of its column. */
export interface Shown {
  label: string;
  outline: Outline;
}

/** The matching steps of all columns. A row is one HTML element, so its cells open together. */
export interface Row {
  id?: string;
  /** CSS classes. */
  style: string;
  depth: number;
  open?: boolean;
  cells: { column: string; cell?: Cell }[];
  folds?: boolean;
  children?: Row[];
  /** The children are inside a `noscript`, so the browser parses them only when they are needed. */
  inert?: boolean;
  /** The children are not in the HTML. The script builds them from the embedded data. */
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

  /** Decides which rows of a tree are `inert`. A row inside an inert row never is, since `noscript` cannot nest. */
  spend(row: Row, withinInert = false): void {
    const { children = [], open } = row;
    if (!withinInert) this.#left--;
    row.inert = !withinInert && children.length > 0 && !open && (row.inert || this.#left < 0);
    for (const child of children) this.spend(child, withinInert || row.inert);
  }
}

/** Past this many rows on a page, the children of closed rows are inert. */
const PARSED_ROWS = 300;
