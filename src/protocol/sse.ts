import { createParser } from "eventsource-parser";
import { parseJson } from "../base/json.ts";

/** One server-sent event. `data` is parsed where it is a JSON object, and otherwise its text, such as `[DONE]`. */
export interface StreamEvent {
  event?: string;
  data: unknown;
}

/** How a dialect's events go on the wire. */
export interface Framing {
  contentType: string;
  write(event: StreamEvent): string | Uint8Array;
  /** For binary frames: returns a function that takes a stream's bytes in any pieces. */
  createDecoder?(onEvent: (event: StreamEvent) => void): (bytes: Uint8Array) => void;
}

/** Returns a function that takes a stream's text in any pieces. */
export function createEventParser(onEvent: (event: StreamEvent) => void): (text: string) => void {
  const take = ({ event, data }: { event?: string; data: string }): void => {
    const json = parseJson(data);
    onEvent({ ...(event && { event }), data: typeof json === "object" && json !== null ? json : data });
  };
  const parser = createParser({
    onEvent: take,
    // Some servers put an error in a field called `error`, which the standard does not have.
    onError: ({ field, value = "" }) => field === "error" && take({ event: "error", data: value }),
  });
  return (text) => parser.feed(text);
}

function writeEvent({ event, data }: StreamEvent): string {
  const text = typeof data === "string" ? data.replaceAll("\n", "\ndata: ") : JSON.stringify(data);
  return `${event ? `event: ${event}\n` : ""}data: ${text}\n\n`;
}

export const SSE: Framing = { contentType: "text/event-stream", write: writeEvent };
