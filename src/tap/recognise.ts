import { HarnessError } from "../base/errors.ts";
import { isObject, objectOf, parseJson } from "../base/json.ts";
import { DIALECTS, isUnknownFormat, mayBeOtherFormat, otherFormat } from "../protocol/dialects.ts";
import { EMBEDDINGS_PATH } from "../protocol/embeddings.ts";
import { type FetchCall, headersOf, postsTo } from "./fetch-call.ts";
import { isAllowed } from "./guard.ts";
import type { ModelRequest } from "./responder.ts";
import { unreadMessage } from "./unseen.ts";

export const MODEL_PATHS: string[] = [EMBEDDINGS_PATH, ...DIALECTS.map((dialect) => dialect.path)];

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

/** The model or embeddings request that a call is, if it is one. It throws for one in a format that is not read. */
export async function recognise(call: FetchCall): Promise<ModelRequest | undefined> {
  const { method, url, init } = call;
  const path = url.pathname.replace(/\/$/, "");
  const known = postsTo(call, MODEL_PATHS);
  if (method !== "POST") return undefined;
  const headers = headersOf(call);
  const mayConverse =
    typeof init?.body === "string" ? init.body.includes('"messages"') : /json/.test(headers["content-type"] ?? "");
  // A server on this machine may be the user's own, whose model calls are seen when it makes them.
  const foreign = mayConverse && !isAllowed(url.hostname, []);
  if (!(known || foreign || mayBeOtherFormat(path))) return undefined;
  const text = await bodyText(call);
  const body = parseJson(text);
  const dialect = DIALECTS.find((each) => postsTo(call, [each.path]));
  if (known && isObject(body) && (dialect ? dialect.recognises(body) : "input" in body)) {
    const unread = dialect?.unread?.(body);
    if (!unread) return { dialect, url, headers, body, text, init: call.init };
    throw new HarnessError(
      `A model call to ${url.host + path} has ${unread.form}, a format that agentlab does not read, so its reply could not be judged. It was not sent. ${unread.instead}.`,
    );
  }
  const format =
    (known && headers["content-encoding"] && "a compressed") ||
    otherFormat(path, objectOf(body)) ||
    (foreign && isUnknownFormat(path, objectOf(body)) && "an unknown");
  if (format) throw new HarnessError(`${unreadMessage(format, url.host + path)} It was not sent.`);
  return undefined;
}

const OPENAI_TRACES = /\/v1\/traces\/ingest$/;
const LANGSMITH_TRACES = /smith\.langchain\.com(\/api\/v1)?\/runs(\/batch|\/multipart)?$/;

/**
 * Whether a call is an SDK's trace upload that must go nowhere. `@openai/agents` sends conversations to OpenAI whatever
 * its base URL, which someone who has sent the agent to another model does not expect.
 */
export function isUnwantedUpload(
  { url, method }: FetchCall,
  { live, redirect }: { live: boolean; redirect: boolean },
): boolean {
  const unwanted = live ? (redirect ? [OPENAI_TRACES] : []) : [OPENAI_TRACES, LANGSMITH_TRACES];
  return method === "POST" && unwanted.some((pattern) => pattern.test(url.host + url.pathname));
}
