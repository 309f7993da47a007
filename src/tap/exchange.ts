import { setImmediate } from "node:timers";
import { messageOf } from "../base/errors.ts";
import { objectOf } from "../base/json.ts";
import { BODY_LIMIT_TEXT, LIMITS } from "../base/limits.ts";
import { BodyCollector, readResponse } from "../protocol/response-body.ts";
import { type Exchange, roundMs } from "../trace/span.ts";
import type { Tracer } from "../trace/tracer.ts";
import { recordedResponseHeaders } from "./fetch-call.ts";
import type { Answer, ModelRequest } from "./responder.ts";
import { textResponse } from "./text-response.ts";

const NO_BODY_STATUSES = [204, 205, 304];

interface Options {
  tracer: Tracer;
  request: ModelRequest;
  /** The answer is a model's reply, and not that of a service such as embeddings. */
  asksModel: boolean;
  startMs: number;
  /** The client's own signal. */
  signal?: AbortSignal | null;
  /** Gets the outcome and the whole reply, once, before the client sees the end of the body. */
  onEnd(fields: Partial<Exchange>, reply: unknown): void;
}

/** One attempt in flight. It passes the answer on untouched, and keeps whatever arrives however the attempt ends. */
export class OpenExchange {
  readonly #options: Options;
  readonly #body: BodyCollector;
  readonly #onAbort = (): void => this.stop(this.#options.signal?.reason);
  #upstream: AbortController | undefined;
  #answer: Answer | undefined;
  #passOn: ReadableStreamDefaultController<Uint8Array> | undefined;
  #ended = false;

  constructor(options: Options) {
    this.#options = options;
    this.#body = new BodyCollector(options.request.dialect.framing);
    options.signal?.addEventListener("abort", this.#onAbort);
  }

  /** Aborts when the client, or the result, no longer wants the answer. */
  get signal(): AbortSignal {
    this.#upstream ??= new AbortController();
    return this.#upstream.signal;
  }

  /** Whether all of the reply has come, though a server may leave its stream open after that. */
  get whole(): boolean {
    const { events } = this.#body;
    return events.length > 0 && !this.#options.request.dialect.assemble(events).failure?.unfinished;
  }

  stop(reason: unknown): void {
    if (this.#ended) return;
    this.#end({ stoppedEarly: true });
    this.#upstream?.abort(reason);
    this.#passOn?.error(reason);
  }

  lost(error: unknown): void {
    const stage = this.#answer ? "The connection broke during the reply from" : "Could not reach";
    const message = `${stage} ${this.#options.request.url.host}: ${messageOf(error)}`;
    this.#end({ connectionLost: true, failure: { message } });
  }

  respond(answer: Answer): Response {
    this.#answer = answer;
    const { status, statusText, headers, body } = answer;
    if (typeof body === "string" || NO_BODY_STATUSES.includes(status)) {
      const text = typeof body === "string" ? body : "";
      this.#body.add(text, this.#elapsedMs());
      this.#end({});
      const init = { status, statusText, headers };
      return NO_BODY_STATUSES.includes(status) ? new Response(null, init) : textResponse(text, init);
    }
    const stream = new ReadableStream<Uint8Array>({
      start: (controller) => {
        this.#passOn = controller;
        void this.#pump(body, controller);
      },
      cancel: (reason) => this.stop(reason),
    });
    return new Response(stream, { status, statusText, headers });
  }

  /** Reads as fast as the provider sends, however slow the client is, so that the recorded times are the provider's. */
  async #pump(
    pieces: AsyncIterable<Uint8Array | string>,
    out: ReadableStreamDefaultController<Uint8Array>,
  ): Promise<void> {
    let size = 0;
    try {
      for await (const piece of pieces) {
        if (this.#ended) return;
        const bytes = typeof piece === "string" ? Buffer.from(piece) : piece;
        size += bytes.length;
        if (size > LIMITS.bodyBytes) {
          const { tracer, request } = this.#options;
          return this.stop(
            tracer.fail(`The reply from ${request.url.host} passed ${BODY_LIMIT_TEXT}. Set a limit on its tokens.`),
          );
        }
        this.#body.add(bytes, this.#elapsedMs());
        out.enqueue(bytes);
      }
      if (this.#ended) return;
      this.#end({});
      out.close();
    } catch (error) {
      if (this.#ended) return;
      this.lost(error);
      // Erroring a stream drops its queued chunks, so the client first gets a turn to read them.
      setImmediate(() => out.error(error));
    }
  }

  #elapsedMs(): number {
    return roundMs(this.#options.tracer.now() - this.#options.startMs);
  }

  #end(ending: Partial<Exchange>): void {
    if (this.#ended) return;
    this.#ended = true;
    this.#options.signal?.removeEventListener("abort", this.#onAbort);
    const providerMs = this.#elapsedMs();
    const { body, ...fields } = this.#answer ? this.#read(this.#answer, ending) : { ...ending, body: undefined };
    if (!this.#answer) fields.failure ??= { message: "No response had come when the call was given up." };
    this.#options.onEnd({ providerMs, ...fields }, body);
  }

  #read(
    { status, headers, unmetered, facts }: Answer,
    ending: Partial<Exchange>,
  ): Omit<Partial<Exchange>, "body"> & { body: unknown } {
    const { tracer, request, asksModel } = this.#options;
    const dialect = asksModel ? request.dialect : undefined;
    const { readUsage } = request.service ?? {};
    const content = this.#body.finish();
    const { reply, usage, failure, pending, body } = readResponse(dialect, status, content);
    // A stream that the client chose to leave has not failed, though it lacks its end.
    const left = (ending.stoppedEarly || facts?.stoppedEarly) && failure?.unfinished;
    return {
      response: { status, headers: tracer.pool.add(recordedResponseHeaders(headers)), ...content },
      firstTokenMs: content.events?.find((event) => dialect?.hasToken(event))?.atMs,
      reply,
      usage: unmetered ? undefined : dialect ? usage : readUsage?.(objectOf(content.json)),
      pending,
      free: (asksModel ? pending !== undefined : !readUsage) || undefined,
      failure: left ? undefined : failure,
      ...facts,
      ...ending,
      ...(ending.stoppedEarly && content.events && !failure && { stoppedEarly: undefined }),
      body,
    };
  }
}
