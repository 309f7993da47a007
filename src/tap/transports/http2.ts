// Brings `node:http2` to the tap. A stream that it wants goes to a server in memory, on a session of its own.

import { AsyncResource } from "node:async_hooks";
import http2, { type ClientHttp2Session, type Http2Server, type OutgoingHttpHeaders } from "node:http2";
import { syncBuiltinESMExports } from "node:module";
import { Duplex } from "node:stream";
import { isObject, objectOf } from "../../base/json.ts";
import { tunnelTo } from "./outbound.ts";
import { bytesOf, causeOf, type Diversion, fetchFailure, headersFor, responseOf, serve } from "./serve.ts";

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

/** Sends a request on as it was signed. */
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

/** Returns its undoing. */
export function tapHttp2(diversion: Diversion): () => void {
  const { connect } = http2;

  function tapped(authority: string | URL, ...rest: unknown[]): ClientHttp2Session {
    const open = (...more: unknown[]): ClientHttp2Session => Reflect.apply(connect, http2, [authority, ...more]);
    if (!URL.canParse(String(authority))) return open(...rest);
    const origin = new URL(authority);
    const standsIn = diversion.standsInFor(origin);
    // A client connects before it says what for, and a model call to a blocked host needs no connection.
    const isBlocked = !standsIn && diversion.blocks(origin);
    const session = standsIn || isBlocked ? sessionInMemory(connect, origin, http2.createServer()) : open(...rest);
    const meetGuard = AsyncResource.bind(() => open().on("error", (error) => session.destroy(error)));
    let wasAsked = false;
    if (isBlocked) process.nextTick(() => wasAsked || meetGuard());
    if (standsIn)
      for (const listener of rest) if (typeof listener === "function") session.once("connect", () => listener(session));
    const request = session.request.bind(session);
    session.request = (headers: OutgoingHttpHeaders = {}, options) => {
      const url = new URL(origin.origin + (headers[":path"] ?? "/"));
      wasAsked = true;
      if (!standsIn && !diversion.wants(String(headers[":method"] ?? "GET"), url, String(headers["content-type"]))) {
        if (isBlocked) meetGuard();
        return request(headers, options);
      }
      const carrier = async (_url: unknown, init: RequestInit = {}): Promise<Response> => {
        const own = objectOf(rest.find(isObject));
        const tunnel = own.createConnection ? undefined : await tunnelTo(url, process.env);
        return sendByHttp2(open({ ...own, ...(tunnel && { createConnection: () => tunnel }) }), headers, init);
      };
      const inContext = AsyncResource.bind(diversion.fetch);
      const server = http2.createServer((incoming, response) =>
        serve(incoming, response, (init) => inContext(url.href, { ...init, carrier, redirect: "manual" })).catch(
          (error) => stream.destroy(causeOf(error)),
        ),
      );
      const own = sessionInMemory(connect, origin, server);
      const stream = own.request(headers, options);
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
