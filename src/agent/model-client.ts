import { setTimeout as sleep } from "node:timers/promises";
import { APIError, OpenAI } from "openai";
import { messageOf } from "../base/errors.ts";
import type { JsonObject } from "../base/json.ts";
import { LIMITS } from "../base/limits.ts";
import { chat } from "../protocol/chat/index.ts";
import { textIn } from "../protocol/chat/stream.ts";
import { httpFailure, isRetryable, LONGEST_WAIT_MS, MAX_ATTEMPTS, waitMs } from "../protocol/failures.ts";
import type { Failure, Reply, Usage } from "../protocol/reply.ts";
import { splitThought } from "../protocol/reply.ts";
import { BodyCollector, type ResponseBody, readResponse } from "../protocol/response-body.ts";
import { brief } from "../trace/tracer.ts";

/** A model call that failed for good. `status` is the provider's, where it gave one. */
export class ModelError extends Error {
  override name = "ModelError";
  readonly status: number | undefined;

  constructor({ message, status }: Failure) {
    super(brief(message, LIMITS.messageLength));
    this.status = status;
  }
}

type Routed = RequestInit & { via?: typeof fetch };

/** One serves every result of a process, because making one costs as much as a call. Each request names its tap. */
export class ModelClient extends OpenAI {
  constructor() {
    super({
      fetch: (url, { via = fetch, ...init }: Routed = {}) => via(url, init),
      // The tap adds the real key, and the result's timeout is the deadline.
      apiKey: "unused",
      timeout: LIMITS.timeoutSeconds * 1000,
      organization: null,
      project: null,
      maxRetries: 0,
    });
  }

  /** The package's own errors drop a body that is not in OpenAI's shape. */
  protected override makeStatusError(
    status: number,
    json: object,
    text: string | undefined,
    headers: Headers,
  ): APIError {
    return new APIError(status, httpFailure(status, json ?? text), undefined, headers);
  }
}

interface Completion {
  reply: Reply;
  usage?: Usage;
  body?: unknown;
}

/** Where a result's calls go. */
export interface Connection {
  client: ModelClient;
  baseUrl: string;
  model: string;
  fetch: typeof fetch;
  signal: AbortSignal;
  /** False offline, where nothing gets better by waiting. */
  waits: boolean;
}

export interface Listening {
  /** Gives the call up. */
  signal?: AbortSignal;
  /** Gets a stream's text piece by piece. Once it has had any, a failed attempt is not retried. */
  onText?(piece: string): void;
}

async function readBody(response: Response, onText: Listening["onText"]): Promise<ResponseBody> {
  let opening: string | undefined = "";
  // Reasoning between think tags is no part of the text, so the start is held until it is known to be past any.
  const hear = (piece: string): void => {
    const text = opening === undefined ? piece : splitThought(opening + piece).text;
    const mayOpen = opening !== undefined && "<think>".startsWith(text.trimStart());
    opening = mayOpen ? opening + piece : undefined;
    if (text && !mayOpen) onText?.(text);
  };
  const collector = new BodyCollector(chat.framing, onText && ((event) => hear(textIn(event))));
  if (onText) for await (const chunk of response.body ?? []) collector.add(chunk, 0);
  else collector.add(await response.text(), 0);
  const body = collector.finish();
  if (opening && !opening.includes("</think>")) onText?.(opening);
  return body;
}

async function attempt(
  { client, baseUrl, fetch: via }: Connection,
  body: JsonObject,
  { signal, onText }: Listening,
): Promise<Completion | { failure: Failure; headers?: Headers }> {
  try {
    const fetchOptions: object = { via };
    const response = await client.post(`${baseUrl}/chat/completions`, { body, signal, fetchOptions }).asResponse();
    const { reply, failure, ...rest } = readResponse(chat, response.status, await readBody(response, onText));
    if (reply && !failure) return { reply, ...rest };
    return { failure: failure ?? { message: "The reply has no message." }, headers: response.headers };
  } catch (error) {
    // The package aborts a body with a reason of its own, in place of the caller's.
    signal?.throwIfAborted();
    if (error instanceof APIError && error.status) {
      return { failure: error.error, headers: error.headers };
    }
    // Fetch reports a connection that breaks in the body as a TypeError. Anything else came from `onText`.
    if (!(error instanceof APIError || error instanceof TypeError)) throw error;
    const cause = messageOf(error instanceof APIError ? (error.cause ?? error) : error);
    const message = `The connection to the model failed: ${cause}. Check the base URL, and that its server is running.`;
    return { failure: { message } };
  }
}

/**
 * Chat Completions on the `openai` package. Replies are read and retried here, because the package returns an error
 * inside a 200 as a success, ends a cut stream in silence and sleeps for any `Retry-After`.
 */
export async function complete(connection: Connection, request: JsonObject, listening: Listening): Promise<Completion> {
  const signals = [connection.signal, listening.signal].filter((signal) => signal !== undefined);
  let heard = false;
  const hear = (piece: string): void => {
    heard = true;
    listening.onText?.(piece);
  };
  for (let number = 1; ; number++) {
    for (const signal of signals) signal.throwIfAborted();
    const outcome = await attempt(connection, request, { signal: listening.signal, onText: listening.onText && hear });
    if ("reply" in outcome) return outcome;
    for (const signal of signals) signal.throwIfAborted();
    const { failure, headers } = outcome;
    const giveUp = (why: string): ModelError =>
      new ModelError({ ...failure, message: `${brief(failure.message, LIMITS.messageLength - 200)} (${why})` });
    if (heard || !isRetryable(failure, headers)) throw new ModelError(failure);
    const pauseMs = waitMs(number, headers, Date.now());
    if (pauseMs > LONGEST_WAIT_MS)
      throw giveUp(`It asked for a wait of ${Math.round(pauseMs / 1000)} s; run again after that.`);
    if (number === MAX_ATTEMPTS) throw giveUp(`${number} attempts`);
    if (connection.waits) await sleep(pauseMs, undefined, { signal: AbortSignal.any(signals) });
  }
}
