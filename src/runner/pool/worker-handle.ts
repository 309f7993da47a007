import type { SavedError } from "../../base/errors.ts";
import { LIMITS } from "../../base/limits.ts";
import type { Secret } from "../../secrets/find.ts";
import { applyEvent, emptyTrace } from "../../trace/events.ts";
import type { HttpExchange } from "../../trace/tool-answers.ts";
import { clockMs } from "../../trace/tracer.ts";
import type { Job, JobEnd, JobOutcome } from "../job.ts";
import type { LoadFailure } from "../loading/load.ts";
import type { Manifest } from "../manifest.ts";
import type { Command, WorkerReport, WorkerSetup } from "./messages.ts";
import { type ProcessOptions, startProcess, type WorkerProcess } from "./worker-process.ts";

/** The process's own timer fires first, unless its event loop is stuck. */
const STUCK_AFTER_MS = 1000;
const STOP_WHEN_INTERRUPTED_MS = 2000;
const LAST_OUTPUT_MS = 500;
const DEBUGGER_LINES = /^(Debugger \w+|For help, see:|Waiting for the debugger).*\n/gm;

export interface WorkerOptions extends ProcessOptions {
  setup: WorkerSetup;
  /** How long loading, setup and cleanup may each take. Under a debugger there is no limit. */
  patienceMs?: number;
  /** Gets Node's line about where a debugger can attach, or why none can. */
  onDebugger(line: string): void;
  onSecrets(secrets: Secret[]): void;
}

/** All that went wrong in a process, outside the verdicts that it reported. */
export interface ProcessProblems {
  /** Completes "Its process …", if it did not end when and as it was asked to. */
  death?: string;
  /** The job whose code made the process exit. */
  exitingJob?: number;
  late: { job?: number; error: SavedError }[];
  /** What the process printed outside any scenario. */
  output: string;
}

export interface OutcomeListener {
  onOutcome(outcome: JobOutcome): void;
  /** The trace of a job that is running has grown. */
  onProgress?(outcome: JobOutcome): void;
}

interface InFlight extends JobOutcome {
  watchdog?: NodeJS.Timeout;
  listener: OutcomeListener;
}

/** The parent's end of one scenario process. It folds the events into traces, and kills a process that is stuck. */
export class WorkerHandle {
  readonly loaded: Promise<{ manifest: Manifest } | { failure: LoadFailure }>;
  readonly #options: WorkerOptions;
  readonly #process: WorkerProcess;
  readonly #jobs = new Map<number, InFlight>();
  readonly #setupLog: HttpExchange[] = [];
  readonly #begun = new Set<InFlight>();
  readonly #problems: ProcessProblems = { late: [], output: "" };
  readonly #ended: Promise<void>;
  #onLoaded: (loaded: Awaited<WorkerHandle["loaded"]>) => void = () => undefined;
  #idleWatchdog: NodeJS.Timeout | undefined;
  #stderr = "";
  #state: "running" | "stopping" | "ended" = "running";

  constructor(options: WorkerOptions) {
    this.#options = options;
    const { project, env, nodeOptions } = options;
    this.#process = startProcess({ project, env, nodeOptions });
    this.#process.onReport = (report) => this.#take(report);
    const { child } = this.#process;
    this.loaded = new Promise((resolve) => {
      this.#onLoaded = resolve;
    });
    child.stdout?.setEncoding("utf8").on("data", (text: string) => this.#print(text));
    child.stderr?.setEncoding("utf8").on("data", (text: string) => {
      this.#stderr = (this.#stderr + text).slice(-20_000);
      for (const [line] of text.matchAll(/^(Debugger listening|Starting inspector) on .*/gm)) options.onDebugger(line);
      this.#print(nodeOptions.length > 0 ? text.replace(DEBUGGER_LINES, "") : text);
    });
    this.#ended = new Promise<void>((resolve) => {
      child.on("close", resolve).on("error", () => child.pid ?? resolve());
      child.on("exit", () => {
        this.#process.killGroup();
        setTimeout(resolve, LAST_OUTPUT_MS).unref();
      });
    }).then(() => this.#afterEnd());
    this.#command({ type: "load", setup: options.setup });
    this.#expectProgress("loading the chapter");
  }

  /** Whether the process can take jobs. */
  get isRunning(): boolean {
    return this.#state === "running";
  }

  /** Whether anything has gone wrong outside a result, such as a port that was taken when the chapter was imported. */
  get hasErred(): boolean {
    return this.#problems.late.length > 0;
  }

