// A Node child's end of the link: it hands calls to the result's tap, and under live sends them on when the tap asks.

import { endpointOf } from "../../protocol/dialects.ts";
import { hasStandIn } from "../built-in-answers.ts";
import type { Network } from "../bypass-detector.ts";
import { mayBeModelCall, pathOf, readFetchCall, type TapInit } from "../fetch-call.ts";
import { isBlocked } from "../guard.ts";
import { outbound } from "../transports/outbound.ts";
import { listenOnLoopback, sendByHttp, serve } from "../transports/serve.ts";
import { KEY_HEADER, type Link, RELAY_HEADER, SPAN_HEADER, URL_HEADER } from "./link.ts";

export const isForTap = (link: Link, method: string, url: URL, contentType: string): boolean =>
  mayBeModelCall(method, url, contentType) ||
  hasStandIn(url) ||
  (isBlocked(url.hostname, link.recordedBut) && !contentType.startsWith("application/grpc")) ||
  link.stubbed.some((prefix) => url.href.startsWith(prefix));

/** Only this process has its client's proxy and certificates. Returns the port at which the tap can use them. */
async function openRelay(link: Link, network: Network, own: TapInit): Promise<{ port: number; close(): void }> {
  const { server, port } = await listenOnLoopback((request, response) => {
    const send: Parameters<typeof serve>[2] = async ({
      headers: { [KEY_HEADER]: key, [URL_HEADER]: address = "", ...headers },
      ...init
    }) => {
      if (key !== link.key) return new Response(null, { status: 401 });
      const url = new URL(address);
      // The tap follows a model call's redirects, so that no key goes with them.
      const redirect = endpointOf(init.method, pathOf(url)) ? "manual" : own.redirect;
      return network(url, await outbound(url, { ...own, ...init, headers, redirect }, process.env));
    };
    serve(request, response, send).catch(() => response.destroy());
  });
  return { port, close: () => server.close() };
}

export function forwardingFetch(link: Link, next: typeof fetch, network: Network): typeof fetch {
  return async (input, init?: TapInit) => {
    const { url, method, signal } = readFetchCall(input, init);
    const headers = new Headers(init?.headers ?? (input instanceof Request ? input.headers : undefined));
    const type = headers.get("content-type") ?? "";
    if (!url.protocol.startsWith("http") || !(headers.has(SPAN_HEADER) || isForTap(link, method, url, type)))
      return next(input, init);
    const request = new Request(input, { ...init, headers });
    const body = request.body && (await request.arrayBuffer());
    const toEndpoint = url.origin === link.endpoint;
    const own = { ...init, ...(toEndpoint && { carrier: undefined }) };
    const relay = link.mode === "live" ? await openRelay(link, network, own) : undefined;
    const added = {
      [KEY_HEADER]: link.key,
      ...(!toEndpoint && { [URL_HEADER]: url.href }),
      ...(relay && { [RELAY_HEADER]: String(relay.port) }),
    };
    const { hostname, port } = new URL(link.endpoint);
    const sent = { method, headers: { ...Object.fromEntries(request.headers), ...added }, body, signal };
    return sendByHttp({ hostname, port, path: url.pathname + url.search, agent: false }, sent).finally(() =>
      relay?.close(),
    );
  };
}
