// A chapter's results mostly declare the same tools. In its file, one result's summary has the list of their names,
// and the other summaries have only the list's id.

import { digest } from "../base/digests.ts";
import { type JsonObject, objectOf } from "../base/json.ts";
import type { Summary } from "./result.ts";

/** The lists that one writer has stored. */
export class ToolLists {
  readonly #stored = new Map<string, string[]>();

  /** Returns the summary as it is written. The given summary then shares its list with the others in memory too. */
  pack(summary: Summary): object {
    const { chapter, tools } = summary;
    if (!tools?.declared.length) return summary;
    const list = digest([chapter, tools.declared]);
    const stored = this.#stored.get(list);
    if (stored) tools.declared = stored;
    else this.#stored.set(list, tools.declared);
    return { ...summary, tools: { ...tools, list, declared: stored ? undefined : tools.declared } };
  }

  /** Makes the next results store their lists again. Call it before rewriting results whose lines will be erased. */
  forget(): void {
    this.#stored.clear();
  }
}

/** Gives each summary of a chapter's file its list. If the line with a list is damaged, those tools are unknown. */
export function unpackToolLists(summaries: JsonObject[]): void {
  const lists = new Map<unknown, unknown>();
  for (const { list, declared } of summaries.map(({ tools }) => objectOf(tools)))
    if (list && declared) lists.set(list, declared);
  for (const summary of summaries) {
    const { list, ...tools } = objectOf(summary.tools);
    if (list) summary.tools = lists.has(list) ? { ...tools, declared: lists.get(list) } : undefined;
  }
}