  /** Hands jobs to a process that is running. Resolves once each has its outcome: when it ends, or the process does. */
  run(jobs: Job[], { onOutcome, onProgress }: OutcomeListener): Promise<void> {
    if (this.#jobs.size === 0) this.#expectProgress("in setup, or between scenarios");
    this.#command({ type: "run", jobs });
    let left = jobs.length;
    return new Promise((resolve) => {
      const count = (outcome: JobOutcome): void => {
        onOutcome(outcome);
        if (--left === 0) resolve();
      };
      const listener = { onOutcome: count, onProgress };
      for (const job of jobs) this.#jobs.set(job.id, { job, trace: emptyTrace(), listener });
    });
  }

  /** Lets the process clean up and end. Results still in flight are interrupted. */
  async stop(interrupted = false): Promise<ProcessProblems> {
    if (this.#state === "running") {
      this.#state = "stopping";
      this.#command({ type: "stop" });
      this.#expectProgress("in its cleanup");
    }
    const hurry = interrupted ? setTimeout(() => this.kill(), STOP_WHEN_INTERRUPTED_MS) : undefined;
    await this.#ended;
    clearTimeout(hurry);
    return this.#problems;
  }

  kill(death?: string): void {
    if (this.#state === "ended") return;
    this.#problems.death ??= death;
    this.#process.killGroup();
  }

  #command(command: Command): void {
    // A process that has died is dealt with when it closes.
    this.#process.child.send(command, () => undefined);
  }

  #expectProgress(where: string): void {
    clearTimeout(this.#idleWatchdog);
    const { patienceMs } = this.#options;
    if (patienceMs === undefined) return;
    const death = `was stuck for ${patienceMs / 1000} s ${where}, and was killed`;
    this.#idleWatchdog = setTimeout(() => this.kill(death), patienceMs);
  }

  #watch(flight: InFlight, limitMs?: number): void {
    const { timeoutMs } = flight.job;
    if (timeoutMs === undefined) return;
    clearTimeout(flight.watchdog);
    const death = `was still busy, in a loop or a synchronous call, past the timeout of ${timeoutMs / 1000} s that "${flight.job.scenario}" has, and was killed`;
    flight.watchdog = setTimeout(() => this.kill(death), (limitMs ?? timeoutMs) + STUCK_AFTER_MS);
  }

  /** Raw output, such as a native module's, is added to the running job if there is exactly one. */
  #print(text: string): void {
    this.#process.reports.drain();
    const [only] = this.#begun.size === 1 ? this.#begun : [];
    const holder = only?.trace ?? this.#problems;
    if (holder.output.length < LIMITS.outputLength) holder.output += text;
  }

  #take(report: WorkerReport): void {
    const known = "job" in report ? this.#jobs.get(report.job ?? -1) : undefined;
    const flight = report.type === "event" && known && report.atMs ? this.#begin(known, report.atMs) : known;
    if (report.type === "event" && flight) {
      applyEvent(flight.trace, report.event);
      flight.listener.onProgress?.(flight);
    } else if (report.type === "setupRequest") this.#setupLog[report.index] = report.exchange;
    else if (report.type === "end" && flight) this.#finish(flight, report.end);
    else if (report.type === "cleaning" && flight) this.#watch(flight, LIMITS.cleanupMs);
    else if (report.type === "waiting") this.#idleWatchdog?.refresh();
    else if (report.type === "secrets") this.#options.onSecrets(report.secrets);
    else if (report.type === "late" && this.#problems.late.length < LIMITS.notes) this.#problems.late.push(report);
    else if (report.type === "exiting") this.#problems.exitingJob = report.job;
    else if (report.type === "print" && this.#problems.output.length < LIMITS.outputLength)
      this.#problems.output += report.text;
    else if (report.type === "loaded" || report.type === "unloadable") {
      if (this.#state === "running") clearTimeout(this.#idleWatchdog);
      this.#onLoaded(report);
    }
  }

  /** Makes a new entry, because V8 frees a trace that is attached to the old, long-lived entry only in a full collection. */
  #begin({ job, listener }: InFlight, atMs: number): InFlight {
    if (this.#state === "running") clearTimeout(this.#idleWatchdog);
    const startedAt = new Date(Date.now() - (clockMs() - atMs));
    const flight: InFlight = { job, listener, setupLog: this.#setupLog, trace: emptyTrace(), startedAt };
    this.#jobs.set(job.id, flight);
    this.#begun.add(flight);
    this.#watch(flight);
    return flight;
  }

  #finish(flight: InFlight, end: JobEnd | undefined): void {
    const { listener, watchdog, ...outcome } = flight;
    clearTimeout(watchdog);
    this.#jobs.delete(flight.job.id);
    this.#begun.delete(flight);
    if (this.#state === "running") {
      if (this.#jobs.size > 0 && this.#begun.size === 0) this.#expectProgress("between scenarios");
      else clearTimeout(this.#idleWatchdog);
    }
    listener.onOutcome({ ...outcome, end });
  }

  #afterEnd(): void {
    this.#process.reports.close();
    const { exitCode, signalCode, stdio } = this.#process.child;
    const ending = signalCode ? `was killed by ${signalCode}` : `exited with code ${exitCode}`;
    const how = /heap out of memory|Allocation failed/.test(this.#stderr) ? "ran out of memory" : ending;
    if (this.#state === "running" || exitCode !== 0 || this.#problems.exitingJob !== undefined)
      this.#problems.death ??= how;
    this.#state = "ended";
    clearTimeout(this.#idleWatchdog);
    for (const stream of stdio) stream?.destroy();
    const printed = this.#problems.output.trim().split("\n");
    const lastWords = printed.filter((line) => !/^\s+at /.test(line)).slice(-8);
    const message = `Its process ${this.#problems.death ?? how}.${lastWords[0] ? ` It printed:\n${lastWords.join("\n")}` : ""}`;
    this.#onLoaded({ failure: { message } });
    for (const flight of this.#jobs.values()) this.#finish(flight, undefined);
  }
}
