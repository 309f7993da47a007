import { setMaxListeners } from "node:events";
import { availableParallelism } from "node:os";
import { relative } from "node:path";
import pLimit, { type LimitFunction } from "p-limit";
import { BYPASS_HINT } from "../modes/responder.ts";
import type { RunError } from "../store/run-format.ts";
import { UsageError } from "../store/usage-error.ts";
import { emptyTrace } from "../trace/events.ts";
import type { Summary } from "../trace/result.ts";
import type { LoadedChapter } from "./load-chapters.ts";
import type { JobEnd } from "./messages.ts";
import { type PlannedJob, planFaults, planJobs, type Selected } from "./plan.ts";
import type { Results } from "./results.ts";
import { type Finished, runJobs } from "./run-jobs.ts";
import { concurrencyOf, type RunSettings } from "./settings.ts";
import type { Workers } from "./workers.ts";

/** Offline jobs wait in their process, so that it never idles while the parent stores a result. */
const QUEUED_AHEAD = 64;

export interface RunListener {
  /** This many more results are on their way. */
  planned(count: number): void;
  result(summary: Summary): void;
  /** A result that was already reported has a new verdict. */
  amended(summary: Summary): void;
  error(error: RunError): void;
  notice(text: string): void;
}

export interface RunContext {
  settings: RunSettings;
  workers: Workers;
  results: Results;
  listener: RunListener;
  signal: AbortSignal;
}

/** Schedules a run: each chapter offline and then live, several chapters at once, and last the fault sweep. */
export class Run {
  readonly #context: RunContext;
  readonly #offlineProcesses = pLimit(availableParallelism());
  readonly #liveProcesses: LimitFunction;
  readonly #liveJobs: LimitFunction;
  readonly #surveys = new Map<number, NonNullable<JobEnd["survey"]>>();
  /** Aborts at an interrupt, or with the error that stops the run, such as a full disk. */
  readonly #stop = new AbortController();
  #fatal: { error: unknown } | undefined;
  #lastId = 0;
  readonly #nextId = (): number => ++this.#lastId;

  constructor(context: RunContext) {
    this.#context = { ...context, signal: this.#stop.signal };
    setMaxListeners(0, this.#stop.signal);
    context.signal.addEventListener("abort", () => this.#stop.abort(), { once: true });
    this.#liveProcesses = pLimit(concurrencyOf(context.settings, true));
    this.#liveJobs = pLimit(concurrencyOf(context.settings, true));
  }

  async all(selection: Selected[]): Promise<void> {
    const { settings, listener, signal } = this.#context;
    const plans = selection.map((selected) => ({
      chapter: selected.chapter,
      jobs: planJobs(selected, settings, this.#nextId),
    }));
    listener.planned(plans.reduce((sum, { jobs }) => sum + jobs.length, 0));
    await Promise.all(
      plans.map(async ({ chapter, jobs }) => {
        const live = jobs.filter(({ job }) => job.mode === "live");
        await this.#side(
          chapter,
          jobs.filter(({ job }) => job.mode !== "live"),
          false,
        );
        await this.#side(chapter, live, true);
        if (settings.record) this.#record(chapter, live);
      }),
    );
    if (settings.faults && !signal.aborted) await this.#sweep(plans);
    if (this.#fatal) throw this.#fatal.error;
  }

  /** Stores a result. If that fails, nothing more may run, since nothing more could be kept. */
  #keep(store: () => void): void {
    try {
      if (!this.#fatal) store();
    } catch (error) {
      this.#fatal = { error };
      this.#stop.abort();
    }
  }

  async #sweep(plans: { chapter: LoadedChapter; jobs: PlannedJob[] }[]): Promise<void> {
    const { results, listener } = this.#context;
    const sweeps = plans.map(({ chapter, jobs }) => ({
      chapter,
      jobs: jobs.flatMap((planned) => {
        const survey = this.#surveys.get(planned.job.id);
        return survey && results.statusOf(planned.job) === "passed" ? planFaults(planned, survey, this.#nextId) : [];
      }),
    }));
    const all = sweeps.flatMap(({ jobs }) => jobs);
    const reruns = all.filter(({ skip }) => !skip).length;
    listener.notice(
      `Fault sweep: ${reruns} reruns under mock${reruns < all.length ? `, and ${all.length - reruns} waived` : ""}.`,
    );
    listener.planned(all.length);
    await Promise.all(sweeps.map(({ chapter, jobs }) => this.#side(chapter, jobs, false)));
  }

  async #side(chapter: LoadedChapter, planned: PlannedJob[], live: boolean): Promise<void> {
    const { settings, workers, results, listener, signal } = this.#context;
    const { id } = chapter.info;
    const scenarios = new Map(planned.map(({ job, scenario }) => [job.id, scenario]));
    const onFinished = (finished: Finished): void => {
      const { job, end } = finished;
      if (end.survey) this.#surveys.set(job.id, end.survey);
      this.#keep(() => listener.result(results.add(id, scenarios.get(job.id) ?? { name: job.scenario }, finished)));
    };
    for (const { job, skip } of signal.aborted ? [] : planned) {
      if (skip)
        onFinished({
          job,
          trace: emptyTrace(),
          end: { verdict: { status: "skipped", message: skip, checks: [] }, durationMs: 0 },
        });
    }
    const jobs = planned.filter(({ skip }) => !skip).map(({ job }) => job);
    if (jobs.length === 0) return workers.release(chapter.file, live);
    const own = pLimit(live ? (chapter.manifest.serial ? 1 : Infinity) : concurrencyOf(settings, false) + QUEUED_AHEAD);
    await (live ? this.#liveProcesses : this.#offlineProcesses)(
      runJobs,
      {
        live,
        signal,
        startWorker: () => workers.start(chapter.file, live),
        gate: (task) => own(live ? () => this.#liveJobs(task) : task),
        onFinished,
        onLate: (job, error) =>
          this.#keep(() => {
            const amended = results.amend(job, error);
            if (amended) listener.amended(amended);
          }),
        onProblem: (message) =>
          listener.error({ chapter: id, message: `${chapter.info.file}: ${message}`, exitCode: 3 }),
        onOutput: (text) => listener.notice(`${id} printed, outside any scenario:\n${text.trimEnd()}`),
      },
      jobs,
    );
  }

  /** Comes after the chapter's process has ended, when no late error can change a verdict. */
  #record(chapter: LoadedChapter, live: PlannedJob[]): void {
    const { settings, results, listener } = this.#context;
    const done = new Set<string>();
    for (const { job } of live) {
      try {
        const recorded = done.has(job.scenario) ? undefined : results.record(job);
        if (!recorded) continue;
        done.add(job.scenario);
        const warning = recorded.calls === 0 ? `, with no model call. ${BYPASS_HINT}` : "";
        listener.notice(`Recorded ${relative(settings.project, recorded.file)}${warning}`);
      } catch (error) {
        if (!(error instanceof UsageError)) throw error;
        listener.error({ chapter: chapter.info.id, message: error.message, exitCode: 2 });
      }
    }
  }
}
