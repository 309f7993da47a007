import { HarnessError } from "../base/errors.ts";
import { spellingsIn } from "../base/exact-json.ts";
import { BODY_LIMIT_TEXT, LIMITS } from "../base/limits.ts";
import { type Begun, CallReader } from "../protocol/call-reader.ts";
import { defaultedParameters } from "../protocol/conversation.ts";
import { EMBEDDINGS } from "../protocol/embeddings.ts";
import { isForSettings } from "../protocol/providers.ts";
import { publicUrl } from "../secrets/find.ts";
import type { Refs } from "../trace/pool.ts";
import { checkToolStubs } from "../trace/tool-stubs.ts";
import { exchangesOf } from "../trace/totals.ts";
import type { Tracer } from "../trace/tracer.ts";
import { OpenExchange } from "./exchange.ts";
import { recordedRequestHeaders } from "./fetch-call.ts";
import { errorAnswer, type ModelRequest, type Responder } from "./responder.ts";

/** Sends each of a result's model calls to the mode's responder, and records every attempt in the call's span. */
export class ModelCalls {
  readonly #tracer: Tracer;
  readonly #responder: Responder;
  /** Groups attempts into calls. Each call is identified by the id of its span. */
  readonly #calls = new CallReader<number>();
  readonly #open = new Set<OpenExchange>();
  readonly #numbers = new Map<number, number>();
  #last: { context?: Refs; tools?: Refs } = {};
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
    return this.#attempt(this.#responder.prepare?.(written) ?? written, written, signal);
  }

  get waiting(): boolean {
    return [...this.#open].some((exchange) => !exchange.whole) || this.#calls.waiting;
  }

  /** Ends the attempts still in flight, keeping what they had received. */
  stop(reason: unknown): void {
    for (const exchange of this.#open) exchange.stop(reason);
  }

  async #attempt(request: ModelRequest, written: ModelRequest, signal?: AbortSignal | null): Promise<Response> {
    const tracer = this.#tracer;
    const { pool } = tracer;
    const { sends } = this.#responder;
    const { dialect, service, body } = request;
    const begun = this.#calls.begin(request);
    const { heldId, asked, reader } = begun;
    const { id, joins } = this.#spanFor(begun);
    const attempt = exchangesOf(tracer.trace.spans.slice(id, id + 1)).length;
    const chat = asked?.chat;
    const { messages = [], tools: declared = [] } = chat ?? {};
    const [context, tools] = [pool.addList(messages, this.#last.context), pool.addList(declared, this.#last.tools)];
    this.#last = { context, tools };
    const recorded = {
      dialect: asked || service?.editsHistory ? dialect.name : undefined,
      service: service?.name,
      heldId,
      stream: request.stream || undefined,
      fittedTo: request.fittedTo,
      method: request.method,
      url: publicUrl(request.url),
      model: (asked?.request ?? request).model,
      askedFor: written.model === request.model || isForSettings(written.url) ? undefined : written.model,
      sent: sends && !request.isReused,
      context,
      tools,
      body: pool.addBody(body, [
        [messages, context],
        [declared, tools],
      ]),
      numbers: sends ? spellingsIn(request.text) : undefined,
      headers: pool.add(recordedRequestHeaders(request.headers)),
      defaulted: chat ? defaultedParameters(chat) : [],
      startMs: tracer.now(),
    };
    tracer.emit({ type: "request", id, request: recorded });
    const exchange: OpenExchange = new OpenExchange({
      tracer,
      request,
      asksModel: asked !== undefined,
      signal,
      startMs: recorded.startMs,
      onEnd: (fields, reply) => {
        this.#open.delete(exchange);
        tracer.emit({ type: "outcome", id, attempt, fields, endsSpan: !joins || undefined });
        if (!joins) tracer.end(id);
        this.#calls.end(begun, id, { ...fields, status: fields.response?.status, body: reply });
      },
    });
    this.#open.add(exchange);
    try {
      if (chat && tracer.toolRuns.stubs.size > 0) checkToolStubs(tracer, id, declared, joins);
      const answer = await this.#responder.answer({
        ...request,
        callNumber: this.#numbers.get(id) ?? 0,
        span: id,
        isRetry: attempt > 0,
        chat,
        reader,
        signal: () => exchange.signal,
        sawHeaders: (headers) =>
          tracer.emit({ type: "outcome", id, attempt, fields: { headers: pool.add(recordedRequestHeaders(headers)) } }),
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

  /** Finds an attempt's span: the open model span, the span of the call that it retries or polls for, or a new span. */
  #spanFor({ request: { service }, earlier, isPoll }: Begun<number>): { id: number; joins: boolean } {
    const tracer = this.#tracer;
    const current = tracer.trace.spans[tracer.current];
    const joins = !isPoll && current?.kind === "model" && current.durationMs === undefined;
    const kind = service ? (service === EMBEDDINGS ? "embedding" : "service") : "model";
    const id = joins ? current.id : (earlier ?? tracer.start({ kind, name: service?.name ?? kind, attempts: [] }));
    if (!service && !this.#numbers.has(id)) this.#numbers.set(id, this.#numbers.size + 1);
    return { id, joins };
  }
}
