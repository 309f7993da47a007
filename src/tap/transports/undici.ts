// Brings the undici package's own `fetch` and `request` to the tap, where they use the global dispatcher.
import { AsyncResource } from "node:async_hooks";
import { randomUUID } from "node:crypto";
import { type Dispatcher, GLOBAL_DISPATCHER } from "./outbound.ts";
import { type Diversion, listenOnLoopback, serve } from "./serve.ts";

interface Options {
  origin: string | URL;
  path: string;
  method: string;
  upgrade?: unknown;
}

/** A request that is wanted goes to a server of its own on this machine. Returns its undoing. */
export function tapUndici(wants: (url: URL) => boolean, fetch: Diversion["fetch"]): () => void {
  // Node makes the global dispatcher when it first needs any class of fetch's.
  new Headers();
  const before: Dispatcher = Reflect.get(globalThis, GLOBAL_DISPATCHER);

  function dispatch(options: Options, handler: object): boolean {
    const url = new URL(new URL(options.origin).origin + options.path);
    if (options.upgrade || !wants(url)) return before.dispatch(options, handler);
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

  const get = (target: Dispatcher, key: keyof Dispatcher): unknown => (key === "dispatch" ? dispatch : target[key]);
  const tapped = new Proxy(before, { get });
  Reflect.set(globalThis, GLOBAL_DISPATCHER, tapped);
  return () =>
    Reflect.get(globalThis, GLOBAL_DISPATCHER) === tapped && Reflect.set(globalThis, GLOBAL_DISPATCHER, before);
}
