import { HarnessError, type SavedError, saveError } from "../base/errors.ts";
import type { HttpRequest } from "../trace/tool-answers.ts";
import { currentScope } from "../trace/tracer.ts";
import { hasStandIn } from "./built-in-answers.ts";
import type { FetchCall } from "./fetch-call.ts";
import { headersOf } from "./fetch-call.ts";
import { blockedMessage, isAllowed } from "./guard.ts";
import { type Keeper, play, readRequest, sendAndKeep } from "./recorded-http.ts";
import type { Responder } from "./responder.ts";

/** Answers a request in place of the network. A value that is not a `Response` is sent as JSON. */
export type StubHandler = (request: Request) => unknown;

export interface StubOptions {
  /** `false` keeps the sweep away, as from a metric that may be lost, or a POST that only reads. */
  faults?: boolean;
}

export interface Stub extends StubOptions {
  prefix: string;
  handler: StubHandler;
}

export interface OtherHttpOptions extends Keeper {
  responder: Responder;
  /** The hosts that may be reached offline. */
  allowHosts: string[];
}

const nameOf = (method: string, url: URL): string => `${method} ${url.host}${url.pathname}`;

const unrecordable = (host: string): string =>
  `The connection to ${host} cannot be recorded, so replay will block it. Name its tool in replayTools, or add the host to allowHosts.`;

/** One result's requests that are no model calls. Each goes to a stub, the recording or the network, and shows as a span. */
export class OtherHttp {
  readonly stubs: Stub[] = [];
  readonly #options: OtherHttpOptions;

  constructor(options: OtherHttpOptions) {
    this.#options = options;
  }

  /** Whether what offline would block is being recorded, or is answered from a recording. */
  get usesRecording(): boolean {
    const { records, answerHttp } = this.#options.responder;
    return Boolean(records || answerHttp);
  }

  /** Whether a recording has, or is to have, the requests to this host. */
  isRecorded(host: string): boolean {
    return this.usesRecording && !isAllowed(host, this.#options.allowHosts);
  }

  /** Shows a request that goes its own way. Returns what ends its span. */
  watch(method: string, url: URL): (ending: { status?: number; error?: SavedError }) => void {
    const { tracer } = this.#options;
    const id = tracer.start({ kind: "http", name: nameOf(method, url) });
    return (ending) => tracer.end(id, ending);
  }

  /** Takes a connection that is no request of the tap's, as a database client's is. */
  sawConnection(host: string): void {
    const { tracer, responder } = this.#options;
    if (!responder.records || !this.isRecorded(host) || this.#inKeptTool()) return;
    tracer.warnings.add(unrecordable(host));
  }

  async send(call: FetchCall, stub: Stub | undefined): Promise<Response> {
    const { tracer } = this.#options;
    const id = tracer.start({ kind: "http", name: nameOf(call.method, call.url), answeredBy: stub && "stub" });
    try {
      const response = await (stub ? this.#stubbed(stub, call, id) : this.#unstubbed(call, id));
      tracer.end(id, { status: response.status });
      return response;
    } catch (error) {
      tracer.end(id, { error: saveError(error) });
      throw error;
    }
  }

  /** A tool in `replayTools` is recorded whole, and nothing that it does is. */
  #inKeptTool(): boolean {
    return [...this.#options.tracer.lineage()].some((span) => span.kind === "tool" && span.answer);
  }

  async #unstubbed(call: FetchCall, id: number): Promise<Response> {
    const { tracer, responder, network, allowHosts, onSecrets } = this.#options;
    const { hostname } = call.url;
    if (responder.records && this.isRecorded(hostname) && !hasStandIn(call.url) && !this.#inKeptTool()) {
      // An HTTP/2 client connects before it makes its request.
      tracer.warnings.delete(unrecordable(hostname));
      return sendAndKeep(call, id, this.#options);
    }
    if (responder.sends || isAllowed(hostname, allowHosts)) return network(call.input, call.init);
    if (!responder.answerHttp) throw new HarnessError(blockedMessage(hostname));
    const { answerHttp } = responder;
    const request = await readRequest(call, onSecrets);
    return this.#offered(request, call, id, () => {
      const exchange = answerHttp(request);
      tracer.emit({ type: "update", id, fields: { exchange, answeredBy: "recording" } });
      return play(exchange, call);
    });
  }

  async #stubbed({ handler, faults = true }: Stub, call: FetchCall, id: number): Promise<Response> {
    const answer = async (): Promise<Response> => {
      call.signal?.throwIfAborted();
      const value = await handler(new Request(call.input, call.init));
      call.signal?.throwIfAborted();
      return value instanceof Response ? value : Response.json(value ?? null);
    };
    const { responder, onSecrets } = this.#options;
    return faults && responder.onRequest
      ? this.#offered(await readRequest(call, onSecrets), call, id, answer)
      : answer();
  }

  /** A sweep may meddle with the agent's requests, and not with a check's or a cleanup's. */
  #offered(request: HttpRequest, call: FetchCall, span: number, answer: () => Promise<Response>): Promise<Response> {
    const { onRequest } = this.#options.responder;
    return onRequest && !currentScope()?.afterRun
      ? onRequest({ ...request, headers: headersOf(call), span }, answer)
      : answer();
  }
}
