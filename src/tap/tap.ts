import { setTimeout as sleep } from "node:timers/promises";
import { HarnessError } from "../base/errors.ts";
import { secretsInBody } from "../secrets/find.ts";
import type { NetworkRules } from "../trace/link.ts";
import type { Tracer } from "../trace/tracer.ts";
import { type FetchInput, readFetchCall, secretsInCall } from "./fetch-call.ts";
import { ModelCalls } from "./model-calls.ts";
import { OtherHttp, type OtherHttpOptions } from "./other-http.ts";
import { finalRoute, isHistoryEdit, routeAsOtherHttp } from "./recognise.ts";
import { refusal } from "./refusal.ts";
import type { ModelRequest } from "./responder.ts";
import { isRecorded } from "./route.ts";

export type TapOptions = OtherHttpOptions & Pick<NetworkRules, "allowHosts" | "redirect">;

/** One result's fetch. Model calls go to its mode, and other requests to a stub, the recording or the network. */
export class Tap {
  readonly tracer: Tracer;
  readonly other: OtherHttp;
  readonly #options: TapOptions;
  readonly #calls: ModelCalls;
  #stoppedBy: Error | undefined;

  constructor(options: TapOptions) {
    this.#options = options;
    this.tracer = options.tracer;
    this.other = new OtherHttp(options);
    this.#calls = new ModelCalls(options.tracer, options.responder);
  }

  /** Ends the model calls in flight, and refuses all requests from now on. */
  stop(reason: Error): void {
    this.#stoppedBy = reason;
    this.#calls.stop(reason);
  }

  /** Whether a model call has not had its whole reply yet. */
  get waiting(): boolean {
    return this.#calls.waiting;
  }

  /** The rules for the running code. */
  get rules(): NetworkRules {
    const { responder, allowHosts, redirect, server } = this.#options;
    // A tool in `replayTools` is recorded whole, so the requests that it makes are not.
    const records = responder.records && !this.tracer.lineage().some((span) => span.kind === "tool" && span.answer);
    const stubs = this.other.stubs.map(({ prefix }) => prefix);
    return {
      live: responder.isOnline ?? responder.sends,
      keepsKeys: responder.sends || undefined,
      mayGoLive: responder.isReplaying || undefined,
      allowHosts,
      redirect,
      addsNoBaseUrl: (responder.onlyWatches && !redirect) || undefined,
      stubs,
      server,
      usesRecording: Boolean(responder.records ? records : responder.answerHttp),
    };
  }

  /** Notes a connection that did not come from the tap. A recording will lack it, as it does a database client's. */
  sawConnection(host: string): void {
    const { rules } = this;
    if (rules.live && isRecorded(host, rules)) this.other.unrecordedHosts.add(host);
  }

  readonly fetch = async (input: FetchInput, init?: RequestInit): Promise<Response> => {
    const { tracer, network, onSecrets, responder } = this.#options;
    const call = readFetchCall(input, init);
    if (!call.url.protocol.startsWith("http")) return network(input, init);
    let request: ModelRequest | undefined;
    try {
      onSecrets(secretsInCall(call));
      let route = await finalRoute(call, this.rules);
      if (isHistoryEdit(route) && responder.takesEditAsHttp?.()) route = await routeAsOtherHttp(call, this.rules);
      if (route.to === "unreadable" && responder.onlyWatches) {
        tracer.fail(route.problem);
        route = { to: "pass" };
      }
      if (route.to === "built-in") return Response.json(route.answer(call.url));
      if (route.to === "unreadable") throw new HarnessError(`${route.problem} It was not sent.`);
      if (route.to === "model") request = route.request;
      if (request) onSecrets(secretsInBody(request.body));
      if (this.#stoppedBy) {
        // The pause keeps an agent that retries for ever from starving the other scenarios.
        await sleep(10);
        return refusal(request, this.#stoppedBy.message);
      }
      return await (route.to === "model" ? this.#calls.send(route.request, call.signal) : this.other.send(call, route));
    } catch (error) {
      if (!(error instanceof HarnessError)) throw error;
      return refusal(request, tracer.fail(error.message).message);
    }
  };
}
