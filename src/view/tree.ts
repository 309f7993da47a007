import type { Exchange, Note, Span, SpanOf, Trace } from "../trace/span.ts";

export interface SpanNode {
  span: Span;
  parent?: SpanNode;
  /** Child spans and notes, in the order in which they began. */
  items: Item[];
}

export type Item = SpanNode | Note;
export type NodeOf<Kind extends Span["kind"]> = SpanNode & { span: SpanOf<Kind> };

export const isNode = (item: Item): item is SpanNode => "span" in item;

export const isKind = <Kind extends Span["kind"]>(item: Item, kind: Kind): item is NodeOf<Kind> =>
  isNode(item) && item.span.kind === kind;

const startOf = (item: Item): number => (isNode(item) ? item.span.startMs : item.atMs);

/** A span whose parent is missing goes under the scenario, so that nothing recorded is hidden. */
export function treeOf({ spans }: Trace): SpanNode {
  const scenario = spans.find((span) => span.id === 0) ?? { kind: "scenario", id: 0, name: "", startMs: 0 };
  const root: SpanNode = { span: scenario, items: [] };
  const nodes = new Map<number | undefined, SpanNode>([[0, root]]);
  for (const span of spans) if (span !== scenario) nodes.set(span.id, { span, items: [] });
  for (const node of nodes.values()) {
    if (node === root) continue;
    node.parent = nodes.get(node.span.parent) ?? root;
    node.parent.items.push(node);
  }
  for (const node of nodes.values()) {
    if (node.span.notes) node.items = [...node.items, ...node.span.notes];
    if (node.items.length > 1) node.items.sort((a, b) => startOf(a) - startOf(b));
  }
  return root;
}

/** The nodes below `top`, parents first. It descends only into the spans for which `enter` is true. */
export function descendants(top: SpanNode, enter: (span: Span) => boolean = () => true): SpanNode[] {
  const found: SpanNode[] = [];
  const visit = (node: SpanNode): void => {
    for (const item of node.items) {
      if (!isNode(item)) continue;
      found.push(item);
      if (enter(item.span)) visit(item);
    }
  };
  visit(top);
  return found;
}

/** The descendants that have the same actor as `top`. For example, a judge's spans are not among the agent's. */
export const nodesBelow = (top: SpanNode, enter?: (span: Span) => boolean): SpanNode[] =>
  descendants(top, enter).filter(({ span }) => span.actor === top.span.actor);

/** The nodes of one agent: below a span, but not inside its tools. */
export const ownNodes = (top: SpanNode): SpanNode[] => nodesBelow(top, (span) => span.kind !== "tool");

export const ownModels = (top: SpanNode): NodeOf<"model">[] => ownNodes(top).filter((node) => isKind(node, "model"));

/** The turns that no other turn or tool encloses. */
export const outerTurns = (top: SpanNode): NodeOf<"turn">[] =>
  nodesBelow(top, ({ kind }) => kind !== "tool" && kind !== "turn").filter((node) => isKind(node, "turn"));

/** The turn of the same agent that a node is in. */
export function turnOf({ parent }: SpanNode): NodeOf<"turn"> | undefined {
  if (!parent || parent.span.kind === "tool") return undefined;
  return isKind(parent, "turn") ? parent : turnOf(parent);
}

export const lastAttempt = ({ span }: NodeOf<"model">): Exchange | undefined => span.attempts.at(-1);
