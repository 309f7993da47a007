import { clearTimeout, setTimeout } from "node:timers";
import { setTimeout as sleep } from "node:timers/promises";
import { OpenAI } from "openai/client";
import { APIConnectionError } from "openai/core/error";
import { messageOf } from "../base/errors.ts";
import type { JsonObject } from "../base/json.ts";
import { LIMITS } from "../base/limits.ts";
import { chat } from "../protocol/chat/index.ts";
import { textIn } from "../protocol/chat/stream.ts";
import { isRetryable, LONGEST_WAIT_MS, MAX_ATTEMPTS, waitMs } from "../protocol/failures.ts";
import { type Failure, type Reply, splitThought, type Usage } from "../protocol/reply.ts";
import { BodyCollector, type ResponseBody, readResponse } from "../protocol/response-body.ts";
import { brief } from "../trace/tracer.ts";

/** A model call that failed and will not be retried. `status` is the provider's HTTP status, if there was one. */
export class ModelError extends Error {
  override name = "ModelError";
  readonly status: number | undefined;

  constructor({ message, status }: Failure) {
    super(brief(message, LIMITS.messageLength));
    this.status = status;
  }
}

/** Per-request options that pass through the shared `openai` client to `fetchWithHooks`. */
interface FetchHooks {
  via: typeof fetch;
  /** Receives a copy of an error response, because the client consumes the original's body. */
  onRefused(response: Response): void;
}

async function fetchWithHooks(
  url: string | URL | Request,
  { via, onRefused, ...init }: RequestInit & Partial<FetchHooks> = {},
): Promise<Response> {
  const response = await (via ?? fetch)(url, init);
  if (!response.ok) onRefused?.(response.clone());
  return response;
}

const DEADLINE_MS = 600_000;

let client: OpenAI | undefined;

/** Sends one attempt with the `openai` client, and returns the response unread, whatever its status. */
async function send({ baseUrl, fetch: via }: Connection, body: JsonObject, signal?: AbortSignal): Promise<Response> {
  // The tap adds the real key, and the scenario's own timeout applies.
  client ??= new OpenAI({
    ...{ apiKey: "unused", organization: null, project: null, fetch: fetchWithHooks, logLevel: "off" },
    // Under a test runner's jsdom, the client would refuse to start. It holds no key that a browser could leak.
    dangerouslyAllowBrowser: true,
    ...{ maxRetries: 0, timeout: LIMITS.timeoutSeconds * 1000, defaultHeaders: { "user-agent": "agentlab" } },
  });
  let refused: Response | undefined;
  const hooks: FetchHooks = {
    via,
    onRefused(response) {
      refused = response;
    },
  };
  try {
    // The client hands its `fetchOptions` to its `fetch` as they are.
    return await client
      .post(`${baseUrl}/chat/completions`, { body, signal, fetchOptions: hooks as object })
      .asResponse();
  } catch (error) {
    if (refused) return refused;
    throw error instanceof APIConnectionError ? new TypeError(messageOf(error.cause ?? error)) : error;
  }
}

interface Completion {
  reply: Reply;
  usage?: Usage;
  body?: unknown;
}

/** Where a result's model calls are sent. */
export interface Connection {
  baseUrl: string;
  model: string;
  fetch: typeof fetch;
  signal: AbortSignal;
  /** Whether to sleep between retries. False offline, where waiting changes nothing. */
  waits: boolean;
}

export interface Listening {
  /** Aborts the call. */
  signal?: AbortSignal;
  /** Receives streamed text piece by piece. After the first piece, a failed attempt is not retried. */
  onText?(piece: string): void;
}

async function readBody(response: Response, onText: Listening["onText"]): Promise<ResponseBody> {
  let heldStart: string | undefined = "";
  // A leading <think>...</think> block is reasoning, not text, so the start is held back until the text after it
  // begins.
  const emitText = (piece: string): void => {
    const text = heldStart === undefined ? piece : splitThought(heldStart + piece).text;
    const mayOpen = heldStart !== undefined && "<think>".startsWith(text.trimStart());
    heldStart = mayOpen ? heldStart + piece : undefined;
    if (text && !mayOpen) onText?.(text);
  };
  const collector = new BodyCollector(chat.framing, onText && ((event) => emitText(textIn(event))));
  if (onText) for await (const chunk of response.body ?? []) collector.add(chunk, 0);
  else collector.add(await response.text(), 0);
  const body = collector.finish();
  if (heldStart && !heldStart.includes("</think>")) onText?.(heldStart);
  return body;
}

async function attempt(
  connection: Connection,
  body: JsonObject,
  { signal, onText }: Listening,
): Promise<Completion | { failure: Failure; headers?: Headers }> {
  // Live, the scenario's timeout is the deadline, since a local model may need longer.
  const deadline = new AbortController();
  const timer = connection.waits ? undefined : setTimeout(() => deadline.abort(), DEADLINE_MS).unref();
  try {
    const response = await send(
      connection,
      body,
      signal ? AbortSignal.any([signal, deadline.signal]) : deadline.signal,
    );
    const { reply, failure, ...rest } = readResponse(chat, response.status, await readBody(response, onText));
    if (reply && !failure) return { reply, ...rest };
    return { failure: failure ?? { message: "The reply has no message." }, headers: response.headers };
  } catch (error) {
    signal?.throwIfAborted();
    if (deadline.signal.aborted)
      return { failure: { message: "The reply had not ended after ten minutes.", final: true } };
    // Fetch reports a connection that breaks as a TypeError. Anything else came from `onText`.
    if (!(error instanceof TypeError)) throw error;
    const cause = messageOf(error);
    const message = `The connection to the model failed: ${cause}. Check the base URL, and that its server is running.`;
    return { failure: { message } };
  } finally {
    clearTimeout(timer);
  }
}

/**
 * One Chat Completions call. Replies are read and retried here, because the `openai` package returns an error
 * inside a 200 as a success, ends a cut stream in silence and sleeps for any `Retry-After`.
 */
export async function complete(connection: Connection, request: JsonObject, listening: Listening): Promise<Completion> {
  const signals = [connection.signal, listening.signal].filter((signal) => signal !== undefined);
  let hasStreamedText = false;
  const emitText = (piece: string): void => {
    hasStreamedText = true;
    listening.onText?.(piece);
  };
  for (let number = 1; ; number++) {
    for (const signal of signals) signal.throwIfAborted();
    const outcome = await attempt(connection, request, {
      signal: listening.signal,
      onText: listening.onText && emitText,
    });
    if ("reply" in outcome) return outcome;
    for (const signal of signals) signal.throwIfAborted();
    const { failure, headers } = outcome;
    const giveUp = (why: string): ModelError =>
      new ModelError({ ...failure, message: `${brief(failure.message, LIMITS.messageLength - 200)} (${why})` });
    if (hasStreamedText || !isRetryable(failure, headers)) throw new ModelError(failure);
    const pauseMs = waitMs(number, headers, Date.now());
    if (pauseMs > LONGEST_WAIT_MS)
      throw giveUp(`It asked for a wait of ${Math.round(pauseMs / 1000)} s; run again after that.`);
    if (number === MAX_ATTEMPTS) throw giveUp(`${number} attempts`);
    if (connection.waits) await sleep(pauseMs, undefined, { signal: AbortSignal.any(signals) });
  }
}
