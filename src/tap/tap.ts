import type { Socket } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { HarnessError } from "../base/errors.ts";
import { endpointOf } from "../protocol/dialects.ts";
import { secretsInBody } from "../secrets/find.ts";
import { standInFor } from "./built-in-answers.ts";
import type { Network } from "./bypass-detector.ts";
import { type FetchInput, pathOf, readFetchCall, secretsInCall } from "./fetch-call.ts";
import { ModelCalls } from "./model-calls.ts";
import type { OtherHttpOptions } from "./other-http.ts";
import { OtherHttp } from "./other-http.ts";
import { recognise } from "./recognise.ts";
import { errorAnswer, type ModelRequest } from "./responder.ts";

export interface TapOptions extends OtherHttpOptions {
  /** Whether a flag has sent the agent's own calls to the chosen model. */
  redirect: boolean;
}

/** A 400, which no client retries. */
export function refusal(request: ModelRequest | undefined, message: string): Response {
  const { status, headers, body } = errorAnswer(request?.dialect, 400, message);
  return new Response(String(body), { status, headers });
}

/** One result's fetch. It tells model calls, which go to its mode, from other HTTP. */
export class Tap {
  /** The hosts that may be reached. Absent under live, where all may. */
  readonly allowHosts: string[] | undefined;
  readonly other: OtherHttp;
  /** Connections that only this result may have. They end with it, so that no other reuses them. */
  readonly sockets: Socket[] = [];
  readonly #options: TapOptions;
  readonly #calls: ModelCalls;

  constructor(options: TapOptions) {
    this.#options = options;
    this.allowHosts = options.responder.sends ? undefined : options.allowHosts;
    this.other = new OtherHttp(options);
    this.#calls = new ModelCalls(options.tracer, options.responder);
    options.signal.addEventListener("abort", () => this.#calls.stop(options.signal.reason), { once: true });
  }

  /** Whether a model call has not had its whole reply yet. */
  get waiting(): boolean {
    return this.#calls.waiting;
  }

  get network(): Network {
    return this.#options.network;
  }

  get stubbed(): string[] {
    return this.other.stubs.map((stub) => stub.prefix);
  }

  readonly fetch = async (input: FetchInput, init?: RequestInit): Promise<Response> => {
    const { tracer, signal, network, onSecrets } = this.#options;
    const call = readFetchCall(input, init);
    if (!call.url.protocol.startsWith("http")) return network(input, init);
    // A stub takes a model's path only by naming it, so that one for a provider's other API leaves model calls alone.
    const stub = this.other.stubs.find(({ prefix }) => call.url.href.startsWith(prefix));
    const standIn = !stub && standInFor(call.url, this.allowHosts, this.#options.redirect);
    if (standIn) return standIn;
    const isStubbed = stub && (endpointOf(call.method, stub.prefix) || !endpointOf(call.method, pathOf(call.url)));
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
      return await (request ? this.#calls.send(request, call.signal) : this.other.send(call, stub));
    } catch (error) {
      if (!(error instanceof HarnessError)) throw error;
      return refusal(request, tracer.fail(error.message).message);
    }
  };

  /** The hosts whose requests a recording does not take, if it takes the rest. */
  get recordedBut(): string[] | undefined {
    return this.other.usesRecording ? this.#options.allowHosts : undefined;
  }
}
