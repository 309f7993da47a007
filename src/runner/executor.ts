import type { Job } from "./job.ts";
import type { LoadedChapter } from "./manifest.ts";
import type { ResultCollector } from "./result-collector.ts";

/** Where a batch of one chapter's jobs comes from, and where its results go. A batch is all live or all offline. */
export interface BatchContext {
  chapter: LoadedChapter;
  live: boolean;
  collector: ResultCollector;
  signal: AbortSignal;
}

/** Runs a chapter's code: `ProcessPool` in processes of its own, and `ThisProcess` in the caller's. */
export interface Executor {
  /** Resolves when the collector has each job's result, or the signal has aborted. */
  run(batch: BatchContext, jobs: Job[]): Promise<unknown>;
}
