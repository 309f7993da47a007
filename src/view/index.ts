// Everything that the page's script imports from src/. The script and the HTML share this code, so their text is the
// same.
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
  /** For a tree that the script builds when it is opened: the result without its pool. `calls` is then absent. */
  result?: { summary: Summary; trace: Omit<Trace, "pool"> };
}

/** The data that all of a page's columns share. Here and in `ColumnData`, a long string is a reference into `strings`. */
export interface SharedData {
  /** `null` stands for the text of the element whose `data-text` is that index. */
  strings: (string | null)[];
  pool: unknown[];
  /** The headers that carry a key, with a variable in its place, by dialect and URL. */
  credentials: Record<string, Record<string, string>>;
}
