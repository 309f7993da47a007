import { availableParallelism } from "node:os";
import { performance } from "node:perf_hooks";
import type { Job } from "./job.ts";
import type { ChapterFile } from "./loading/discover.ts";
import { concurrencyOf, type RunSettings } from "./settings.ts";
import type { Aftermath, JobOutcome, WorkerHandle } from "./worker-handle.ts";
import type { Workers } from "./workers.ts";

/** Jobs of one chapter for one process, which is live or offline. With none, the process only loads the chapter. */
export interface Batch {
  chapter: ChapterFile;
  live: boolean;
  jobs: Job[];
  onOutcome?(outcome: JobOutcome): void;
  /** Takes jobs that would end sooner in a process of their own. Without it, the batch is never split. */
  onSpare?(jobs: Job[]): void;
}

export interface BatchEnd {
  loaded: Awaited<WorkerHandle["loaded"]>;
  aftermath?: Aftermath;
}

interface Entry extends Batch {
  worker?: WorkerHandle;
  loaded?: BatchEnd["loaded"];
  sent: number;
  inFlight: number;
  /** How many jobs were in flight at the last look at its pace. */
  wasInFlight?: number;
  sparing?: boolean;
  closing?: boolean;
  resolve(end: BatchEnd): void;
}

const PACE_MS = 500;
/** With less work left, a further process would take as long to start as it saves. */
const WORTH_SPLITTING_MS = 4000;
/** How much of a core must be free for it. */
const FREE_CORE = 0.75;

/**
 * The one queue of a run. It starts a process for each batch when there is room, and hands it its jobs: offline all at
 * once, so that it never idles while a result is stored, and live as the run's limit allows.
 */
export class Dispatcher {
  readonly #settings: RunSettings;
  readonly #workers: Workers;
  readonly #signal: AbortSignal;
  readonly #entries = new Set<Entry>();
  #pacer: NodeJS.Timeout | undefined;
  #used = performance.eventLoopUtilization();

  constructor(settings: RunSettings, workers: Workers, signal: AbortSignal) {
    this.#settings = settings;
    this.#workers = workers;
    this.#signal = signal;
    signal.addEventListener("abort", () => this.#dispatch(), { once: true });
  }

  /** Resolves once its process has ended, or for a batch with no jobs has loaded. */
  run(batch: Batch): Promise<BatchEnd> {
    if (batch.onSpare && !this.#settings.inspect) this.#pacer ??= setInterval(() => this.#split(), PACE_MS);
    return new Promise((resolve) => {
      this.#entries.add({ ...batch, sent: 0, inFlight: 0, resolve });
      this.#dispatch();
    });
  }

  #dispatch(): void {
    for (const entry of this.#entries) {
      const { worker, loaded, jobs } = entry;
      if (entry.closing) continue;
      if (this.#signal.aborted) void this.#close(entry);
      else if (!worker) this.#open(entry);
      else if (loaded && ("failure" in loaded || (entry.sent === jobs.length && entry.inFlight === 0)))
        void this.#close(entry);
      else if (loaded && "manifest" in loaded) this.#send(entry, worker, loaded.manifest.serial);
    }
  }

  #open(entry: Entry): void {
    const paid = ({ live, jobs }: Entry): boolean => live && jobs.length > 0;
    const rivals = [...this.#entries].filter(
      (other) => other.worker && (this.#settings.inspect || paid(other) === paid(entry)),
    );
    const most = paid(entry) || this.#settings.inspect ? concurrencyOf(this.#settings, true) : availableParallelism();
    if (rivals.length >= most) return;
    entry.worker = this.#workers.start(entry.chapter, entry.live, entry.jobs.length > 0);
    void entry.worker.loaded.then((loaded) => {
      entry.loaded = loaded;
      this.#dispatch();
    });
  }

  #send(entry: Entry, worker: WorkerHandle, serial: boolean): void {
    const liveJobs = [...this.#entries].reduce((sum, { live, inFlight }) => sum + (live ? inFlight : 0), 0);
    const room = entry.live
      ? Math.min(concurrencyOf(this.#settings, true) - liveJobs, serial ? 1 - entry.inFlight : Infinity)
      : Infinity;
    const jobs = entry.jobs.slice(entry.sent, entry.sent + room);
    if (jobs.length === 0) return;
    entry.sent += jobs.length;
    entry.inFlight += jobs.length;
    worker.run(jobs, (outcome) => {
      entry.onOutcome?.(outcome);
      if (--entry.inFlight === 0 || entry.live) queueMicrotask(() => this.#dispatch());
    });
  }

  /** Halves a batch that has long to go at its pace, if a core is free. Storing quick results takes much of one. */
  #split(): void {
    const { utilization } = performance.eventLoopUtilization(this.#used);
    this.#used = performance.eventLoopUtilization();
    const offline = [...this.#entries].filter(({ live }) => !live);
    let free = availableParallelism() - utilization - offline.length - offline.filter(({ sparing }) => sparing).length;
    for (const entry of offline) {
      const { worker, onSpare, inFlight, wasInFlight = 0 } = entry;
      entry.wasInFlight = inFlight;
      const leftMs = (inFlight / (wasInFlight - inFlight)) * PACE_MS;
      if (!onSpare || entry.sparing || free < FREE_CORE || !Number.isFinite(leftMs) || leftMs < WORTH_SPLITTING_MS)
        continue;
      free--;
      entry.sparing = true;
      worker?.spare((jobs) => {
        Object.assign(entry, { inFlight: entry.inFlight - jobs.length, wasInFlight: undefined, sparing: false });
        onSpare(jobs);
      });
    }
  }

  async #close(entry: Entry): Promise<void> {
    const { chapter, live, jobs, worker } = entry;
    const { aborted } = this.#signal;
    const loaded = entry.loaded ?? { failure: { message: "The run was interrupted." } };
    entry.closing = true;
    const warm = worker && jobs.length === 0 && "manifest" in loaded && !aborted;
    if (warm) this.#workers.keepWarm(chapter, live, worker);
    else if (!("manifest" in loaded)) worker?.kill();
    const aftermath = warm ? undefined : await worker?.stop(aborted);
    this.#entries.delete(entry);
    if (this.#entries.size === 0) {
      clearInterval(this.#pacer);
      this.#pacer = undefined;
    }
    entry.resolve({ loaded, aftermath });
    this.#dispatch();
  }
}
