import type { Exchange } from "../trace/span.ts";
import type { Outline } from "./outline.ts";
import { descendants } from "./tree.ts";

/** A result's model calls, by span id. `previous` is the span id of the previous call in the same conversation. */
export type Calls = Record<number, { attempts: Exchange[]; previous?: number }>;

/** The data from which the page's script builds each call's context and wire bodies. */
export function callsIn({ root, threads }: Outline): Calls {
  const calls: Calls = {};
  for (const node of descendants(root)) {
    if (!("attempts" in node.span)) continue;
    const attempts = node.span.attempts.map((attempt) => ({ ...attempt, reply: undefined, usage: undefined }));
    calls[node.span.id] = { attempts, previous: threads.get(node)?.span.id };
  }
  return calls;
}
