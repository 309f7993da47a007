// Sends live model calls through the proxy that the environment names, and without Node's own timeouts.
import { once } from "node:events";
import http from "node:http";
import https from "node:https";
import type { Duplex } from "node:stream";
import { connect } from "node:tls";
import { isThisMachine } from "../../base/hosts.ts";
import { type Environment, userInfo } from "../../secrets/find.ts";
import type { TapInit } from "../fetch-call.ts";

export interface Dispatcher {
  dispatch(options: object, handler: object): boolean;
}

export const GLOBAL_DISPATCHER: symbol = Symbol.for("undici.globalDispatcher.1");

/** `NO_PROXY` lists hosts, each with its subdomains and perhaps a port. This machine is never reached through a proxy. */
function proxyFor({ protocol, hostname, port }: URL, env: Environment): string | undefined {
  const read = (name: string): string => env[name] || env[name.toUpperCase()] || "";
  const isExempt = read("no_proxy")
    .toLowerCase()
    .split(/[\s,]+/)
    .some((entry) => {
      const [, host, only] = /^\*?\.?(.*?)(?::(\d+))?$/.exec(entry) ?? [];
      const fits = host && `.${hostname}`.endsWith(`.${host}`);
      return entry === "*" || (fits && (!only || only === (port || (protocol === "https:" ? "443" : "80"))));
    });
  const proxy = read(`${protocol.slice(0, -1)}_proxy`);
  return proxy && !isExempt && !isThisMachine(hostname) ? proxy.replace(/^(?!\w+:\/\/)/, "http://") : undefined;
}

/** The fetch options for sending a request. A client's own proxy or transport wins over the environment's proxy. */
export async function outbound(url: URL, init: TapInit, env: Environment): Promise<TapInit> {
  const given: Dispatcher | undefined = Reflect.get(init, "dispatcher");
  const proxy = given ? undefined : proxyFor(url, env);
  if (init.carrier && !(proxy && init.hasDefaultAgent)) return init;
  // Each call gets its own proxy agent, which keeps no connection open.
  const proxied = proxy ? new (await import("undici")).ProxyAgent({ uri: proxy, pipelining: 0 }) : undefined;
  const dispatcher: Dispatcher = {
    // By default Node abandons a reply after 300 s, and the client would then retry and pay again.
    dispatch: (options, handler) =>
      (given ?? proxied ?? Reflect.get(globalThis, GLOBAL_DISPATCHER)).dispatch(
        { ...options, headersTimeout: 0, bodyTimeout: 0 },
        handler,
      ),
  };
  return Object.assign({}, init, { dispatcher, carrier: undefined });
}

/** For a transport that cannot use a dispatcher: a connection through the proxy, if the address has one. */
export async function tunnelTo(url: URL, env: Environment): Promise<Duplex | undefined> {
  const address = proxyFor(url, env);
  if (!address) return undefined;
  const proxy = new URL(address);
  const path = `${url.hostname}:${url.port || (url.protocol === "https:" ? 443 : 80)}`;
  const headers = { host: path, ...(proxy.username && { "proxy-authorization": `Basic ${btoa(userInfo(proxy))}` }) };
  const transport = proxy.protocol === "https:" ? https : http;
  const request = transport.request(proxy.origin, { method: "CONNECT", path, headers });
  const [{ statusCode }, socket, head] = await once(request.end(), "connect");
  if (statusCode !== 200) {
    socket.destroy();
    throw new Error(`The proxy at ${proxy.host} answered ${statusCode} for ${path}.`);
  }
  socket.unshift(head);
  return url.protocol === "https:" ? connect({ socket, servername: url.hostname, ALPNProtocols: ["h2"] }) : socket;
}
