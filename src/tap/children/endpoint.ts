import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { buffer } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import type { Environment } from "../../secrets/find.ts";
import { KEY_HEADER, SPAN_HEADER, URL_HEADER } from "./link.ts";
import { restoreVendor } from "./vendors.ts";

// These describe one connection, or an encoding that fetch has already undone.
const HOP_HEADERS =
  /^(host|connection|keep-alive|expect|transfer-encoding|content-length|content-encoding|accept-encoding|x-agentlab-.*)$/;

export interface EndpointOptions {
  key: string;
  env: Environment;
  /** Puts a request to the tap. `span` is the child's id for the span that made it. */
  forward(url: string, init: RequestInit, span: string | undefined): Promise<Response>;
}

async function serve(
  { key, env, forward }: EndpointOptions,
  request: IncomingMessage,
  response: ServerResponse,
): Promise<void> {
  const all = Object.fromEntries(Object.entries(request.headers).map(([name, value]) => [name, String(value)]));
  const given = Object.fromEntries(Object.entries(all).filter(([name]) => !HOP_HEADERS.test(name)));
  const restored = restoreVendor(request.url ?? "/", given, key, env);
  const url = (all[KEY_HEADER] === key && all[URL_HEADER]) || restored.url;
  if (!url) {
    const message = "This endpoint takes only the key that lab.spawn put in OPENAI_API_KEY or ANTHROPIC_API_KEY.";
    response.writeHead(401, { "content-type": "application/json" }).end(JSON.stringify({ error: { message } }));
    return;
  }
  const gone = new AbortController();
  response.on("close", () => gone.abort());
  const body = await buffer(request);
  const init = {
    method: request.method,
    headers: restored.headers,
    body: body.length > 0 ? body : undefined,
    signal: gone.signal,
  };
  const answer = await forward(url, init, all[SPAN_HEADER]);
  response.writeHead(answer.status, [...answer.headers].filter(([name]) => !HOP_HEADERS.test(name)).flat());
  response.flushHeaders();
  await pipeline(answer.body ?? [], response);
}

/** Starts a loopback server through which a child process reaches the tap. */
export async function startEndpoint(options: EndpointOptions): Promise<{ url: string; close(): void }> {
  // A failure reaches the child as it reached the tap: as a broken connection.
  const server = createServer((request, response) => serve(options, request, response).catch(() => response.destroy()));
  await once(server.listen(0, "127.0.0.1"), "listening");
  // A listening TCP server has a port.
  const { port } = server.address() as AddressInfo;
  return { url: `http://127.0.0.1:${port}`, close: () => server.close().closeAllConnections() };
}
