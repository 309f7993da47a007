// LangGraph does not report the edges taken. They are inferred from a node's writes to the channels that trigger other
// nodes.
import { type Command, END } from "@langchain/langgraph";
import type { OpenSpan } from "../../library.ts";

export type Edge = Parameters<OpenSpan["took"]>[0];
export type Write = [channel: string, value: unknown];

/** What a StateGraph's builder says of its edges. */
export interface Wiring {
  allEdges: Set<[string, string]>;
  branches: Record<string, unknown>;
}

const BRANCH = "branch:to:";
const SENDS = "__pregel_tasks";

const nodeOf = (target: unknown): string =>
  typeof target === "object" && target !== null && "node" in target ? String(target.node) : String(target);

/** The nodes that a router, a Send or a Command chose. A fixed edge writes null. */
export const chosenIn = (writes: Write[]): string[] =>
  writes.flatMap(([channel, value]) => {
    if (channel === SENDS) return nodeOf(value);
    return channel.startsWith(BRANCH) && value !== null ? channel.slice(BRANCH.length) : [];
  });

export const chosenBy = ({ goto = [] }: Command): string[] => [goto].flat().map(nodeOf);

/** The edges that a finished node took. Choosing END writes nothing, so END is inferred if no node was chosen. */
export function edgesFrom(wiring: Wiring, from: string, chosen: string[]): Edge[] {
  const fixed = [...wiring.allEdges].filter(([start]) => start === from).map(([, to]) => to);
  const ends = chosen.length === 0 && (fixed.length === 0 || (from in wiring.branches && !fixed.includes(END)));
  return [
    ...fixed.map((to) => ({ from, to })),
    ...(ends ? [END] : chosen).map((to) => ({ from, to, conditional: true })),
  ];
}
