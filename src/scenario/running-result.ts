import { setMaxListeners } from "node:events";
import { mkdtempSync } from "node:fs";
import type { Socket } from "node:net";
import { join } from "node:path";
import { saveError } from "../base/errors.ts";
import { LIMITS } from "../base/limits.ts";
import type { Answering, Surroundings } from "../runner/job.ts";
import type { Job } from "../runner/messages.ts";
import { send, sendSecrets } from "../runner/worker/channel.ts";
import { type Environment, secretsInEnvironment } from "../secrets/find.ts";
import { type Bridge, openBridge } from "../tap/children/bridge.ts";
import { Tap } from "../tap/tap.ts";
import type { TraceEvent } from "../trace/events.ts";
import type { CheckOutcome } from "../trace/span.ts";
import { clockMs, scopes, Tracer } from "../trace/tracer.ts";
import type { Session } from "./create-lab.ts";
import type { Scenario } from "./define.ts";

/** Why a result was ended from outside its `run`. */
export interface Halt {
  cause: "harness" | "timeout" | "uncaught" | "interrupted";
  error: unknown;
  /** The result errors, but its agent is not stopped. */
  goOn?: boolean;
}

const ENDED = new Error("The scenario has already ended, so this call was not made. Await it in `run`.");

/** The state of one result while it runs. */
export class RunningResult implements Session {
  readonly job: Job;
  readonly around: Surroundings;
  readonly tracer: Tracer;
  readonly tap: Tap;
  readonly mode: Session["mode"];
  readonly model: string;
  readonly project: string;
  readonly signal: AbortSignal;
  readonly fetch: typeof fetch;
  readonly checks: CheckOutcome[] = [];
  readonly cleanups: (() => unknown)[] = [];
  /** Connections that only its `allowHosts` permit. They end with it, so that no other scenario reuses them. */
  readonly sockets: Socket[] = [];
  readonly bridges: Bridge[] = [];
  /** The first one stays, whatever the agent catches. */
  halted: Halt | undefined;
  folder: string | undefined;
  readonly #stop = new AbortController();
  readonly #scratch: string;

  #sentLength = 0;

  constructor(
    job: Job,
    { allowHosts = [] }: Scenario,
    { responder, model }: Answering,
    around: Surroundings,
    serial?: boolean,
  ) {
    const { setup, network, project, redactor } = around;
    this.around = around;
    this.job = job;
    this.mode = job.mode;
    this.model = model;
    this.project = project;
    this.signal = this.#stop.signal;
    setMaxListeners(0, this.signal);
    this.#scratch = setup.scratch;
    this.tracer = new Tracer({
      name: job.scenario,
      originMs: clockMs(),
      send: (event) => this.#send(event),
      redactor,
      serial,
      owner: this,
      fail: (error, stop) => this.halt({ cause: "harness", error, goOn: !stop }),
    });
    scopes.running.add(this.tracer);
    this.tap = new Tap({
      tracer: this.tracer,
      responder,
      network,
      allowHosts: setup.live ? undefined : [...setup.allowHosts, ...allowHosts],
      redirect: setup.redirect,
      signal: this.signal,
      onSecrets: (secrets) => sendSecrets(redactor, secrets),
    });
    this.fetch = this.tap.fetch;
  }

  halt(halt: Halt): void {
    if (!this.tracer.closed) {
      this.halted ??= halt;
      if (!halt.goOn) this.#stop.abort(halt.error instanceof Error ? halt.error : new Error(String(halt.error)));
    } else if (!this.tracer.abandoned) send({ type: "late", job: this.job.id, error: saveError(halt.error) });
  }

  #send(event: TraceEvent): void {
    // Another event follows these before any of the user's code runs.
    const hold = event.type === "value" || (event.type === "start" && event.span.kind === "model");
    if (this.#sentLength > LIMITS.traceBytes) return;
    this.#sentLength += send({ type: "event", job: this.job.id, event }, hold);
    if (this.#sentLength <= LIMITS.traceBytes) return;
    this.tracer.fail(
      `The trace passed the limit of ${LIMITS.traceBytes / 2 ** 20} MB. Have tools and notes hold less, or split the scenario.`,
    );
  }

  /** Ends what is still in flight, and stops recording. */
  close(): void {
    this.#stop.abort(ENDED);
    for (const socket of this.sockets) socket.destroy();
    this.tracer.closed = true;
    scopes.running.delete(this.tracer);
  }

  dir(): string {
    this.folder ??= mkdtempSync(join(this.#scratch, "result-"));
    return this.folder;
  }

  readonly addCheck = (outcome: CheckOutcome): void => {
    if (!this.tracer.closed) this.checks.push(outcome);
    else if (outcome.status === "failed")
      this.halt({ cause: "uncaught", error: new Error(`The check "${outcome.label}" failed.`) });
  };

  readonly defer = (cleanup: () => unknown): void => {
    this.cleanups.push(cleanup);
  };

  readonly stub: Session["stub"] = (prefix, handler) => this.tap.stub(prefix, handler);

  async openBridge(span: number, passed: Environment = {}): Promise<Bridge> {
    const env = this.around.children.environment(passed);
    const { tracer, tap, mode, model } = this;
    sendSecrets(this.around.redactor, secretsInEnvironment(env));
    const bridge = await openBridge({
      tracer,
      tap,
      mode,
      model,
      span,
      env,
      dir: this.dir(),
      scratch: this.#scratch,
      onCheck: this.addCheck,
    });
    this.bridges.push(bridge);
    return bridge;
  }
}
