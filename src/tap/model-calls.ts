import { HarnessError } from "../base/errors.ts";
import { stringOf } from "../base/json.ts";
import { BODY_LIMIT_TEXT, LIMITS } from "../base/limits.ts";
import { defaultedParameters } from "../protocol/conversation.ts";
import type { Dialect, RequestReader } from "../protocol/dialect.ts";
import { publicUrl } from "../secrets/find.ts";
import type { Refs } from "../trace/pool.ts";
import type { Exchange } from "../trace/span.ts";
import type { Tracer } from "../trace/tracer.ts";
import { OpenExchange } from "./exchange.ts";
import { recordedRequestHeaders } from "./fetch-call.ts";
import { errorAnswer, type ModelRequest, type Responder } from "./responder.ts";

/** Puts each of a result's model calls to its mode, and records every attempt in the call's span. */
export class ModelCalls {
  readonly #tracer: Tracer;
  readonly #responder: Responder;
  readonly #readers = new Map<Dialect, RequestReader>();
  readonly #open = new Set<OpenExchange>();
  readonly #numbers = new Map<number, number>();
  /** The span of each request whose last attempt failed, by the request's text. */
  readonly #failed = new Map<string, number>();
  #lastContext: Refs = [];
  #attempts = 0;

  constructor(tracer: Tracer, responder: Responder) {
    this.#tracer = tracer;
    this.#responder = responder;
  }

  /** Throws a `HarnessError` for a call that cannot even be attempted. */
  send(written: ModelRequest, signal?: AbortSignal | null): Promise<Response> {
    if (written.text.length > LIMITS.bodyBytes) {
      throw new HarnessError(`A model request passed ${BODY_LIMIT_TEXT}. Trim the history, or what the tools return.`);
    }
    if (++this.#attempts > LIMITS.modelCalls) {
      throw new HarnessError(
        `The scenario passed the limit of ${LIMITS.modelCalls} model calls. Give its agent a turn limit.`,
      );
    }
    signal?.throwIfAborted();
    return this.#attempt(this.#responder.route?.(written) ?? written, signal);
  }

  get waiting(): boolean {
    return [...this.#open].some((exchange) => !exchange.whole);
  }

  /** Ends the attempts still in flight, keeping what they had received. */
  stop(reason: unknown): void {
    for (const exchange of this.#open) exchange.stop(reason);
  }

  async #attempt(request: ModelRequest, signal?: AbortSignal | null): Promise<Response> {
    const tracer = this.#tracer;
    const { pool } = tracer;
    const { dialect, body } = request;
    const { id, attempt, joins } = this.#spanFor(request);
    const reader = dialect && this.#readerFor(dialect);
    const chat = reader?.read(body);
    const { messages = [], tools: declared = [] } = chat ?? {};
    const [context, tools] = [pool.addList(messages, this.#lastContext), pool.addList(declared)];
    this.#lastContext = context;
    const recorded = {
      dialect: dialect?.name,
      method: "POST",
      url: publicUrl(request.url),
      model: stringOf(body.model),
      sent: this.#responder.sends,
      context,
      tools,
      body: pool.addBody(body, [
        [messages, context],
        [declared, tools],
      ]),
      headers: pool.add(recordedRequestHeaders(request.headers)),
      defaulted: chat ? defaultedParameters(chat) : [],
      startMs: tracer.now(),
    };
    tracer.emit({ type: "request", id, request: recorded });
    const update = (fields: Partial<Exchange>): void => tracer.emit({ type: "outcome", id, attempt, fields });
    const exchange: OpenExchange = new OpenExchange({
      tracer,
      request,
      reader,
      signal,
      startMs: recorded.startMs,
      onEnd: (fields) => {
        this.#open.delete(exchange);
        update(fields);
        if (!joins) tracer.end(id);
        if (!joins && fields.failure) this.#failed.set(request.text, id);
      },
    });
    this.#open.add(exchange);
    try {
      const answer = await this.#responder.answer({
        ...request,
        callNumber: this.#numbers.get(id) ?? 0,
        isRetry: attempt > 0,
        chat,
        violations: () => reader?.violations(body) ?? [],
        signal: () => exchange.signal,
        sawHeaders: (headers) => update({ headers: pool.add(recordedRequestHeaders(headers)) }),
      });
      signal?.throwIfAborted();
      return exchange.respond(answer);
    } catch (error) {
      if (!(error instanceof HarnessError)) {
        exchange.lost(error);
        throw signal?.aborted ? signal.reason : error;
      }
      const response = exchange.respond(errorAnswer(dialect, 400, error.message));
      tracer.fail(error.message);
      return response;
    }
  }

  /** An attempt joins the open model span, or that of the failed attempt that it repeats, or starts one. */
  #spanFor({ dialect, text }: ModelRequest): { id: number; attempt: number; joins: boolean } {
    const tracer = this.#tracer;
    const current = tracer.trace.spans[tracer.current];
    const joins = current?.kind === "model" && current.durationMs === undefined;
    const retried = this.#failed.size > 0 ? this.#failed.get(text) : undefined;
    if (retried !== undefined) this.#failed.delete(text);
    const kind = dialect ? "model" : "embedding";
    const id = joins ? current.id : (retried ?? tracer.start({ kind, name: kind, attempts: [] }));
    if (dialect && !this.#numbers.has(id)) this.#numbers.set(id, this.#numbers.size + 1);
    const span = tracer.trace.spans[id];
    return { id, attempt: span && "attempts" in span ? span.attempts.length : 0, joins };
  }

  #readerFor(dialect: Dialect): RequestReader {
    const reader = this.#readers.get(dialect) ?? dialect.createReader();
    this.#readers.set(dialect, reader);
    return reader;
  }
}
