import { parseJson } from "../base/json.ts";
import type { Dialect } from "./dialect.ts";
import { embeddedFailure, errorIn, httpFailure, startOf } from "./failures.ts";
import type { Reading } from "./reply.ts";
import { createEventParser, type StreamEvent } from "./sse.ts";

export interface TimedEvent extends StreamEvent {
  /** Since the attempt started. */
  atMs: number;
}

/** A response's body: parsed JSON, other text, or a stream's events. */
export interface ResponseBody {
  json?: unknown;
  text?: string;
  events?: TimedEvent[];
}

/** Gathers a body as it arrives. It goes by the content, because providers mislabel both JSON and streams. */
export class BodyCollector {
  readonly events: TimedEvent[] = [];
  readonly #onEvent: ((event: TimedEvent) => void) | undefined;
  #decoder: TextDecoder | undefined;
  /** Made once the body has begun with something other than JSON. */
  #feed: ((text: string) => void) | undefined;
  #text = "";
  #atMs = 0;

  constructor(onEvent?: (event: TimedEvent) => void) {
    this.#onEvent = onEvent;
  }

  add(chunk: Uint8Array | string, atMs: number): void {
    if (typeof chunk !== "string") this.#decoder ??= new TextDecoder();
    const text = typeof chunk === "string" ? chunk : (this.#decoder?.decode(chunk, { stream: true }) ?? "");
    const starts = !this.#feed && /^\s*[^\s{[]/.test(text) && !/\S/.test(this.#text);
    if (starts) this.#feed = createEventParser((event) => this.#take({ atMs: this.#atMs, ...event }));
    this.#atMs = atMs;
    if (this.events.length === 0) this.#text += text;
    this.#feed?.(text);
  }

  finish(): ResponseBody {
    // A last event counts even when no blank line follows it.
    this.#feed?.("\n\n");
    if (this.events.length > 0) return { events: this.events };
    const json = parseJson(this.#text.replace(/^(\s*:.*\r?\n)+/, ""));
    return json === undefined ? { text: this.#text } : { json };
  }

  #take(event: TimedEvent): void {
    this.events.push(event);
    this.#onEvent?.(event);
  }
}

/** What a whole response meant, and the plain body that it amounts to. With no dialect, only failures are read. */
export function readResponse(
  dialect: Dialect | undefined,
  status: number,
  { json, text, events }: ResponseBody,
): Reading & { body?: unknown } {
  if (status >= 300) return { failure: httpFailure(status, json ?? text ?? events?.[0]?.data) };
  if (events && dialect) {
    const { body, failure } = dialect.assemble(events);
    const reading = dialect.readReply(body);
    // The last event of a stream that was cut is the only one that may be torn.
    const torn = events.slice(0, -1).some(({ data }) => typeof data === "string" && data.startsWith("{"));
    const corrupt = torn ? { message: "The stream has an event that is not valid JSON." } : undefined;
    return { ...reading, body, failure: failure ?? corrupt ?? reading.failure };
  }
  if (json === undefined) {
    const problem = text?.trim() ? `is not JSON: ${startOf(text)}` : "is empty";
    return { failure: { message: `The provider answered ${status}, but the body ${problem}` } };
  }
  const error = errorIn(Array.isArray(json) ? json[0] : json);
  const reading = dialect?.readReply(json);
  return error ? { ...reading, failure: embeddedFailure(error) } : { ...reading, body: json };
}
