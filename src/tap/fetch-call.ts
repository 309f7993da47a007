import { memoByText, memoLast } from "../base/memo.ts";
import { type Secret, secretsInHeaders, secretsInUrl } from "../secrets/find.ts";
import { header } from "../secrets/names.ts";

export type FetchInput = string | URL | Request;

export interface TapInit extends RequestInit {
  /** Sends the request the way its client would have. It is set for `node:http`, HTTP/2 and child processes. */
  carrier?: typeof fetch;
  /** The carrier would use Node's default agent, so the environment's proxy may be used instead. */
  hasDefaultAgent?: boolean;
  /** The body of a GET, which `fetch` does not take. Elasticsearch's clients send one. */
  getBody?: Uint8Array<ArrayBuffer>;
  /** The client reads the response from a socket, and so relies on its `content-length`. */
  isOnSocket?: boolean;
  /** It may leave even while other requests are offline, as a model call does under `--replay-tools`. */
  isApproved?: boolean;
  /** A program sent it to a base URL that agentlab set. */
  isForProvider?: boolean;
}

/** A call to fetch, with its parts in one form. */
export interface FetchCall {
  input: FetchInput;
  init?: TapInit;
  url: URL;
  method: string;
  headers: Record<string, string>;
  signal?: AbortSignal | null;
}

export function readFetchCall(input: FetchInput, init?: RequestInit): FetchCall {
  const request = input instanceof Request ? input : undefined;
  const method = (init?.method ?? request?.method ?? "GET").toUpperCase();
  const headers = headersOf({ input, init });
  return {
    input,
    init,
    url: new URL(request?.url ?? String(input)),
    method,
    headers,
    signal: init?.signal ?? request?.signal,
  };
}

export const pathOf = ({ pathname }: URL): string => pathname.replace(/\/$/, "");

/** Headers as they are stored. A withheld value is `null`. */
type Recorded = Record<string, string | null>;

export const recordedRequestHeaders: (headers: Record<string, string>) => Recorded = memoLast((headers) =>
  Object.fromEntries(
    Object.entries(headers).map(([name, value]) => [name, header.isHarmlessInRequest(name) ? value : null]),
  ),
);

export const recordedResponseHeaders = (headers: [string, string][]): Recorded =>
  Object.fromEntries(headers.map(([name, value]) => [name, header.isSensitiveInResponse(name) ? null : value]));

function headersOf({ input, init }: Pick<FetchCall, "input" | "init">): Record<string, string> {
  const given = init?.headers ?? (input instanceof Request ? input.headers : {});
  return Object.fromEntries(given instanceof Headers ? given : new Headers(given));
}

const [inHeaders, inUrl] = [memoLast(secretsInHeaders), memoByText(secretsInUrl)];

export const secretsInCall = ({ headers, url }: FetchCall): Secret[] => [...inHeaders(headers), ...inUrl(url.href)];
