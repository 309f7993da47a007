import type { Environment } from "../../secrets/find.ts";
import type { Network } from "../bypass-detector.ts";
import type { TapInit } from "../fetch-call.ts";
import { outbound } from "../transports/outbound.ts";
import { listenOnLoopback, type PlainInit, sendByHttp, serve } from "../transports/serve.ts";
import { KEY_HEADER, RELAY_HEADER, SPAN_HEADER, URL_HEADER } from "./link.ts";
import { restoreVendor, signedAgain } from "./vendors.ts";

export interface EndpointOptions {
  key: string;
  env: Environment;
  network: Network;
  /** Puts a request to the tap. `span` is the child's id for the span that made it. */
  forward(url: string, init: TapInit, span: string | undefined): Promise<Response>;
}

const NO_KEY = "This endpoint takes only the key that lab.spawn put in OPENAI_API_KEY or ANTHROPIC_API_KEY.";

async function answer(
  { key, env, network, forward }: EndpointOptions,
  path: string,
  init: PlainInit,
): Promise<Response> {
  const {
    [KEY_HEADER]: given,
    [URL_HEADER]: address,
    [SPAN_HEADER]: span,
    [RELAY_HEADER]: relay,
    ...rest
  } = init.headers;
  const { url: restored, headers } = restoreVendor(path, rest, key, env, given === key);
  const asWritten = given === key && address;
  const url = asWritten || restored;
  if (!url) return Response.json({ error: { message: NO_KEY } }, { status: 401 });
  /** A Node child sends the call itself. Any other has only its environment to say how. */
  const carrier: TapInit["carrier"] = async (input, onward) => {
    const to = new URL(String(input));
    const plain = {
      ...init,
      redirect: onward?.redirect,
      signal: onward?.signal,
      headers: Object.fromEntries(new Headers(onward?.headers)),
    };
    const sent = asWritten ? plain : await signedAgain(to, plain, env);
    if (!relay || given !== key) return network(to, await outbound(to, sent, env));
    const addressed = { ...sent, headers: { ...sent.headers, [KEY_HEADER]: key, [URL_HEADER]: to.href } };
    return sendByHttp({ hostname: "127.0.0.1", port: relay, agent: false }, addressed);
  };
  return forward(url, { ...init, headers, carrier }, span);
}

/** Starts a loopback server through which a child process reaches the tap. */
export async function startEndpoint(options: EndpointOptions): Promise<{ url: string; close(): void }> {
  const { server, port } = await listenOnLoopback((request, response) =>
    // A failure reaches the child as it reached the tap: as a broken connection.
    serve(request, response, (init) => answer(options, request.url ?? "/", init)).catch(() => response.destroy()),
  );
  return { url: `http://127.0.0.1:${port}`, close: () => server.close().closeAllConnections() };
}
