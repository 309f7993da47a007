import type { Socket } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import type { SavedError } from "../base/errors.ts";
import { HarnessError, saveError } from "../base/errors.ts";
import { routeOf } from "../protocol/dialects.ts";
import type { Secret } from "../secrets/find.ts";
import { secretsInBody } from "../secrets/find.ts";
import type { Tracer } from "../trace/tracer.ts";
import { type FetchCall, type FetchInput, pathOf, readFetchCall, secretsInCall } from "./fetch-call.ts";
import { blockedMessage, isBlocked } from "./guard.ts";
import { ModelCalls } from "./model-calls.ts";
import { recognise } from "./recognise.ts";
import { errorAnswer, type ModelRequest, type Responder } from "./responder.ts";
import { standInFor } from "./stand-ins.ts";
import type { Network } from "./unseen.ts";

/** Answers a request in place of the network. A value that is not a `Response` is sent as JSON. */
export type StubHandler = (request: Request) => unknown;

interface Stub {
  prefix: string;
  handler: StubHandler;
}

export interface TapOptions {
  tracer: Tracer;
  responder: Responder;
  network: Network;
  /** The hosts that may be reached offline. Absent under live, where all may. */
  allowHosts?: string[];
  /** Whether a flag has sent the agent's own calls to the chosen model. */
  redirect: boolean;
  /** Aborts when the result has a harness error, or has ended. */
  signal: AbortSignal;
  onSecrets(secrets: Secret[]): void;
}

/** A 400, which no client retries. */
export function refusal(request: ModelRequest | undefined, message: string): Response {
  const { status, headers, body } = errorAnswer(request?.dialect, 400, message);
  return new Response(String(body), { status, headers });
}

const nameOf = (method: string, url: URL): string => `${method} ${url.host}${url.pathname}`;

/** One result's fetch. Model calls go to its mode; other HTTP goes to a stub or the network, and shows as a span. */
export class Tap {
  readonly allowHosts: string[] | undefined;
  /** Connections that only this result may have. They end with it, so that no other reuses them. */
  readonly sockets: Socket[] = [];
  readonly #options: TapOptions;
  readonly #calls: ModelCalls;
  readonly #stubs: Stub[] = [];

  constructor(options: TapOptions) {
    this.#options = options;
    this.allowHosts = options.allowHosts;
    this.#calls = new ModelCalls(options.tracer, options.responder);
    options.signal.addEventListener("abort", () => this.#calls.stop(options.signal.reason), { once: true });
  }

  stub(prefix: string, handler: StubHandler): void {
    this.#stubs.unshift({ prefix, handler });
  }

  /** Whether a model call has not had its whole reply yet. */
  get waiting(): boolean {
    return this.#calls.waiting;
  }

  get network(): Network {
    return this.#options.network;
  }

  get stubbed(): string[] {
    return this.#stubs.map((stub) => stub.prefix);
  }

  readonly fetch = async (input: FetchInput, init?: RequestInit): Promise<Response> => {
    const { tracer, signal, network, onSecrets } = this.#options;
    const call = readFetchCall(input, init);
    if (!call.url.protocol.startsWith("http")) return network(input, init);
    // A stub takes a model's path only by naming it, so that one for a provider's other API leaves model calls alone.
    const stub = this.#stubs.find(({ prefix }) => call.url.href.startsWith(prefix));
    const standIn = !stub && standInFor(call.url, this.allowHosts, this.#options.redirect);
    if (standIn) return standIn;
    const isStubbed = stub && (routeOf(call.method, stub.prefix) || !routeOf(call.method, pathOf(call.url)));
    let request: ModelRequest | undefined;
    try {
      onSecrets(secretsInCall(call));
      request = isStubbed ? undefined : await recognise(call);
      if (request) onSecrets(secretsInBody(request.body));
      if (signal.aborted) {
        // The pause keeps an agent that retries for ever from starving the other scenarios.
        await sleep(10);
        return refusal(request, signal.reason.message);
      }
      return await (request ? this.#calls.send(request, call.signal) : this.#other(call, stub));
    } catch (error) {
      if (!(error instanceof HarnessError)) throw error;
      return refusal(request, tracer.fail(error.message).message);
    }
  };

  /** Shows a request that goes its own way. Returns what ends its span. */
  watch(method: string, url: URL): (ending: { status?: number; error?: SavedError }) => void {
    const { tracer } = this.#options;
    const id = tracer.start({ kind: "http", name: nameOf(method, url) });
    return (ending) => tracer.end(id, ending);
  }

  async #other({ input, init, url, method }: FetchCall, stub: Stub | undefined): Promise<Response> {
    const { tracer, network } = this.#options;
    const id = tracer.start({ kind: "http", name: nameOf(method, url), stubbed: stub && true });
    try {
      if (!stub && isBlocked(url.hostname, this.allowHosts)) {
        throw new HarnessError(blockedMessage(url.hostname));
      }
      const value = await (stub ? stub.handler(new Request(input, init)) : network(input, init));
      // A fetch from another copy of undici has a Response class of its own.
      const response = !stub || value instanceof Response ? (value as Response) : Response.json(value ?? null);
      tracer.end(id, { status: response.status });
      return response;
    } catch (error) {
      tracer.end(id, { error: saveError(error) });
      throw error;
    }
  }
}
