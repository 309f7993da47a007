import { randomUUID } from "node:crypto";
import { join } from "node:path";
import { HarnessError, saveError } from "../base/errors.ts";
import { LineTail } from "../base/line-tail.ts";
import { bundlePath } from "../base/paths.ts";
import type { Environment, Secret } from "../secrets/find.ts";
import type { ToolNews, Watch, WatchReport } from "../trace/tool-runs.ts";
import { currentTracer, type Halt, scopes, type Tracer } from "../trace/tracer.ts";
import { listenToAiSdk } from "./ai-sdk.ts";
import { childEnvironment, passedIn, watchChildren, watchVariables } from "./children/environment.ts";
import { type FetchInput, readFetchCall, secretsInCall } from "./fetch-call.ts";
import { installGuard, isAllowed } from "./guard.ts";
import { isUnwantedUpload, recognise } from "./recognise.ts";
import { refusal, type Tap } from "./tap.ts";
import { type Lookout, type Network, watchForUnseenCalls } from "./unseen.ts";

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
export class Switchboard {
  readonly network: Network;
  readonly #options: InstallOptions;
  readonly #taps = new WeakMap<Tracer, Tap>();
  readonly #lookout: Lookout;
  readonly #undoings: (() => void)[];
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
    this.#undoings = [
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
    this.#taps.set(tracer, tap);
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
    return tracer && this.#taps.get(tracer);
  }

  #isWatched(): boolean {
    return Boolean(this.#options.outside ?? currentTracer());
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
    };
  }

  async #fetch(input: FetchInput, init?: RequestInit): Promise<Response> {
    const { outside, onSecrets } = this.#options;
    const [tracer, tap] = [currentTracer(), this.#currentTap()];
    if (tap && (!tracer?.closed || tracer.abandoned)) return tap.fetch(input, init);
    if (!outside && !tap && scopes.running.size === 0) return this.network(input, init);
    const call = readFetchCall(input, init);
    // Another test may have a server of its own. A provider's may be paid for by a scenario whose context was lost.
    if (!outside && !tap && isAllowed(call.url.hostname, [])) return this.network(input, init);
    if (
      this.#isWatched() &&
      isUnwantedUpload(call, { live: !this.#allowHosts(), redirect: outside?.redirect ?? false })
    )
      return Response.json({});
    onSecrets(secretsInCall(call));
    const request = await recognise(call).catch(() => null);
    if (request === undefined) return this.network(call.input, call.init);
    const message = tap ? ENDED : NO_SCENARIO;
    this.blame(tracer, harness(message));
    return refusal(request ?? undefined, message);
  }
}
