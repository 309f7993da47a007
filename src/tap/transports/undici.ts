// Brings the undici package's own `fetch` and `request` to the tap, where they use the global dispatcher.

import { AsyncResource } from "node:async_hooks";
import { randomUUID } from "node:crypto";
import { isObject } from "../../base/json.ts";
import { needsTap } from "../route.ts";
import { type Dispatcher, GLOBAL_DISPATCHER } from "./outbound.ts";
import { type Interception, listenOnLoopback, serve } from "./serve.ts";

interface Options {
  origin: string | URL;
  path: string;
  method: string;
  headers?: unknown;
  upgrade?: unknown;
  maxRedirections?: number;
}

const ORIGINAL: unique symbol = Symbol("original");
/** undici 8 keeps its global dispatcher under a second key. */
const KEYS = [GLOBAL_DISPATCHER, Symbol.for("undici.globalDispatcher.2")];
/** Whether Node's own undici also takes the handlers of undici 8. */
const SPEAKS_BOTH = Number.parseInt(process.versions.undici ?? "", 10) >= 7;

function contentTypeIn(headers: unknown): string | undefined {
  // undici takes headers as an object, as pairs, or as one flat list.
  const list = (
    isObject(headers) && !(Symbol.iterator in headers) ? Object.entries(headers) : [...Object(headers ?? [])]
  ).flat();
  return String(list.find((_, at) => /^content-type$/i.test(list[at - 1])) ?? "");
}

/** Wraps a dispatcher, so that a request which the tap is to answer goes to a loopback server by `direct`. */
function tapped(before: Dispatcher, direct: Dispatcher, { route, fetch }: Interception): Dispatcher {
  function dispatch(options: Options, handler: object): boolean {
    const { method, origin, upgrade, headers, maxRedirections } = options;
    const url = new URL(new URL(origin).origin + options.path);
    // A `MockAgent` answers the agent's other JSON itself, so that need not be read as a possible model call.
    const contentType = Reflect.get(before, "isMockActive") ? "" : contentTypeIn(headers);
    if (upgrade || !needsTap(route({ method, url, contentType }))) return before.dispatch(options, handler);
    const [inContext, path] = [AsyncResource.bind(fetch), `/${randomUUID()}`];
    const redirect = maxRedirections ? "follow" : "manual";
    const listening = listenOnLoopback(async (request, response) => {
      // With its `query` option, undici adds the query only as it sends.
      const { pathname, search } = new URL(request.url ?? "", url);
      if (pathname !== path) return void request.destroy();
      response.setHeader("connection", "close");
      await serve(request, response, (init) => inContext(url.href + search, { ...init, redirect })).catch(() =>
        response.destroy(),
      );
      (await listening).server.close();
    });
    void listening.then(({ server, port }) => {
      server.unref();
      direct.dispatch({ ...options, origin: `http://127.0.0.1:${port}`, path, maxRedirections: 0 }, handler);
    });
    return true;
  }

  const get = (target: Dispatcher, key: PropertyKey): unknown =>
    key === ORIGINAL ? before : key === "dispatch" ? dispatch : Reflect.get(target, key);
  return new Proxy(before, { get });
}

const dispatcherAt = (key: symbol): (Dispatcher & { [ORIGINAL]?: Dispatcher }) | undefined =>
  Object.getOwnPropertyDescriptor(globalThis, key)?.value;

/** The first global dispatcher. Unlike one that the agent sets later, it is no proxy or mock. */
let nodesOwn: Dispatcher | undefined;

/** Taps each global dispatcher that is not tapped yet. */
export function tapUndici(interception: Interception): void {
  // Node makes the global dispatcher when it first needs any class of fetch's.
  void Headers;
  nodesOwn ??= dispatcherAt(GLOBAL_DISPATCHER);
  for (const key of KEYS) {
    const dispatcher = dispatcherAt(key);
    const direct = key === GLOBAL_DISPATCHER || SPEAKS_BOTH ? nodesOwn : undefined;
    if (dispatcher && !dispatcher[ORIGINAL])
      Reflect.set(globalThis, key, tapped(dispatcher, direct ?? dispatcher, interception));
    // Before Node 26, undici 8 finds its key empty when it is imported, and then replaces both dispatchers.
    const get = (): void => queueMicrotask(() => dispatcherAt(key) && tapUndici(interception));
    if (!(key in globalThis)) Object.defineProperty(globalThis, key, { get, configurable: true });
  }
}

export function untapUndici(): void {
  for (const key of KEYS) {
    const dispatcher = dispatcherAt(key);
    if (dispatcher) Reflect.set(globalThis, key, dispatcher[ORIGINAL] ?? dispatcher);
    else Reflect.deleteProperty(globalThis, key);
  }
}
