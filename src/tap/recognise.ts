import { HarnessError } from "../base/errors.ts";
import { isObject, objectOf, parseJson } from "../base/json.ts";
import { endpointOf, isUnknownFormat, otherFormat, received } from "../protocol/dialects.ts";
import { unreadMessage } from "./bypass-detector.ts";
import { type FetchCall, headersOf, isForeignJson, mayBeModelCall, pathOf } from "./fetch-call.ts";
import type { ModelRequest } from "./responder.ts";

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

/** The request to a model or one of its services that a call is, if it is one. It throws for one in a format that is not read. */
export async function recognise(call: FetchCall): Promise<ModelRequest | undefined> {
  const { method, url, init } = call;
  const [path, headers] = [pathOf(url), headersOf(call)];
  const contentType =
    typeof init?.body === "string" ? (init.body.includes('"messages"') ? "json" : "") : (headers["content-type"] ?? "");
  if (!mayBeModelCall(method, url, contentType)) return undefined;
  const route = endpointOf(method, path);
  const text = await bodyText(call);
  const body = route?.service?.replyId ? {} : parseJson(text);
  if (route && isObject(body) && ((route.service ?? route.dialect).recognises?.(body) ?? true))
    return { ...route, ...received(route.dialect, { url, headers, body }), method, text, init: call.init };
  const format =
    (route && headers["content-encoding"] && "a compressed") ||
    otherFormat(path, objectOf(body)) ||
    (isForeignJson(url, contentType) && isUnknownFormat(path, objectOf(body)) && "an unknown");
  if (format) throw new HarnessError(`${unreadMessage(format, url.host + path)} It was not sent.`);
  return undefined;
}
