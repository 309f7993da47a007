import { randomUUID } from "node:crypto";
import { errorMonitor } from "node:events";
import type { ClientRequest } from "node:http";
import { join } from "node:path";
import { HarnessError, saveError } from "../base/errors.ts";
import { LineTail } from "../base/line-tail.ts";
import { bundlePath } from "../base/paths.ts";
import type { Environment, Secret } from "../secrets/find.ts";
import { secretsInHeaders, secretsInUrl } from "../secrets/find.ts";
import type { ToolNews, Watch, WatchReport } from "../trace/tool-runs.ts";
import { currentTracer, type Halt, scopes, type Tracer } from "../trace/tracer.ts";
import { listenToAiSdk } from "./ai-sdk.ts";
import { hasStandIn, standInFor } from "./built-in-answers.ts";
import { BEDROCK_HOST, type Lookout, type Network, watchForUnseenCalls } from "./bypass-detector.ts";
import { childEnvironment, passedIn, watchChildren, watchVariables } from "./children/environment.ts";
import { type FetchInput, mayBeModelCall, readFetchCall, secretsInCall } from "./fetch-call.ts";
import { installGuard, isAllowed, isBlocked } from "./guard.ts";
import { recognise } from "./recognise.ts";
import { refusal, type Tap } from "./tap.ts";
import { tapHttp1 } from "./transports/http1.ts";
import { tapHttp2 } from "./transports/http2.ts";
import type { Diversion } from "./transports/serve.ts";
import { tapUndici } from "./transports/undici.ts";

export interface InstallOptions {
  /** How code outside any result is treated, in a process that is all agentlab's. Absent, it is left alone. */
  outside?: { allowHosts?: string[]; redirect: boolean };
  /** A private folder, asked for when a child process first needs it. */
  scratch(): string;
  onSecrets(secrets: Secret[]): void;
  /** Takes a problem that arose while no result was running. */
  onStray(error: unknown): void;
}

const NO_SCENARIO =
  "A model call was made with no scenario in its context, as at import, in setup, or from a server that setup started. Make it from run or beforeEach, or set `serial: true` so that a server's calls join the one running scenario.";
const ENDED = "The scenario has already ended, so this call was not made. Await it in `run`.";

const harness = (message: string, goOn = false): Halt => ({ cause: "harness", error: new HarnessError(message), goOn });

function tellResult(news: ToolNews): void {
  const tracer = currentTracer();
  tracer?.toolRuns.hear(news, tracer.now());
}

/**
 * Puts the tap into a process, and connects each request, socket and child to the result whose code made it.
 * Clients keep the `fetch` that they find, so make it before any of the user's code loads.
 */
export class Interceptors {
  readonly network: Network;
  readonly #options: InstallOptions;
  /** Under this a tracer holds its tap. In a WeakMap, each result would outlive every quick collection of garbage. */
  readonly #tapKey = Symbol("tap");
  readonly #lookout: Lookout;
  readonly #undoings: (() => void)[];
  #hasUndici = false;
  #reports: LineTail<WatchReport & Pick<Watch, "owner">> | undefined;

