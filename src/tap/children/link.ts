import { appendFileSync } from "node:fs";
import type { TraceEvent } from "../../trace/events.ts";
import type { CheckOutcome, Mode } from "../../trace/span.ts";
import type { ToolNews } from "../../trace/tool-runs.ts";

/** Holds a `Link` as JSON, in the environment of a child of `lab.spawn`. */
export const LINK_VARIABLE = "AGENTLAB_LINK";

export const BRIDGE_KEY_PREFIX = "agentlab-";
export const KEY_HEADER = "x-agentlab-key";
export const URL_HEADER = "x-agentlab-url";
export const SPAN_HEADER = "x-agentlab-span";
/** The port at which the child sends a live call on. */
export const RELAY_HEADER = "x-agentlab-relay";

/** How a child process reaches its result. */
export interface Link {
  endpoint: string;
  key: string;
  /** The file to which it appends `Report`s. A write to a file survives a SIGKILL that comes straight after it. */
  reports: string;
  /** The URL prefixes that had a stub when the child started. */
  stubbed: string[];
  /** Where a recording takes other HTTP: the hosts that it leaves out. */
  recordedBut?: string[];
  mode: Mode;
  model: string;
  dir: string;
  originMs: number;
}

type Content = { event: TraceEvent } | { check: CheckOutcome } | { problem: string } | { news: ToolNews };
export type Report = { pid: number } & Content;

export function readLink(): Link | undefined {
  return JSON.parse(process.env[LINK_VARIABLE] ?? "null") ?? undefined;
}

export function report(link: Link, content: Content): void {
  appendFileSync(link.reports, `${JSON.stringify({ pid: process.pid, ...content })}\n`);
}

/** A fetch all of whose calls go to the result's tap, each under the span that made it. */
export function fetchInSpan(next: typeof fetch, span: () => number): typeof fetch {
  return (input, init) => {
    const headers = new Headers(init?.headers ?? (input instanceof Request ? input.headers : undefined));
    headers.set(SPAN_HEADER, `${process.pid}:${span()}`);
    return next(input, { ...init, headers });
  };
}
