import type { Content } from "./dom.ts";

/** One column's cell in a row that is built when a model call is opened. */
export interface Part {
  /** Parts of the same name share a row. */
  name: string;
  head: string;
  fields?: [tone: string, text: string | false | undefined][];
  /**
   * Builds the unfolded content. For a search, `onlyNew` leaves out the messages and tools that the previous call
   * shows.
   */
  body?: (onlyNew?: boolean) => Content[];
}
