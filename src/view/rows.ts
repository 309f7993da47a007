import type { Span } from "../trace/span.ts";
import { type Aligned, align } from "./align.ts";
import { type CellTools, type Detail, leadingDetails, noteDetail, spanCell, trailingDetails } from "./cells.ts";
import { inRanges } from "./long-trees.ts";
import type { Outline } from "./outline.ts";
import type { Cell, Row, Shown } from "./row-types.ts";
import { isNode, type SpanNode } from "./tree.ts";

/** Which rows of a tree start open: every span that holds tools or sub-agents, only the top level, or none. */
export type Opening = "nested" | "top" | "none";

/** The spans that the page highlights. The ancestors of each start open. */
export interface Emphasis {
  failing: Set<SpanNode>;
  differing: Set<SpanNode>;
  /** Spans that start open with no highlight, such as the last model call when no step is known to be at fault. */
  opened: SpanNode[];
  opening: Opening;
}

export const NO_EMPHASIS: Emphasis = { failing: new Set(), differing: new Set(), opened: [], opening: "top" };

const slug = (name: string): string => name.replace(/[^a-z\d]+/gi, "_").slice(0, 40);

/** A span's part of a row id. It leaves out names that may change between runs, such as a command line or a URL. */
function placeOfSpan(span: Span): string {
  if (span.kind === "turn") return `turn${span.turn}`;
  return ["model", "process", "http", "user", "judge"].includes(span.kind)
    ? span.kind
    : `${span.kind}-${slug(span.name)}`;
}

/** Makes ids for a row's children, such as `…--turn2--model`, so that a link still leads to its step after the next run. */
function idsBelow(parent: string): (place: string) => string {
  const counts = new Map<string, number>();
  return (place) => {
    const count = (counts.get(place) ?? 0) + 1;
    counts.set(place, count);
    return `${parent}--${place}${count > 1 ? `-${count}` : ""}`;
  };
}

type NextId = ReturnType<typeof idsBelow>;

/** Builds the rows of one panel: the aligned trees of the results that stand side by side. */
export class RowBuilder {
  /** The id of the row that each span is in, once it is built. */
  readonly ids = new Map<SpanNode, string>();
  readonly #panel: string;
  readonly #columns: Shown[];
  readonly #emphasis: Emphasis;
  readonly #tools: CellTools;
  readonly #opened = new Set<SpanNode>();

  constructor(panel: string, columns: Shown[], emphasis: Emphasis, tools: CellTools) {
    this.#panel = panel;
    this.#columns = columns;
    this.#emphasis = emphasis;
    this.#tools = tools;
    const parentsOfDiffering = [...emphasis.differing].map((node) => node.parent);
    for (const start of [...emphasis.failing, ...emphasis.opened, ...parentsOfDiffering]) {
      for (let node = start; node; node = node.parent) this.#opened.add(node);
    }
  }

  root(): Row {
    const roots = this.#columns.map(({ outline }) => outline.root);
    const root = this.#spanRow(roots, 0, `${this.#panel}--tree`);
    this.#tools.budget.spend(root);
    return root;
  }

  /** Only the top row of a tree. The page's script builds the other rows when it is opened. */
  unbuiltRoot(): Row {
    const cells = this.#cells((_index, outline) => spanCell(outline.root, outline, false, false));
    return { id: `${this.#panel}--tree`, style: "scenario", depth: 0, cells, folds: true, unbuilt: true };
  }

  #cells(cellAt: (index: number, outline: Outline) => Cell | undefined): Row["cells"] {
    return this.#columns.map(({ label, outline }, index) => ({ column: label, cell: cellAt(index, outline) }));
  }

  #detailRow(details: (Detail | undefined)[], style: string, depth: number, id: string): Row {
    const row = { style, depth, cells: this.#cells((index) => details[index]?.cell) };
    if (!details.some((detail) => detail?.inside)) return row;
    const inside = { style: "detail", depth: depth + 1, cells: this.#cells((index) => details[index]?.inside) };
    return { ...row, id, folds: true, children: [inside] };
  }

  #detailRows(nodes: (SpanNode | undefined)[], detailsOf: typeof leadingDetails, depth: number, nextId: NextId): Row[] {
    const columns = nodes.map((node) => (node ? detailsOf(node, this.#tools) : []));
    const longestFirst = columns.toSorted((a, b) => b.length - a.length);
    const names = new Set(longestFirst.flat().map(({ name }) => name));
    return [...names].map((name) => {
      const details = columns.map((each) => each.find((detail) => detail.name === name));
      return this.#detailRow(details, `detail ${name}-detail`, depth, nextId(name));
    });
  }

  #itemRow(items: Aligned, depth: number, nextId: NextId): Row {
    const nodes = items.map((item) => (item && isNode(item) ? item : undefined));
    const first = nodes.find(Boolean);
    if (first) return this.#spanRow(nodes, depth, nextId(placeOfSpan(first.span)));
    const notes = items.map((item) => (item && !isNode(item) ? noteDetail(item, this.#tools) : undefined));
    return this.#detailRow(notes, "note", depth, nextId(`note-${slug(notes.find(Boolean)?.name ?? "")}`));
  }

  #startsOpen(node: SpanNode): boolean {
    const { span, parent, items } = node;
    if (this.#opened.has(node)) return true;
    if (!parent) return this.#emphasis.opening !== "none";
    if (span.kind === "graph" || span.kind === "agent" || span.kind === "process") {
      if (!parent.parent && parent.items.filter(isNode).length === 1) return true;
    }
    if (span.actor) return false;
    const holdsMore = items.some((item) =>
      isNode(item) ? span.kind !== "turn" || item.span.kind !== "model" : item.files,
    );
    return this.#emphasis.opening === "nested" && holdsMore;
  }

  #spanRow(nodes: (SpanNode | undefined)[], depth: number, id: string): Row {
    const nextId = idsBelow(depth === 0 ? this.#panel : id);
    const present = nodes.filter((node) => node !== undefined);
    for (const node of present) this.ids.set(node, id);
    const kind = present[0]?.span.kind;
    const { failing, differing } = this.#emphasis;
    const differs = present.some((node) => differing.has(node));
    const leading = this.#detailRows(nodes, leadingDetails, depth + 1, nextId);
    const items = align(nodes.map((node) => node?.items ?? [])).map((each) => this.#itemRow(each, depth + 1, nextId));
    const children = [
      ...leading,
      ...inRanges(items, this.#columns),
      ...this.#detailRows(nodes, trailingDetails, depth + 1, nextId),
    ];
    const isCall = kind === "model" || kind === "embedding" || kind === "service";
    return {
      id,
      style: `${kind}${differs ? " differing" : ""}`,
      nodes,
      differs,
      depth,
      open: present.some((node) => this.#startsOpen(node)),
      cells: this.#cells(
        (index, outline) => nodes[index] && spanCell(nodes[index], outline, failing.has(nodes[index]), differs),
      ),
      folds: children.length > 0 || isCall,
      children,
      calls: isCall ? nodes.map((node) => node?.span.id).join() : undefined,
    };
  }
}
