import { type SavedError, saveError } from "../base/errors.ts";
import { allowManyListeners } from "../base/signals.ts";
import type { Environment, Secret } from "../secrets/find.ts";
import type { Redactor } from "../secrets/redactor.ts";
import type { JoinedProgram } from "../tap/gateway/gateway.ts";
import type { HandedOut } from "../tap/handed-out.ts";
import type { Interceptors } from "../tap/interceptors.ts";
import type { Responder } from "../tap/responder.ts";
import { Tap } from "../tap/tap.ts";
import type { TraceEvent } from "../trace/events.ts";
import type { CheckOutcome, Mode } from "../trace/span.ts";
import { clockMs, type Halt, scopes, Tracer } from "../trace/tracer.ts";
import type { Chapter, Scenario } from "./define.ts";
import type { LabOwner } from "./lab-owner.ts";
import { replayTools } from "./stub-tools.ts";
import type { SweepHooks } from "./sweep-hooks.ts";
import { toolSecretsIn } from "./tool-secrets.ts";

/** What the results of one process share. */
export interface Host {
  interceptors: Interceptors;
  redactor: Redactor;
  /** The project's folder, wherever a scenario has moved to since. */
  project: string;
  /** The hosts that every scenario may reach offline. */
  allowHosts: string[];
  /** Whether a flag has sent the agent's own calls to the chosen model. */
  redirect: boolean;
  /** Gets each argument of a started program that may be its file, so that an edit to that file marks results stale. */
  onProgram?(file: string): void;
  /** Makes a private folder that ends with the run. */
  newFolder(): string;
  newHandedOut(): HandedOut;
  /** Redacts these secrets from now on. With "environment", it looks for new secrets in `process.env`. */
  learn(secrets: Secret[] | "environment"): void;
}

/** One scenario to run under one mode. */
export interface ScenarioRun
  extends Pick<Chapter, "beforeEach" | "serial">,
    Pick<LabOwner, "recordedLines" | "serverUrl"> {
  scenario: Scenario;
  mode: Mode;
  responder: Responder;
  /** The model's name in `lab`'s own requests. */
  model: string;
  /** Gets each event of the trace as it happens. */
  sink(event: TraceEvent): void;
  /** Interrupts the scenario. */
  signal: AbortSignal;
  timeoutMs?: number;
  /** The result's `lab.dir`, if reading the recording has already created it. */
  dir?: string;
  onCleanup?(): void;
  /** Is awaited before each `fetch` of the chapter's server. */
  sweep?: SweepHooks;
  beforeServer?(): Promise<void>;
  /** Gets an error that the scenario's code caused after the scenario had ended. */
  onLate(error: SavedError): void;
}

const ENDED = new Error("The scenario has already ended, so this call was not made. Await it in `run`.");

/** The state of one result while it runs. */
export class RunningResult implements LabOwner {
  readonly tracer: Tracer;
  readonly tap: Tap;
  readonly model: string;
  readonly project: string;
  readonly fetch: typeof fetch;
  readonly onProgram: Host["onProgram"];
  readonly sweep: SweepHooks | undefined;
  readonly recordedLines: LabOwner["recordedLines"];
  readonly serverUrl: string | undefined;
  readonly checks: CheckOutcome[] = [];
  readonly cleanups: (() => unknown)[] = [];
  /** Why the result was halted. The first halt is kept, even if the agent catches its error. */
  halted: Halt | undefined;
  folder: string | undefined;
  /** Is called when the result is halted or closed, just before `signal` aborts. */
  onStop: ((reason: Error) => void) | undefined;
  #stoppedBy: Error | undefined;
  #controller: AbortController | undefined;
  readonly #host: Host;
  readonly #modeOf: () => Mode;
  readonly #onLate: ScenarioRun["onLate"];

