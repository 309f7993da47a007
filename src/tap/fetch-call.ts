import { endpointOf, mayBeOtherFormat } from "../protocol/dialects.ts";
import { type Secret, secretsInHeaders, secretsInUrl } from "../secrets/find.ts";
import { isAllowed } from "./guard.ts";

export type FetchInput = string | URL | Request;

export interface TapInit extends RequestInit {
  /** For a request that did not come by this process's fetch: the client's own way to its server. */
  carrier?: typeof fetch;
  /** The carrier is only Node's default agent, so the environment's proxy may take its place. */
  hasDefaultAgent?: boolean;
  /** The caller reads the response only with `text()`, so a body that is already whole needs no stream. */
  readsText?: boolean;
}

/** A call to fetch, with its parts in one form. */
export interface FetchCall {
  input: FetchInput;
  init?: TapInit;
  url: URL;
  method: string;
  signal?: AbortSignal | null;
}

export function readFetchCall(input: FetchInput, init?: RequestInit): FetchCall {
  const request = input instanceof Request ? input : undefined;
  const method = (init?.method ?? request?.method ?? "GET").toUpperCase();
  return { input, init, url: new URL(request?.url ?? String(input)), method, signal: init?.signal ?? request?.signal };
}

export const pathOf = ({ pathname }: URL): string => pathname.replace(/\/$/, "");

// A request's values are kept by allow-list. A response has more kinds of useful header, so it has a deny-list.
const HARMLESS_IN_REQUEST =
  /^(accept(-encoding|-language)?|content-(type|length)|connection|host|user-agent|sec-fetch-mode|anthropic-(version|beta)|openai-beta|ai-language-model-[a-z-]+|ai-gateway-protocol-version|x-stainless-[a-z-]+)$/;
const SENSITIVE_IN_RESPONSE =
  /cookie|auth|key|token(?!s)|secret|passw|credential|session|account|organi[sz]ation|\borg\b|project|workspace|tenant|team|user|customer|email|subscription/;

type Recorded = Record<string, string | null>;

export const isHarmlessHeader = (name: string): boolean => HARMLESS_IN_REQUEST.test(name);

export const isSensitiveInResponse = (name: string): boolean => SENSITIVE_IN_RESPONSE.test(name);

export const recordedRequestHeaders = (headers: Record<string, string>): Recorded =>
  Object.fromEntries(Object.entries(headers).map(([name, value]) => [name, isHarmlessHeader(name) ? value : null]));

export const recordedResponseHeaders = (headers: [string, string][]): Recorded =>
  Object.fromEntries(headers.map(([name, value]) => [name, isSensitiveInResponse(name) ? null : value]));

/** Headers that are frozen, as `lab`'s own are, are read only once. */
const readHeaders = new WeakMap<object, Record<string, string>>();

export function headersOf({ input, init }: FetchCall): Record<string, string> {
  const given = init?.headers ?? (input instanceof Request ? input.headers : {});
  if (given instanceof Headers) return Object.fromEntries(given);
  const headers = readHeaders.get(given) ?? Object.fromEntries(new Headers(given));
  if (Object.isFrozen(given)) readHeaders.set(given, headers);
  return headers;
}

export const secretsInCall = (call: FetchCall): Secret[] => [
  ...secretsInHeaders(headersOf(call)),
  ...secretsInUrl(call.url.href),
];

/** A server on this machine may be the user's own, whose model calls are seen when it makes them. */
export const isForeignJson = (url: URL, contentType: string): boolean =>
  /json/.test(contentType) && !isAllowed(url.hostname, []);

/** Whether a request with this address may be a model call, so that its body decides. */
export const mayBeModelCall = (method: string, url: URL, contentType: string): boolean =>
  endpointOf(method, pathOf(url)) !== undefined ||
  (method === "POST" && (mayBeOtherFormat(pathOf(url)) || isForeignJson(url, contentType)));
