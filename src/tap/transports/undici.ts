// Brings the undici package's own `fetch` and `request` to the tap, where they use the global dispatcher.

import { AsyncResource } from "node:async_hooks";
import { randomUUID } from "node:crypto";
import { isObject } from "../../base/json.ts";
import { type Dispatcher, GLOBAL_DISPATCHER } from "./outbound.ts";
import { type Interception, listenOnLoopback, serve } from "./serve.ts";

interface Options {
  origin: string | URL;
  path: string;
  method: string;
  headers?: unknown;
  upgrade?: unknown;
}

const TAPPED = Symbol("tapped");

function contentTypeIn(headers: unknown): string | undefined {
  // undici takes headers as an object, as pairs, or as one flat list.
  const list = (
    isObject(headers) && !(Symbol.iterator in headers) ? Object.entries(headers) : [...Object(headers ?? [])]
  ).flat();
  return String(list.find((_, at) => /^content-type$/i.test(list[at - 1])) ?? "");
}

/** A request that the tap is to answer goes to a loopback server. Returns a function that removes the patch, if one was needed. */
export function tapUndici({ route, fetch }: Interception): (() => void) | undefined {
  // Node makes the global dispatcher when it first needs any class of fetch's.
  void Headers;
  const before: Dispatcher = Reflect.get(globalThis, GLOBAL_DISPATCHER);
  if (Reflect.get(before, TAPPED)) return undefined;

  function dispatch(options: Options, handler: object): boolean {
    const { method, origin, upgrade, headers } = options;
    const url = new URL(new URL(origin).origin + options.path);
    // A request that is blocked goes on to its socket, where the guard stops it as a failed connection.
    if (upgrade || ["pass", "block"].includes(route({ method, url, contentType: contentTypeIn(headers) })))
      return before.dispatch(options, handler);
    const [inContext, path] = [AsyncResource.bind(fetch), `/${randomUUID()}`];
    const listening = listenOnLoopback(async (request, response) => {
      // With its `query` option, undici adds the query only as it sends.
      const { pathname, search } = new URL(request.url ?? "", url);
      if (pathname !== path) return void request.destroy();
      response.setHeader("connection", "close");
      await serve(request, response, (init) => inContext(url.href + search, { ...init, redirect: "manual" })).catch(
        () => response.destroy(),
      );
      (await listening).server.close();
    });
    void listening.then(({ server, port }) => {
      server.unref();
      before.dispatch({ ...options, origin: `http://127.0.0.1:${port}`, path }, handler);
    });
    return true;
  }

  const get = (target: Dispatcher, key: PropertyKey): unknown =>
    key === TAPPED || (key === "dispatch" ? dispatch : Reflect.get(target, key));
  const tapped = new Proxy(before, { get });
  Reflect.set(globalThis, GLOBAL_DISPATCHER, tapped);
  return () =>
    Reflect.get(globalThis, GLOBAL_DISPATCHER) === tapped && Reflect.set(globalThis, GLOBAL_DISPATCHER, before);
}
