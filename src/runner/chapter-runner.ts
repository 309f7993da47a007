import { type SavedError, saveError } from "../base/errors.ts";
import { allowManyListeners } from "../base/signals.ts";
import { ChapterServer } from "../scenario/chapter-server.ts";
import type { Chapter, Scenario } from "../scenario/define.ts";
import type { Host } from "../scenario/running-result.ts";
import type { TraceEvent } from "../trace/events.ts";
import { couldNotStart, type Job, type JobEnd } from "./job.ts";
import { isSerial } from "./manifest.ts";
import type { ModeSettings } from "./mode-input.ts";
import { type JobRun, runJob } from "./run-job.ts";

/** A server gets this long to start, even if its scenarios have a short timeout. */
const LEAST_START_MS = 20_000;

/** Receives the progress of a chapter's jobs. */
export interface JobListener {
  onEvent(job: Job, event: TraceEvent): void;
  /** The job's verdict is in, and its cleanups begin. */
  onCleanup?(job: Job): void;
  onEnd(job: Job, end: JobEnd): void;
  /** An error came from a job that had already ended, or from outside any job. */
  onLate(job: Job | undefined, error: SavedError): void;
  /** The chapter's setup or its cleanup has begun, or has ended. */
  onSetup?(isRunning: boolean): void;
  /** The process is not stuck, but waits for the chapter's server to start. */
  onWaiting?(): void;
}

/** Runs a loaded chapter's jobs in this process, between the chapter's setup and its cleanup. */
export class ChapterRunner {
  readonly #chapter: Chapter;
  readonly #scenarios: Map<string, Scenario>;
  readonly #host: Host;
  readonly #settings: ModeSettings;
  readonly #listener: JobListener;
  readonly #width: number;
  readonly #server: ChapterServer | undefined;
  readonly #queue: Job[] = [];
  readonly #lanes = new Set<Promise<void>>();
  readonly #stop = new AbortController();
  #setUp: Promise<unknown> | undefined;

  /** `concurrency` is how many jobs may run at once, unless the chapter is serial. */
  constructor(chapter: Chapter, host: Host, settings: ModeSettings, concurrency: number, listener: JobListener) {
    this.#chapter = chapter;
    this.#scenarios = new Map(chapter.scenarios.map((scenario) => [scenario.name, scenario]));
    this.#host = host;
    this.#settings = settings;
    this.#listener = listener;
    this.#width = isSerial(chapter) ? 1 : concurrency;
    this.#server = chapter.server && new ChapterServer(chapter.server, host);
    allowManyListeners(this.#stop.signal);
  }

  /** Whether any job has yet to begin. */
  get hasMore(): boolean {
    return this.#queue.length > 0;
  }

  /** Resolves when these jobs, and all that were accepted before them, have ended. */
  async accept(jobs: Job[]): Promise<void> {
    for (const job of jobs) this.#queue.push(job);
    while (this.#queue.length > 0 && this.#lanes.size < this.#width) {
      const lane: Promise<void> = this.#work(() => this.#lanes.delete(lane));
      this.#lanes.add(lane);
    }
    await Promise.all(this.#lanes);
  }

  /** Drops the jobs that have not begun, and interrupts the others. */
  interrupt(): void {
    this.#queue.length = 0;
    this.#stop.abort();
  }

  /** Interrupts what is left, and runs the cleanup that setup returned. */
  async stop(): Promise<void> {
    this.interrupt();
    await Promise.all(this.#lanes);
    await this.#server?.stop();
    const cleanup = await this.#setUp?.catch(() => undefined);
    try {
      if (typeof cleanup === "function") await this.#outsideScenarios(async () => cleanup());
    } catch (cause) {
      this.#listener.onLate(undefined, saveError(new Error("The cleanup that setup returned threw", { cause })));
    }
  }

  async #work(done: () => void): Promise<void> {
    for (let job = this.#queue.shift(); job; job = this.#queue.shift()) {
      const end = await this.#run(job);
      if (end) this.#listener.onEnd(job, end);
    }
    done();
  }

  async #outsideScenarios<T>(body: () => Promise<T>): Promise<T> {
    this.#listener.onSetup?.(true);
    try {
      return await body();
    } finally {
      this.#listener.onSetup?.(false);
      this.#host.learn("environment");
    }
  }

  #serverFor({ mode, timeoutMs = Infinity }: Job, server: ChapterServer): Promise<string> {
    // The server keeps its connection strings for all its scenarios, so it gets the hosts that any of them may reach.
    const allowHosts = [this.#host, ...this.#chapter.scenarios].flatMap((each) => each.allowHosts ?? []);
    return server.ready(
      {
        live: mode === "live" && !this.#settings.replayTools,
        keepsKeys: mode === "live",
        allowHosts,
        redirect: this.#host.redirect,
      },
      {
        timeoutMs: Math.max(timeoutMs, LEAST_START_MS),
        signal: this.#stop.signal,
        onWaiting: () => this.#listener.onWaiting?.(),
      },
    );
  }

  async #run(job: Job): Promise<JobEnd | undefined> {
    const scenario = this.#scenarios.get(job.scenario);
    if (!scenario)
      return couldNotStart(
        new Error("The chapter no longer has this scenario. Give scenarios the same names on every load."),
      );
    try {
      this.#setUp ??= this.#outsideScenarios(async () => this.#chapter.setup?.());
      await this.#setUp;
    } catch (cause) {
      const error = new Error("The chapter's setup threw", { cause });
      return couldNotStart(Object.assign(error, cause instanceof Error && { stack: cause.stack }));
    }
    const { signal } = this.#stop;
    const serverUrl = this.#server && (await this.#serverFor(job, this.#server).catch(couldNotStart));
    if (signal.aborted) return undefined;
    // The chapter may have caught the error.
    if (this.#settings.setup?.miss) return couldNotStart(this.#settings.setup.miss);
    if (typeof serverUrl === "object") return serverUrl;
    const listener = this.#listener;
    const run: JobRun = {
      scenario,
      signal,
      serverUrl,
      beforeServer: this.#server?.beforeRequest,
      crashServer: this.#server?.crash,
      serial: isSerial(this.#chapter),
      beforeEach: (lab) => {
        this.#server?.attach(lab);
        return this.#chapter.beforeEach?.(lab);
      },
      sink: (event) => listener.onEvent(job, event),
      onCleanup: () => listener.onCleanup?.(job),
      onLate: (error) => listener.onLate(job, error),
    };
    return runJob(job, run, this.#settings, this.#host);
  }
}