  constructor(options: InstallOptions) {
    const { fetch } = globalThis;
    const preload = bundlePath("preload.cjs");
    this.#options = options;
    this.#lookout = watchForUnseenCalls(
      (message) => this.#isWatched() && this.blame(currentTracer(), harness(message, true)),
    );
    this.network = this.#lookout.network;
    globalThis.fetch = (input, init) => this.#fetch(input, init);
    const diversion: Diversion = {
      wants: (method, url, type) =>
        this.#mayTake(url) &&
        (mayBeModelCall(method, url, type) ||
          hasStandIn(url) ||
          // Its trailers would be lost on the way.
          (this.#isRecorded(url) && !type.startsWith("application/grpc")) ||
          this.#stubs().some((prefix) => url.href.startsWith(prefix))),
      standsInFor: (url) =>
        this.#mayTake(url) &&
        (BEDROCK_HOST.test(url.hostname) ||
          (this.#isRecorded(url) && Boolean(this.#allowHosts())) ||
          this.#stubs().some((prefix) => prefix.startsWith(url.origin))),
      blocks: (url) => isBlocked(url.hostname, this.#allowHosts()),
      letPass: this.#lookout.letPass,
      fetch: (url, init) => this.#fetch(url, init),
    };
    this.#undoings = [
      tapHttp1(diversion, (request, url) => this.#watchRequest(request, url)),
      tapHttp2(diversion),
      () => Object.assign(globalThis, { fetch }),
      () => this.#reports?.close(),
      this.#lookout.stop,
      listenToAiSdk(tellResult, saveError),
      watchChildren(() => (this.#isWatched() ? this.#watch() : undefined), preload),
      installGuard({
        allowHosts: () => this.#allowHosts(),
        onBlocked: (message) => this.blame(currentTracer(), harness(message)),
        onAllowed: (socket, host) => {
          this.#lookout.sawHost(host);
          if (!this.#lookout.isCleared()) this.#currentTap()?.other.sawConnection(host);
          if (this.#allowHosts() && !isAllowed(host, options.outside?.allowHosts ?? []))
            this.#currentTap()?.sockets.push(socket);
        },
      }),
    ];
    // For a child that native code starts.
    if (options.outside) Object.assign(process.env, watchVariables(this.#watch(), preload, process.env.NODE_OPTIONS));
  }

  takeOut(): void {
    for (const undo of this.#undoings.splice(0)) undo();
  }

  connect(tracer: Tracer, tap: Tap): void {
    Reflect.set(tracer, this.#tapKey, tap);
    if (this.#hasUndici || !tap.other.usesRecording) return;
    this.#hasUndici = true;
    const wants = (url: URL): boolean => !this.#lookout.isCleared() && this.#isRecorded(url);
    this.#undoings.push(tapUndici(wants, (url, init) => this.#fetch(url, init)));
  }

  /** A problem belongs to the result whose code caused it, or else to all that it may have harmed. */
  blame(tracer: Tracer | undefined, halt: Halt): void {
    const blamed = tracer ? [tracer] : [...scopes.running];
    for (const each of blamed) each.halt(halt);
    if (blamed.length === 0) this.#options.onStray(halt.error);
  }

  /** The environment for a child of the running code, which passes it these variables. */
  childEnvironment(passed: Environment): Environment {
    return childEnvironment(process.env, passedIn(passed), this.#watch(), bundlePath("preload.cjs"));
  }

  /** Takes in what child processes and threads have reported so far. */
  hearChildren(): void {
    this.#reports?.drain();
  }

  #currentTap(): Tap | undefined {
    const tracer = currentTracer();
    return tracer && Reflect.get(tracer, this.#tapKey);
  }

  #isWatched(): boolean {
    return Boolean(this.#options.outside ?? currentTracer());
  }

  /** Another test may have a server of its own. A provider's may be paid for by a scenario whose context was lost. */
  #mayTake(url: URL): boolean {
    return this.#isWatched() || (scopes.running.size > 0 && !isAllowed(url.hostname, []));
  }

  #isRecorded({ hostname }: URL): boolean {
    return this.#currentTap()?.other.isRecorded(hostname) ?? false;
  }

  #stubs(): string[] {
    return this.#currentTap()?.stubbed ?? [];
  }

  #watchRequest(request: ClientRequest, url: URL): void {
    const end = this.#currentTap()?.other.watch(request.method, url);
    if (!end) return;
    const headers = Object.entries(request.getHeaders()).map(([name, value]) => [name, String(value)]);
    this.#options.onSecrets([...secretsInHeaders(Object.fromEntries(headers)), ...secretsInUrl(url.href)]);
    // A listener for the response or an error would change what Node does with one that nobody wants.
    request.once(errorMonitor, (error) => end({ error: saveError(error) }));
    request.once("close", () => end({ status: Reflect.get(request, "res")?.statusCode }));
  }

  #allowHosts(): string[] | undefined {
    return (this.#currentTap() ?? this.#options.outside)?.allowHosts;
  }

  #watch(): Watch {
    this.#reports ??= new LineTail(join(this.#options.scratch(), `watch-${randomUUID()}`), (report) => {
      // A child that outlives the result that started it, as in a pool, may be working for any other.
      const owner = [...scopes.running].find(({ originMs }) => originMs === report.owner);
      if ("problem" in report) this.blame(owner, harness(report.problem));
      else for (const { toolRuns } of owner ? [owner] : scopes.running) toolRuns.untraced.add(report.ran);
    });
    return {
      allowHosts: this.#allowHosts(),
      reports: this.#reports.file,
      pid: process.pid,
      owner: currentTracer()?.originMs,
      stubbedTools: [...(currentTracer()?.toolRuns.stubs.keys() ?? [])],
    };
  }

  async #fetch(input: FetchInput, init?: RequestInit): Promise<Response> {
    const { outside, onSecrets } = this.#options;
    const [tracer, tap] = [currentTracer(), this.#currentTap()];
    if (tap && (!tracer?.closed || tracer.abandoned)) return tap.fetch(input, init);
    if (!this.#isWatched() && scopes.running.size === 0) return this.network(input, init);
    const call = readFetchCall(input, init);
    if (!this.#mayTake(call.url)) return this.network(input, init);
    const standIn = this.#isWatched() && standInFor(call.url, this.#allowHosts(), outside?.redirect ?? false);
    if (standIn) return standIn;
    onSecrets(secretsInCall(call));
    const request = await recognise(call).catch(() => null);
    if (request === undefined) return this.network(call.input, call.init);
    const message = tap ? ENDED : NO_SCENARIO;
    this.blame(tracer, harness(message));
    return refusal(request ?? undefined, message);
  }
}
