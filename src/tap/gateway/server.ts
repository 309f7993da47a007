// The loopback server through which the programs that `lab` starts reach the tap.

import type { Environment } from "../../secrets/find.ts";
import type { Network } from "../bypass-detector.ts";
import type { TapInit } from "../fetch-call.ts";
import { outbound } from "../transports/outbound.ts";
import { listenOnLoopback, type PlainInit, sendByHttp, serve } from "../transports/serve.ts";
import { RELAY_HEADER, SPAN_HEADER, TOKEN_HEADER, TOKEN_PREFIX, URL_HEADER } from "./headers.ts";
import { restoreVendor, signedAgain } from "./vendors.ts";

/** A program that holds a token. */
export interface Client {
  /** The environment that it would have had without agentlab's base URLs and keys. */
  env: Environment;
  /** Puts a request to its result's tap. `span` is the program's own id for the span that made the request. */
  forward(url: string, init: TapInit, span: string | undefined): Promise<Response>;
}

type ClientOf = (token: string) => Client | undefined;

const TOKEN = new RegExp(`${TOKEN_PREFIX}[\\da-f]{32}`, "g");
const NO_TOKEN = "This endpoint takes only the key that lab.spawn put in OPENAI_API_KEY or ANTHROPIC_API_KEY.";

async function answer(clientOf: ClientOf, network: Network, path: string, init: PlainInit): Promise<Response> {
  const {
    [TOKEN_HEADER]: given,
    [URL_HEADER]: address,
    [SPAN_HEADER]: span,
    [RELAY_HEADER]: relay,
    ...rest
  } = init.headers;
  // A Node program sends its token in a header of ours. Any other has it in its key or its base URL.
  const token = [given, path, ...Object.values(rest)].join().match(TOKEN)?.find(clientOf) ?? "";
  const client = clientOf(token);
  const isFromNode = given === token;
  const restored = client && restoreVendor(path, rest, token, client.env, isFromNode);
  const asWritten = isFromNode && address;
  const url = asWritten || restored?.url;
  if (!client || !restored || !url) return Response.json({ error: { message: NO_TOKEN } }, { status: 401 });

  /** Sends a request to the real server. A Node program does that itself through its relay, with its own proxy and certificates. */
  const carrier: TapInit["carrier"] = async (input, onward) => {
    const to = new URL(String(input));
    const headers = Object.fromEntries(new Headers(onward?.headers));
    const plain = { ...init, redirect: onward?.redirect, signal: onward?.signal, headers };
    const sent = asWritten ? plain : await signedAgain(to, plain, client.env);
    if (!relay || !isFromNode) return network(to, await outbound(to, sent, client.env));
    const { port, pathname } = new URL(relay);
    const addressed = { ...sent, headers: { ...sent.headers, [URL_HEADER]: to.href } };
    return sendByHttp({ hostname: "127.0.0.1", port, path: pathname, agent: false }, addressed);
  };
  return client.forward(url, { ...init, headers: restored.headers, carrier }, span);
}

/** The server does not keep the process alive. */
export async function startServer(clientOf: ClientOf, network: Network): Promise<{ url: string; close(): void }> {
  const { server, port } = await listenOnLoopback((request, response) =>
    // A failure reaches the program as it reached the tap: as a broken connection.
    serve(request, response, (init) => answer(clientOf, network, request.url ?? "/", init)).catch(() =>
      response.destroy(),
    ),
  );
  server.unref().on("connection", (socket) => socket.unref());
  return { url: `http://127.0.0.1:${port}`, close: () => server.close().closeAllConnections() };
}
