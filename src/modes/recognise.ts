import { DIALECTS } from "../protocol/dialects.ts";
import { EMBEDDINGS_PATH } from "../protocol/embeddings.ts";
import { isObject, parseJson } from "../protocol/json.ts";
import { headersOf } from "./headers.ts";
import type { ModelRequest } from "./responder.ts";

export type FetchInput = string | URL | Request;

/** A call to fetch, with its parts in one form. */
export interface FetchCall {
  input: FetchInput;
  init?: RequestInit;
  url: URL;
  method: string;
  signal?: AbortSignal | null;
}

export function readFetchCall(input: FetchInput, init?: RequestInit): FetchCall {
  const request = input instanceof Request ? input : undefined;
  const method = (init?.method ?? request?.method ?? "GET").toUpperCase();
  return { input, init, url: new URL(request?.url ?? String(input)), method, signal: init?.signal ?? request?.signal };
}

const pathOf = (url: URL): string => url.pathname.replace(/\/$/, "");

export function mayBeModelCall({ url, method }: FetchCall): boolean {
  const endings = [EMBEDDINGS_PATH, ...DIALECTS.map((dialect) => dialect.path)];
  return method === "POST" && endings.some((ending) => pathOf(url).endsWith(ending));
}

/** Reads the body in a way that leaves the call fit to be sent. */
async function bodyText(call: FetchCall): Promise<string> {
  const body = call.init?.body;
  if (typeof body === "string") return body;
  if (body instanceof FormData) return "";
  if (body == null) return call.input instanceof Request ? call.input.clone().text() : "";
  const bytes = await new Response(body).arrayBuffer();
  if (Symbol.asyncIterator in body) call.init = { ...call.init, body: bytes };
  return new TextDecoder().decode(bytes);
}

/** The model or embeddings request that a call is, if it is one. */
export async function recognise(call: FetchCall): Promise<ModelRequest | undefined> {
  if (!mayBeModelCall(call)) return undefined;
  const text = await bodyText(call);
  const body = parseJson(text);
  const dialect = DIALECTS.find((each) => pathOf(call.url).endsWith(each.path));
  if (!isObject(body) || !(dialect ? dialect.recognises(body) : "input" in body)) return undefined;
  return { dialect, url: call.url, headers: headersOf(call.input, call.init), body, text, init: call.init };
}

const TRACE_UPLOADS = [/\/v1\/traces\/ingest$/, /smith\.langchain\.com(\/api\/v1)?\/runs(\/batch|\/multipart)?$/];

/** Some SDKs send traces to their vendor whatever their base URL. */
export const isTraceUpload = ({ url, method }: FetchCall): boolean =>
  method === "POST" && TRACE_UPLOADS.some((pattern) => pattern.test(url.host + url.pathname));
