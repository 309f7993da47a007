import { createParser } from "eventsource-parser";
import { parseJson } from "./json.ts";

/** One server-sent event. `data` is parsed where it is a JSON object, and otherwise its text, such as `[DONE]`. */
export interface StreamEvent {
  event?: string;
  data: unknown;
}

/** Returns a function that takes a stream's text in any pieces. */
export function createEventParser(onEvent: (event: StreamEvent) => void): (text: string) => void {
  const parser = createParser({
    onEvent: ({ event, data }) => {
      const json = parseJson(data);
      onEvent({ ...(event && { event }), data: typeof json === "object" && json !== null ? json : data });
    },
  });
  return (text) => parser.feed(text);
}

export function writeEvent({ event, data }: StreamEvent): string {
  const text = typeof data === "string" ? data.replaceAll("\n", "\ndata: ") : JSON.stringify(data);
  return `${event ? `event: ${event}\n` : ""}data: ${text}\n\n`;
}
