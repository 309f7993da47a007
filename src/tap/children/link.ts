import { appendFileSync } from "node:fs";
import type { TraceEvent } from "../../trace/events.ts";
import type { CheckOutcome, Mode } from "../../trace/span.ts";
import type { ToolNews } from "../../trace/tool-runs.ts";
import { type FetchInput, postsTo, readFetchCall } from "../fetch-call.ts";

/** Holds a `Link` as JSON, in the environment of a child of `lab.spawn`. */
export const LINK_VARIABLE = "AGENTLAB_LINK";

export const BRIDGE_KEY_PREFIX = "agentlab-";
export const KEY_HEADER = "x-agentlab-key";
export const URL_HEADER = "x-agentlab-url";
export const SPAN_HEADER = "x-agentlab-span";

/** How a child process reaches its result. */
export interface Link {
  endpoint: string;
  key: string;
  /** The file to which it appends `Report`s. A write to a file survives a SIGKILL that comes straight after it. */
  reports: string;
  /** The endings of the URLs that may be model calls. */
  modelPaths: string[];
  /** The URL prefixes that had a stub when the child started. */
  stubbed: string[];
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

/** A fetch that hands calls to the result's tap: all of them, or only those that are stubbed or may be model calls. */
export function forwardingFetch(link: Link, next: typeof fetch, span?: () => number | undefined): typeof fetch {
  return async (input: FetchInput, init?: RequestInit) => {
    const call = readFetchCall(input, init);
    const id = span?.();
    const wanted =
      id === undefined
        ? (postsTo(call, link.modelPaths) && call.url.origin !== link.endpoint) ||
          link.stubbed.some((prefix) => call.url.href.startsWith(prefix))
        : call.url.protocol.startsWith("http");
    if (!wanted) return next(input, init);
    const request = new Request(input, init);
    const headers = new Headers(request.headers);
    headers.set(KEY_HEADER, link.key);
    if (call.url.origin !== link.endpoint) headers.set(URL_HEADER, request.url);
    if (id !== undefined) headers.set(SPAN_HEADER, `${process.pid}:${id}`);
    const body = request.body && (await request.arrayBuffer());
    return next(link.endpoint + call.url.pathname, { method: call.method, headers, body, signal: call.signal });
  };
}
