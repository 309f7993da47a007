import type { Result } from "../trace/result.ts";
import { type Threads, threadsOf } from "./threads.ts";
import { type SpanNode, treeOf } from "./tree.ts";

/** A result with the structure that every view of it needs. */
export interface Outline extends Result {
  root: SpanNode;
  threads: Threads;
}

export function outlineOf({ summary, trace }: Result): Outline {
  const root = treeOf(trace);
  return { summary, trace, root, threads: threadsOf(root, trace.pool) };
}
