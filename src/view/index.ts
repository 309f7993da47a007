// All that the page's script takes from src/. The same code words the HTML, so text looks alike wherever it is made.
export { exactJson } from "../base/exact-json.ts";
export { mapStrings, objectOf, objectsOf, parseJson, stringOf } from "../base/json.ts";
export { resolveReference } from "../base/shared-strings.ts";
export { escapeRegExp, plural, printable } from "../base/text.ts";
export type { Message, ToolDeclaration } from "../protocol/conversation.ts";
export type { TimedEvent } from "../protocol/response-body.ts";
export { writeEvent } from "../protocol/sse.ts";
export { countRefs, type Refs, resolveBody, resolveRefs } from "../trace/pool.ts";
export { callsIn } from "./calls.ts";
export { blockOf, shownParts } from "./display-text.ts";
export { indented, type JsonLine, jsonLines } from "./json-lines.ts";
export { outlineOf, sharedStart } from "./outline.ts";
export { RowBudget } from "./row-types.ts";
export { NO_EMPHASIS, RowBuilder } from "./rows.ts";
export { abridged, cut, milliseconds, oneLine, spacedJson } from "./wording.ts";
export type { Calls, Exchange, Mode };

import type { Summary } from "../results/result.ts";
import type { Exchange, Mode, Trace } from "../trace/span.ts";
import type { Calls } from "./calls.ts";

/** What the page's script needs to build one column's contexts and wire bodies. */
export interface ColumnData {
  label: string;
  mode: Mode;
  /** The trace's pool, as indexes into the page's. */
  pool: number[];
  calls?: Calls;
  /** In place of the calls, for a tree that is built when it is opened: its result, but for the pool. */
  result?: { summary: Summary; trace: Omit<Trace, "pool"> };
}

/** What all of a page's columns share. In it and in them, a long string is a reference into `strings`. */
export interface SharedData {
  /** `null` stands for the text of the element whose `data-text` is that index. */
  strings: (string | null)[];
  pool: unknown[];
  /** The headers that carry a key, with a variable in its place, by dialect and URL. */
  credentials: Record<string, Record<string, string>>;
}
