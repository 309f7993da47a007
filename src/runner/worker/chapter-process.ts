import { setMaxListeners } from "node:events";
import { saveError } from "../../base/errors.ts";
import type { Chapter, Scenario } from "../../scenario/define.ts";
import type { Host } from "../../scenario/running-result.ts";
import { currentScope, scopes } from "../../trace/tracer.ts";
import { tuneCompilerFor } from "../compiler.ts";
import { callTaker, type ModeSettings } from "../create-responder.ts";
import { type Job, type JobEnd, runJob, unrun } from "../job.ts";
import type { WorkerReport, WorkerSetup } from "../messages.ts";

const shellWord = (text: string): string =>
  /^[\w@%+=:,./][\w@%+=:,./-]*$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;

/** A loaded chapter, running the jobs that the parent sends between its setup and its cleanup. */
export class ChapterProcess {
  /** The agent of a result that has ended may still be at work. */
  mayGoOn = false;
  readonly #chapter: Chapter;
  readonly #scenarios: Map<string, Scenario>;
  readonly #host: Host;
  readonly #settings: ModeSettings;
  readonly #send: (report: WorkerReport) => void;
  readonly #width: number;
  readonly #queue: Job[] = [];
  readonly #lanes = new Set<Promise<void>>();
  readonly #stop = new AbortController();
  /** The job of each result, by the span at its root. */
  readonly #jobs = new WeakMap<object, number>();
  #setUp: Promise<unknown> | undefined;

  constructor(chapter: Chapter, setup: WorkerSetup, host: Host, send: (report: WorkerReport) => void) {
    this.#chapter = chapter;
    this.#scenarios = new Map(chapter.scenarios.map((scenario) => [scenario.name, scenario]));
    this.#host = host;
    this.#send = send;
    this.#width = chapter.serial ? 1 : setup.concurrency;
    this.#settings = {
      ...setup,
      takeCall: callTaker(() => setup.scratch, setup.maxCalls),
      updateCommand: (job) => `agentlab run ${shellWord(job.chapter)} --scenario ${shellWord(job.scenario)} --update`,
    };
    setMaxListeners(0, this.#stop.signal);
  }

  /** Whether any job has yet to begin. */
  get hasMore(): boolean {
    return this.#queue.length > 0;
  }

  accept(jobs: Job[]): void {
    tuneCompilerFor(jobs.length);
    for (const job of jobs) this.#queue.push(job);
    while (this.#queue.length > 0 && this.#lanes.size < this.#width) {
      const lane: Promise<void> = this.#work(() => this.#lanes.delete(lane));
      this.#lanes.add(lane);
    }
  }

  spare(): void {
    this.#send({ type: "spared", jobs: this.#queue.splice(Math.ceil(this.#queue.length / 2)).map(({ id }) => id) });
  }

  async stop(): Promise<void> {
    this.#queue.length = 0;
    this.#stop.abort();
    await Promise.all(this.#lanes);
    const cleanup = await this.#setUp?.catch(() => undefined);
    try {
      if (typeof cleanup === "function") await this.#outsideScenarios(async () => cleanup());
    } catch (cause) {
      this.#send({ type: "late", error: saveError(new Error("The cleanup that setup returned threw", { cause })) });
    }
  }

  /** Names the job whose code is ending the process, if one is. */
  exiting(): void {
    const job = this.#jobs.get(currentScope()?.tracer.trace.spans[0] ?? {});
    if (job !== undefined) this.#send({ type: "exiting", job });
  }

  async #work(done: () => void): Promise<void> {
    for (let job = this.#queue.shift(); job; job = this.#queue.shift()) {
      const end = await this.#run(job);
      if (end?.mayGoOn) this.mayGoOn = true;
      if (end) this.#send({ type: "end", job: job.id, end });
    }
    done();
  }

  /** Setup and its cleanup may use a wrapped tool. At any time after setup, a run of one is some scenario's doing. */
  async #outsideScenarios<T>(body: () => Promise<T>): Promise<T> {
    scopes.onStray = undefined;
    try {
      return await body();
    } finally {
      scopes.onStray = (message) => this.#send({ type: "late", error: { name: "Error", message } });
      this.#host.learn("environment");
    }
  }

  async #run(job: Job): Promise<JobEnd | undefined> {
    const scenario = this.#scenarios.get(job.scenario);
    if (!scenario)
      return unrun(new Error("The chapter no longer has this scenario. Give scenarios the same names on every load."));
    try {
      this.#setUp ??= this.#outsideScenarios(async () => this.#chapter.setup?.());
      await this.#setUp;
    } catch (cause) {
      return unrun(
        Object.assign(
          new Error("The chapter's setup threw", { cause }),
          cause instanceof Error && { stack: cause.stack },
        ),
      );
    }
    const { signal } = this.#stop;
    if (signal.aborted) return undefined;
    const run: Parameters<typeof runJob>[1] = {
      scenario,
      signal,
      serial: this.#chapter.serial,
      beforeEach: (lab) => this.#chapter.beforeEach?.(lab),
      sink: (event) => {
        if (event.type === "start" && event.span.id === 0) this.#jobs.set(event.span, job.id);
        this.#send({ type: "event", job: job.id, event });
      },
      onCleanup: () => this.#send({ type: "cleaning", job: job.id }),
      onLate: (error) => this.#send({ type: "late", job: job.id, error }),
    };
    return runJob(job, run, this.#settings, this.#host);
  }
}