  constructor(
    {
      scenario,
      mode,
      model,
      responder,
      sink,
      serial,
      onLate,
      dir,
      recordedLines,
      serverUrl,
      beforeServer,
      sweep,
    }: ScenarioRun,
    host: Host,
  ) {
    const { interceptors, redactor, redirect } = host;
    this.#modeOf = () => (responder.isReplaying ? "replay" : mode);
    this.model = model;
    this.project = host.project;
    this.#host = host;
    this.folder = dir;
    this.onProgram = host.onProgram;
    this.sweep = sweep;
    this.recordedLines = recordedLines;
    this.serverUrl = serverUrl;
    this.#onLate = onLate;
    const handedOut = host.newHandedOut();
    const onHalt = (halt: Halt): void => this.#halt(responder.onlyWatches ? { ...halt, goOn: true } : halt);
    const onEvent = (event: TraceEvent): void => {
      host.learn(toolSecretsIn(event));
      if (responder.records) handedOut.see(event);
      sweep?.onEvent(event);
      sink(event);
    };
    this.tracer = new Tracer({ name: scenario.name, originMs: clockMs(), sink: onEvent, redactor, serial, onHalt });
    this.tap = new Tap({
      tracer: this.tracer,
      responder,
      handedOut,
      network: interceptors.network,
      allowHosts: responder.blocksAll ? [] : [...host.allowHosts, ...(scenario.allowHosts ?? [])],
      redirect,
      server: serverUrl,
      beforeServer,
      signal: () => this.signal,
      onSecrets: host.learn,
    });
    this.fetch = this.tap.fetch;
    replayTools(this.tracer, scenario.replayTools ?? [], responder, host.learn);
    sweep?.attach(this.tracer);
    interceptors.connect(this.tap);
    responder.watch?.(() => interceptors.gateway.states.publish(this.tracer));
  }

  /** Under `--update` it is `replay` until the first miss, and then `live`. */
  get mode(): Mode {
    return this.#modeOf();
  }

  /** The signal is created on first use, because creating one is slow in Node 20. */
  get signal(): AbortSignal {
    if (!this.#controller) {
      this.#controller = new AbortController();
      allowManyListeners(this.#controller.signal);
      if (this.#stoppedBy) this.#controller.abort(this.#stoppedBy);
    }
    return this.#controller.signal;
  }

  #stop(reason: Error): void {
    if (this.#stoppedBy) return;
    this.#stoppedBy = reason;
    this.tap.stop(reason);
    this.onStop?.(reason);
    this.#controller?.abort(reason);
  }

  #halt(halt: Halt): void {
    if (!this.tracer.closed) {
      this.halted ??= halt;
      if (!halt.goOn) this.#stop(halt.error instanceof Error ? halt.error : new Error(String(halt.error)));
    } else if (!this.tracer.abandoned) {
      const error = saveError(halt.error);
      this.#onLate({ ...error, message: `After the scenario had ended: ${error.message}` });
    }
  }

  /** Ends what is still in flight, and stops recording. */
  close(): void {
    this.#stop(ENDED);
    this.tracer.closed = true;
    scopes.running.delete(this.tracer);
    this.#host.interceptors.gateway.forget(this.tracer);
  }

  dir(): string {
    this.folder ??= this.#host.newFolder();
    return this.folder;
  }

  readonly addCheck = (outcome: CheckOutcome): void => {
    if (!this.tracer.closed) this.checks.push(outcome);
    else if (outcome.status === "failed") this.tracer.fail(`The check "${outcome.label}" failed.`);
  };

  readonly defer = (cleanup: () => unknown): void => {
    this.cleanups.push(cleanup);
  };

  readonly stub: LabOwner["stub"] = (prefix, handler, options) => {
    this.tap.other.stubs.unshift({ ...options, prefix, handler });
    this.onStub();
  };

  onStub(): void {
    this.#host.interceptors.gateway.states.publish(this.tracer);
  }

  joinProgram(span: () => number, passed: Environment = {}): JoinedProgram {
    const { tracer, tap, mode, model, addCheck: onCheck } = this;
    return this.#host.interceptors.gateway.join(passed, tap.rules, {
      tracer,
      mode,
      model,
      span,
      onCheck,
      dir: this.dir(),
    });
  }
}
