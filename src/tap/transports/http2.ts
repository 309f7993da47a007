// Brings `node:http2` to the tap. A stream that the tap is to answer goes to a server in memory, on a session of its own.

import { AsyncResource } from "node:async_hooks";
import http2, { type ClientHttp2Session, type Http2Server, type OutgoingHttpHeaders } from "node:http2";
import { syncBuiltinESMExports } from "node:module";
import { Duplex } from "node:stream";
import { isObject, objectOf } from "../../base/json.ts";
import { tunnelTo } from "./outbound.ts";
import { bytesOf, causeOf, fetchFailure, headersFor, type Interception, responseOf, serve } from "./serve.ts";

type Connect = typeof http2.connect;

function sessionInMemory(connect: Connect, origin: URL, server: Http2Server): ClientHttp2Session {
  const pass = (to: number, chunk: Buffer | null, done: () => void): void =>
    process.nextTick(() => {
      ends[to]?.push(chunk);
      done();
    });
  const end = (other: number): Duplex =>
    new Duplex({
      read() {},
      write: (chunk, _encoding, done) => pass(other, chunk, done),
      final: (done) => pass(other, null, done),
    });
  const ends: [Duplex, Duplex] = [end(1), end(0)];
  server.emit("connection", ends[1]);
  return connect(origin, { createConnection: () => ends[0] }).on("error", () => undefined);
}

/** Sends a request on with its original pseudo-headers and host, which a signature may cover. */
function sendByHttp2(session: ClientHttp2Session, original: OutgoingHttpHeaders, init: RequestInit): Promise<Response> {
  const pseudo = Object.entries(original).filter(([name]) => name.startsWith(":") || name === "host");
  const signal = init.signal ?? undefined;
  return new Promise((resolve, reject) => {
    const fail = (error: unknown): void => reject(fetchFailure(error, signal));
    const stream = session
      .on("error", fail)
      .request({ ...Object.fromEntries(pseudo), ...headersFor(init) }, { signal });
    stream.on("response", (headers) => resolve(responseOf(Number(headers[":status"]), headers, stream, signal)));
    stream.on("error", fail).on("close", () => {
      session.close();
      fail(new Error("The stream closed with no response."));
    });
    if (!stream.writableEnded) stream.end(bytesOf(init));
  });
}

/** Returns a function that removes the patch. */
export function tapHttp2(interception: Interception): () => void {
  const { connect } = http2;

  function tapped(authority: string | URL, ...rest: unknown[]): ClientHttp2Session {
    const open = (...more: unknown[]): ClientHttp2Session => Reflect.apply(connect, http2, [authority, ...more]);
    if (!URL.canParse(String(authority))) return open(...rest);
    const origin = new URL(authority);
    const isDeferred = interception.defersConnection(origin);
    // A client connects before it sends a request. That may be a model call, which is answered even if its host is
    // blocked.
    const isBlocked = !isDeferred && interception.route({ method: "GET", url: origin }) === "block";
    const session = isDeferred || isBlocked ? sessionInMemory(connect, origin, http2.createServer()) : open(...rest);
    let wasAsked = false;
    if (isBlocked) process.nextTick(() => wasAsked || session.destroy(interception.block(origin.hostname)));
    if (isDeferred)
      for (const listener of rest) if (typeof listener === "function") session.once("connect", () => listener(session));
    const request = session.request.bind(session);
    session.request = (headers: OutgoingHttpHeaders = {}, options) => {
      const url = new URL(origin.origin + (headers[":path"] ?? "/"));
      const [method, contentType] = [String(headers[":method"] ?? "GET"), String(headers["content-type"])];
      const to = interception.route({ method, url, contentType });
      wasAsked = true;
      if (to === "pass" && !isDeferred && !isBlocked) return request(headers, options);
      const carrier = async (_url: unknown, init: RequestInit = {}): Promise<Response> => {
        const own = objectOf(rest.find(isObject));
        const tunnel = own.createConnection ? undefined : await tunnelTo(url, process.env);
        return sendByHttp2(open({ ...own, ...(tunnel && { createConnection: () => tunnel }) }), headers, init);
      };
      const inContext = AsyncResource.bind(interception.fetch);
      const server = http2.createServer((incoming, response) => {
        const send = (init: RequestInit): Promise<Response> =>
          inContext(url.href, { ...init, carrier, redirect: "manual" });
        if (to !== "block") serve(incoming, response, send).catch((error) => stream.destroy(causeOf(error)));
      });
      const own = sessionInMemory(connect, origin, server);
      const stream = own.request(headers, options);
      // HTTP/2 writes below the socket's stream, where the guard would not see a session that is already open.
      if (to === "block") stream.destroy(interception.block(origin.hostname));
      return stream.once("close", () => own.close());
    };
    return session;
  }

  const install = (replacement: unknown): void => {
    Object.assign(http2, { connect: replacement });
    syncBuiltinESMExports();
  };
  install(tapped);
  return () => install(connect);
}
