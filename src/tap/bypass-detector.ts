// Notices model calls that get past the tap. Only their address and headers can be seen, and they cannot be stopped.

import { AsyncLocalStorage } from "node:async_hooks";
import { subscribe, unsubscribe } from "node:diagnostics_channel";
import type { ClientRequest } from "node:http";
import { objectOf } from "../base/json.ts";
import { otherFormat } from "../protocol/dialects.ts";
import type { FetchInput, TapInit } from "./fetch-call.ts";
import { SEEN } from "./transports/serve.ts";

export interface Sighting {
  method: string;
  host: string;
  path: string;
  /** Their names, or any text that has those. */
  headers: string;
}

const MODEL_PATH =
  /\/chat\/completions$|\/(v1|openai)\/(responses|embeddings|completions)$|\/v1\/messages$|\/ai\/language-model$|\/model\/.+\/converse(-stream)?$|:(streamG|g)enerateContent$/;
const MODEL_SERVER = /^(api\.cohere\.(com|ai)|[^/]+:11434)\/(v[12]|api)\/(chat|generate)$/;
/** Its client connects before it says what for. */
export const BEDROCK_HOST: RegExp = /(^|\.)bedrock-runtime[.-]/;
/** These are reached by gRPC too, of which only the connection shows. */
const MODEL_HOST = /^generativelanguage\.googleapis\.com$|aiplatform\.googleapis\.com$/;

export const unreadMessage = (format: string, address: string): string =>
  `A model call to ${address} is in ${format} format, which agentlab does not read, so nothing in it can be judged. Have the agent use Chat Completions, which most providers also offer, or another dialect that agentlab reads.`;

const bypassMessage = (address: string, way: string): string =>
  `A model call to ${address} got past agentlab's tap, ${way}, so nothing in it can be judged. Give its client \`fetch: lab.fetch\`, or start its program with lab.spawn.`;

/** Why a request that the tap did not get errors its result, if it is a model call. */
export function problemWith({ method, host, path: target, headers }: Sighting, way: string): string | undefined {
  const path = target.replace(/\/?(\?.*)?$/s, "");
  const address = host + path;
  if (/sec-websocket/i.test(headers))
    return /\/(v1|openai)\/(realtime|responses)$|BidiGenerateContent/.test(path)
      ? unreadMessage("a WebSocket", address)
      : undefined;
  if (method !== "POST") return undefined;
  const format = otherFormat(path);
  if (format) return unreadMessage(format, address);
  const anthropic = path.endsWith("/messages") && /anthropic-version/i.test(headers);
  return anthropic || MODEL_PATH.test(path) || MODEL_SERVER.test(address) ? bypassMessage(address, way) : undefined;
}

/** `onHeaders` gets the headers that really went out, which are more than fetch was given. */
export type Network = (
  input: FetchInput,
  init?: TapInit,
  onHeaders?: (headers: Record<string, string>) => void,
) => Promise<Response>;

export interface Lookout {
  /** Node's own fetch, for the requests that the tap has seen. */
  network: Network;
  /** Whether the running code is sending a request that the tap has seen. */
  isCleared(): boolean;
  /** Call it for each connection that is made. */
  sawHost(host: string): void;
  /** The connection that `send` makes at once is for a request that is known to be no model call. */
  letPass(send: () => void): void;
  stop(): void;
}

/** `ours` is the host of an endpoint that leads to the tap. */
export function watchForUnseenCalls(onUnseen: (message: string) => void, ours?: string): Lookout {
  const { fetch } = globalThis;
  const clearance = new AsyncLocalStorage<{ onHeaders?: Parameters<Network>[2] }>();
  const listeners = new WeakMap<object, Parameters<Network>[2]>();
  // Not a clearance, which the request's callbacks would inherit.
  let isPassing = false;
  const saw = (sighting: Sighting, way: string): void => {
    const problem = !clearance.getStore() && sighting.host !== ours && problemWith(sighting, way);
    if (problem) onUnseen(problem);
  };
  const channels = Object.entries({
    "http.client.request.start": (message: unknown) => {
      // Node documents the message of each channel.
      const { request } = message as { request: ClientRequest };
      if (SEEN in request) return;
      const [host, headers] = [String(request.getHeader("host") ?? request.host), request.getHeaderNames().join()];
      saw({ method: request.method, host, path: request.path, headers }, "by node:http on a socket of its own");
    },
    "undici:request:create": (message: unknown) => {
      const request = objectOf(objectOf(message).request);
      const { method, origin, path, headers } = request;
      listeners.set(request, clearance.getStore()?.onHeaders);
      const host = String(origin).replace(/^\w+:\/\/|\/$/g, "");
      saw({ method: String(method), host, path: String(path), headers: String(headers) }, "by a fetch of its own");
    },
    "undici:client:sendHeaders": (message: unknown) => {
      const { request, headers } = objectOf(message);
      const lines = [...String(headers).matchAll(/^([\w-]+): (.*?)\r?$/gm)];
      listeners.get(objectOf(request))?.(
        Object.fromEntries(lines.map(([, name = "", value = ""]) => [name.toLowerCase(), value])),
      );
    },
  });
  for (const [name, listener] of channels) subscribe(name, listener);
  return {
    network: (input, init, onHeaders) => clearance.run({ onHeaders }, init?.carrier ?? fetch, input, init),
    isCleared: () => clearance.getStore() !== undefined,
    sawHost(host) {
      if ((MODEL_HOST.test(host) || BEDROCK_HOST.test(host)) && !clearance.getStore() && !isPassing)
        onUnseen(bypassMessage(host, "on a connection of its own"));
    },
    letPass(send) {
      isPassing = true;
      try {
        send();
      } finally {
        isPassing = false;
      }
    },
    stop() {
      for (const [name, listener] of channels) unsubscribe(name, listener);
    },
  };
}
