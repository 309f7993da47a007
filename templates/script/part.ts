import type { Content } from "./dom.ts";

/** One column's share of a row that is built when a model call is opened. */
export interface Part {
  /** Parts of the same name share a row. */
  name: string;
  head: string;
  fields?: [tone: string, text: string | false | undefined][];
  /** What it opens to. For a search, `onlyNew` leaves out the messages and tools that the call before it shows too. */
  body?: (onlyNew?: boolean) => Content[];
}
