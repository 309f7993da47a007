import { graphlib, layout } from "@dagrejs/dagre";
import type { GraphEdge, SpanOf } from "../../trace/span.ts";
import type { GraphView } from "../../view/row-types.ts";
import { abridged, oneLine } from "../../view/wording.ts";

interface Point {
  x: number;
  y: number;
}

const CHARACTER_WIDTH = 7.3;
const NODE_HEIGHT = 24;
const SPACING = { nodesep: 18, ranksep: 26, edgesep: 16, marginx: 4, marginy: 6 };
/** A graph wider than this is laid out downwards. */
const COLUMN_WIDTH = 620;

const round = (value = 0): number => Math.round(value * 10) / 10;
const pointText = ({ x, y }: Point): string => `${round(x)} ${round(y)}`;
const sameEdge = (a: GraphEdge, b: GraphEdge): boolean => a.from === b.from && a.to === b.to;

/** A smooth line from the first point to the last, which bends towards those between. */
function curve(points: Point[]): string {
  const parts = points.map((point, index) => {
    const next = points[index + 1];
    if (index === 0 || !next) return `${index === 0 ? "M" : "L"}${pointText(point)}`;
    const middle = { x: (point.x + next.x) / 2, y: (point.y + next.y) / 2 };
    return `Q${pointText(point)} ${pointText(index === points.length - 2 ? next : middle)}`;
  });
  return (parts.length > 2 ? parts.slice(0, -1) : parts).join("");
}

function stepsText(edge: GraphEdge, taken: GraphEdge[]): string {
  const steps = taken.flatMap((each, index) => (sameEdge(each, edge) ? index + 1 : []));
  return steps.length > 3 ? `×${steps.length}` : steps.join(",");
}

function captionOf(taken: GraphEdge[]): string {
  const hops = taken.map(({ from, to }, index) => {
    if (taken[index - 1]?.to === from) return ` → ${to}`;
    return `${index > 0 ? "; " : ""}${from} → ${to}`;
  });
  return taken.length > 0 ? `path taken: ${oneLine(hops.join(""))}` : "no edge was taken";
}

function laidOut({ graph: shape, taken = [] }: SpanOf<"graph">, rankdir: "LR" | "TB"): GraphView {
  const edges = [...shape.edges, ...taken].filter((edge, at, all) => all.findIndex((e) => sameEdge(e, edge)) === at);
  const names = [...new Set([...shape.nodes, ...edges.flatMap(({ from, to }) => [from, to])])];
  const idOf = (name: string): string => `n${names.indexOf(name)}`;
  const graph = new graphlib.Graph().setGraph({ rankdir, ...SPACING });
  for (const name of names) {
    graph.setNode(idOf(name), { width: abridged(name).length * CHARACTER_WIDTH + 20, height: NODE_HEIGHT });
  }
  for (const edge of edges) {
    const width = stepsText(edge, taken).length * CHARACTER_WIDTH + 6;
    graph.setEdge(idOf(edge.from), idOf(edge.to), { width, height: 12, labelpos: "c" });
  }
  layout(graph);
  const visited = new Set(taken.flatMap(({ from, to }) => [from, to]));
  return {
    width: round(graph.graph().width),
    height: round(graph.graph().height),
    nodes: names.map((name) => {
      const { x = 0, y = 0, width } = graph.node(idOf(name));
      const style = `${visited.has(name) ? "taken" : ""} ${/^__(start|end)__$/.test(name) ? "terminal" : ""}`;
      const box = { left: round(x - width / 2), top: round(y - NODE_HEIGHT / 2), width: round(width) };
      return { name: abridged(name), x: round(x), y: round(y), ...box, style };
    }),
    edges: edges.map((edge) => {
      const { points = [], x, y } = graph.edge(idOf(edge.from), idOf(edge.to));
      const steps = stepsText(edge, taken);
      const style = `${steps ? "taken" : ""} ${edge.conditional ? "conditional" : ""}`;
      return { path: curve(points), style, steps, x: round(x), y: round(y) };
    }),
    caption: captionOf(taken),
  };
}

export function graphView(span: SpanOf<"graph">): GraphView {
  const across = laidOut(span, "LR");
  return across.width <= COLUMN_WIDTH ? across : laidOut(span, "TB");
}
