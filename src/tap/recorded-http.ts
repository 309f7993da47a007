// Records a tool's HTTP requests, and plays them back.

import { setImmediate } from "node:timers";
import { setTimeout as sleep } from "node:timers/promises";
import { codeOf, HarnessError } from "../base/errors.ts";
import { LIMITS } from "../base/limits.ts";
import type { Secret } from "../secrets/find.ts";
import { secretsInQuery } from "../secrets/in-data.ts";
import { PLACEHOLDER } from "../secrets/placeholders.ts";
import { bytesIn, type HttpExchange, type HttpRequest } from "../trace/tool-answers.ts";
import { clockMs, currentScope } from "../trace/tracer.ts";
import type { Network } from "./bypass-detector.ts";
import type { FetchCall } from "./fetch-call.ts";
import { orAllowing } from "./guard.ts";
import type { HandedOut } from "./handed-out.ts";
import { asFetched, requestForm, responseForm, secretsInForm } from "./http-forms.ts";
import { causeOf, fetchFailure } from "./transports/serve.ts";
import { unpack } from "./unpack.ts";

/** A request that timed out when it was recorded hangs for as long in replay, plus this margin. */
const GIVE_UP_MARGIN_MS = 1000;

export interface RecordingOptions {
  network: Network;
  /** Gives a signal that aborts when the result ends. */
  signal(): AbortSignal;
  onSecrets(secrets: Secret[]): void;
}

/** Where an exchange is kept. */
interface Keeper {
  handedOut: HandedOut;
  /** Gets the exchange when the request is sent, and again when it has ended. */
  keep(exchange: HttpExchange, hasEnded: boolean): void;
  /** Reports a problem, and returns the error for the client. */
  fail(message: string): Error;
  /** A response that is too large to keep still reaches the client. */
  onlyWatches?: boolean;
}

const tooLarge = (what: string, { host, hostname }: URL): string =>
  `${what} ${host} passed the limit of ${LIMITS.recordedBodyBytes / 2 ** 20} MB for a recording. Answer it with lab.stub${orAllowing(hostname)}`;

/** Reads a request's body, and puts a copy back into `call` so that it can still be sent. */
export async function readRequest(
  call: FetchCall,
  onSecrets: RecordingOptions["onSecrets"],
  limit = Infinity,
): Promise<HttpRequest> {
  const request = new Request(call.input, call.init);
  const bytes = Buffer.from(call.init?.getBody ?? new Uint8Array(await request.arrayBuffer()));
  if (bytes.length > limit) throw new HarnessError(tooLarge("A request to", call.url));
  if (request.body) call.init = { ...call.init, headers: request.headers, body: bytes };
  // gzip stamps a body with the time, so only what it unpacks to is the same in every run.
  const encoding = request.headers.get("content-encoding");
  const form = await requestForm(
    request,
    encoding ? await unpack(bytes, encoding, call.url).catch(() => bytes) : bytes,
  );
  onSecrets([...secretsInQuery(form.query), ...secretsInForm(form.query), ...secretsInForm(form.body)]);
  return form;
}

function lostTo(error: unknown): HttpExchange["lost"] {
  const cause = causeOf(error);
  return { message: cause.message, code: codeOf(cause) || undefined };
}

/** Sends a request, and keeps whatever comes back, while the client reads it as usual. */
export async function sendAndKeep(
  call: FetchCall,
  request: HttpRequest,
  options: RecordingOptions & Keeper,
): Promise<Response> {
  const { network, onSecrets, handedOut } = options;
  const signal = options.signal();
  const sent = {
    request,
    returned: handedOut.returnedIn(call.headers, request),
    afterRun: currentScope()?.afterRun || undefined,
  };
  const keep = (rest: Partial<HttpExchange>): void => options.keep({ ...sent, ...rest }, true);
  const startMs = clockMs();
  options.keep({ ...sent, givenUpMs: 0 }, false);
  const response = await network(call.input, call.init).catch((error: unknown) => {
    keep(call.signal?.aborted ? { givenUpMs: Math.ceil(clockMs() - startMs) } : { lost: lostTo(error) });
    throw error;
  });
  handedOut.seeHeaders(response.headers);
  const learn = (secrets: Secret[]): void => {
    onSecrets(secrets);
    handedOut.seeSecrets(secrets);
  };
  const reader = response.body?.getReader();
  const pieces: Uint8Array[] = [];
  let ended = false;
  const end = (unended?: true, lost?: HttpExchange["lost"]): void => {
    if (ended) return;
    ended = true;
    signal.removeEventListener("abort", leave);
    const form = { ...responseForm(response, Buffer.concat(pieces), learn), unended };
    keep({ echoed: handedOut.echoedIn(form, call.headers), response: form, lost });
  };
  const leave = (): void => {
    end(true);
    reader?.cancel().catch(() => undefined);
  };
  signal.addEventListener("abort", leave);

  async function pump(out: ReadableStreamDefaultController): Promise<void> {
    for (let size = 0, next = await reader?.read(); next && !next.done; next = await reader?.read()) {
      size += next.value.length;
      if (size > LIMITS.recordedBodyBytes) {
        pieces.length = 0;
        const error = options.fail(tooLarge("A response from", call.url));
        if (!options.onlyWatches) throw error;
      } else pieces.push(next.value);
      out.enqueue(next.value);
    }
    end();
    out.close();
  }

  const start = (out: ReadableStreamDefaultController): void =>
    void pump(out).catch((error: unknown) => {
      if (call.signal?.aborted) end(true);
      else end(undefined, lostTo(error));
      out.error(error);
    });
  return asFetched(new ReadableStream({ start, cancel: leave }), response, {
    url: response.url || call.url.href,
    redirected: response.redirected,
  });
}

/** Gives the client the response, or the failure, that it got when the exchange was recorded. */
export async function play(
  { response, lost, givenUpMs = 0 }: HttpExchange,
  { url, signal, init }: FetchCall,
): Promise<Response> {
  const failure = fetchFailure(Object.assign(new Error(lost?.message ?? "No response came."), { code: lost?.code }));
  if (!response && !lost)
    await sleep(givenUpMs + GIVE_UP_MARGIN_MS, undefined, { signal: signal ?? undefined }).catch(() => undefined);
  signal?.throwIfAborted();
  if (!response) throw failure;
  const body = new ReadableStream({
    start(out) {
      const bytes = bytesIn(response);
      if (bytes.length > 0) out.enqueue(new Uint8Array(bytes));
      // Erroring a stream drops its queued chunks, so the client first gets a turn to read them.
      if (lost) setImmediate(() => out.error(failure));
      else if (response.unended) signal?.addEventListener("abort", () => out.error(signal.reason));
      else out.close();
    },
  });
  const headers = Object.entries(response.headers).flatMap(([name, values]) =>
    // A cookie jar may refuse a value that has a space.
    [values]
      .flat()
      .map((value): [string, string] => [
        name,
        name === "set-cookie" ? value.replace(PLACEHOLDER, encodeURIComponent) : value,
      ]),
  );
  // The body's length changes with its masked values and placeholders, and a client on a socket relies on the header.
  const size = bytesIn(response).length;
  const length = headers.find(([name]) => name === "content-length");
  if (length && size > 0 && init?.isOnSocket && !lost && !response.unended) length[1] = String(size);
  const place = { url: response.url ?? url.href, redirected: Boolean(response.url) };
  return asFetched(body, { ...response, headers }, place);
}
