import type { Content } from "./dom.ts";

/** One column's share of a row that is built when a model call is opened. */
export interface Part {
  /** Parts of the same name share a row. */
  name: string;
  head: string;
  fields?: [tone: string, text: string | false | undefined][];
  /** What it opens to. It is built only then. */
  body?: () => Content[];
  /** The data that a search looks through: what this call is the first to show. */
  data?: () => unknown;
}
