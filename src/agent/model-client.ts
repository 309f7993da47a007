import { setTimeout as sleep } from "node:timers/promises";
import { APIError, OpenAI } from "openai";
import { chat } from "../protocol/chat/index.ts";
import { httpFailure } from "../protocol/error-body.ts";
import type { JsonObject } from "../protocol/json.ts";
import type { Failure, Reply, Usage } from "../protocol/reply.ts";
import { BodyCollector, readResponse } from "../protocol/response-body.ts";
import { isRetryable, LONGEST_WAIT_MS, MAX_ATTEMPTS, waitMs } from "../protocol/retry.ts";
import { LIMITS } from "../trace/limits.ts";
import { messageOf } from "../trace/saved-error.ts";

/** A model call that failed for good. `status` is the provider's, where it gave one. */
export class ModelError extends Error {
  override name = "ModelError";
  readonly status: number | undefined;

  constructor({ message, status }: Failure) {
    super(message);
    this.status = status;
  }
}

class Client extends OpenAI {
  /** The package's own errors drop a body that is not in OpenAI's shape. */
  protected override makeStatusError(
    status: number,
    json: object,
    text: string | undefined,
    headers: Headers,
  ): APIError {
    const error = new APIError(status, undefined, undefined, headers);
    error.message = httpFailure(status, json ?? text).message;
    return error;
  }
}

interface Completion {
  reply: Reply;
  usage?: Usage;
  body?: unknown;
}

export interface ModelClientOptions {
  baseUrl: string;
  fetch: typeof fetch;
  signal: AbortSignal;
  /** False offline, where nothing gets better by waiting. */
  waits: boolean;
}

/**
 * Chat Completions on the `openai` package. It reads replies and retries by itself, because the package returns an
 * error inside a 200 as a success, ends a cut stream in silence and sleeps for any `Retry-After`.
 */
export class ModelClient {
  readonly #options: ModelClientOptions;
  readonly #client: Client;

  constructor(options: ModelClientOptions) {
    this.#options = options;
    this.#client = new Client({
      baseURL: options.baseUrl,
      fetch: options.fetch,
      // The tap adds the real key, and the result's timeout is the deadline.
      apiKey: "unused",
      timeout: LIMITS.timeoutSeconds * 1000,
      organization: null,
      project: null,
      maxRetries: 0,
    });
  }

  async complete(request: JsonObject): Promise<Completion> {
    const { signal, waits } = this.#options;
    for (let attempt = 1; ; attempt++) {
      signal.throwIfAborted();
      const outcome = await this.#attempt(request);
      if ("reply" in outcome) return outcome;
      const { failure, headers } = outcome;
      signal.throwIfAborted();
      if (!isRetryable(failure)) throw new ModelError(failure);
      const pauseMs = waitMs(attempt, headers, Date.now());
      if (pauseMs > LONGEST_WAIT_MS) {
        const wait = `It asked for a wait of ${Math.round(pauseMs / 1000)} s; run again after that`;
        throw new ModelError({ ...failure, message: `${failure.message} (${wait}.)` });
      }
      if (attempt === MAX_ATTEMPTS)
        throw new ModelError({ ...failure, message: `${failure.message} (${attempt} attempts)` });
      if (waits) await sleep(pauseMs, undefined, { signal });
    }
  }

  async #attempt(body: JsonObject): Promise<Completion | { failure: Failure; headers?: Headers }> {
    try {
      const response = await this.#client.post(chat.path, { body }).asResponse();
      const collector = new BodyCollector();
      collector.add(await response.text(), 0);
      const { reply, failure, ...rest } = readResponse(chat, response.status, collector.finish());
      if (reply && !failure) return { reply, ...rest };
      return { failure: failure ?? { message: "The reply has no message." }, headers: response.headers };
    } catch (error) {
      if (error instanceof APIError && error.status)
        return { failure: { message: error.message, status: error.status }, headers: error.headers };
      const cause = messageOf(error instanceof APIError ? (error.cause ?? error) : error);
      return {
        failure: {
          message: `The connection to the model failed: ${cause}. Check the base URL, and that its server is running.`,
        },
      };
    }
  }
}
