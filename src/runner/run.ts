import { setMaxListeners } from "node:events";
import { availableParallelism } from "node:os";
import { relative } from "node:path";
import pLimit, { type LimitFunction } from "p-limit";
import type { SavedError } from "../base/errors.ts";
import { UsageError } from "../base/errors.ts";
import { groupBy } from "../base/json.ts";
import type { Summary } from "../results/result.ts";
import type { RunError } from "../results/run-format.ts";
import type { Verdict } from "../scenario/verdict.ts";
import { emptyTrace } from "../trace/events.ts";
import { type Finished, runJobs } from "./crashes.ts";
import type { LoadedChapter } from "./load-chapters.ts";
import type { Job, JobEnd } from "./messages.ts";
import { isOwed, type PlannedJob, planFaults, planJobs, type Selected } from "./plan.ts";
import type { Results } from "./recorder.ts";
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
    const { settings, signal } = this.#context;
    const plans = selection.map((selected) => ({
      chapter: selected.chapter,
      jobs: planJobs(selected, settings, this.#nextId),
    }));
    this.#announce(plans);
    await Promise.all(
      plans.map(async ({ chapter, jobs }) => {
        const live = jobs.filter(({ job }) => job.mode === "live");
        await this.#side(
          chapter,
          jobs.filter(({ job }) => job.mode !== "live"),
          false,
        );
        await this.#goLive(chapter, live);
        if (!signal.aborted) this.#errorUnjudged(jobs);
        if (settings.record) this.#record(chapter, live);
      }),
    );
    if (settings.faults && !signal.aborted) await this.#sweep(plans);
    if (this.#fatal) throw this.#fatal.error;
  }

  #announce(plans: { chapter: LoadedChapter; jobs: PlannedJob[] }[]): void {
    const { results, listener } = this.#context;
    for (const { chapter, jobs } of plans)
      this.#keep(() =>
        results.plan(
          chapter,
          jobs.map(({ job }) => job),
        ),
      );
    listener.planned(plans.reduce((sum, { jobs }) => sum + jobs.length, 0));
  }

  /** Configured models do not take an agent's own calls, so the first shows which agents would only be paid for again. */
  async #goLive(chapter: LoadedChapter, jobs: PlannedJob[]): Promise<void> {
    const { settings, results } = this.#context;
    if (settings.redirect || settings.targets.length < 2) return this.#side(chapter, jobs, true);
    const first = jobs.filter(({ job }) => job.target === settings.targets[0]);
    await this.#side(chapter, first, true);
    const ownClient = new Set(
      first.flatMap(({ job }) => {
        const { model, target = "" } = results.summaryOf(job) ?? {};
        return model && !model.split(", ").includes(target) ? job.scenario : [];
      }),
    );
    const rest = jobs.filter((planned) => !first.includes(planned));
    const skip = "Its agent has its own client, which only --model sends to another model.";
    await this.#side(
      chapter,
      rest.map((planned) => (ownClient.has(planned.job.scenario) ? { ...planned, skip } : planned)),
      true,
    );
  }

  /** A scenario whose checks were all skipped, in every mode, has not been tested. */
  #errorUnjudged(jobs: PlannedJob[]): void {
    const { settings, results } = this.#context;
    for (const own of groupBy(jobs, ({ job }) => job.scenario).values()) {
      const ran = own.find(({ skip }) => !skip);
      if (
        !ran ||
        !isOwed(ran.scenario, settings) ||
        own.some(({ job }) => results.summaryOf(job)?.status !== "skipped")
      )
        continue;
      const message = `${results.summaryOf(ran.job)?.message} So no mode judged it. Add a check for this mode, record it, or name the modes that it is for in its modes.`;
      this.#amend(ran.job, { name: "HarnessError", message });
    }
  }

  #amend(job: Job, error: SavedError): void {
    this.#keep(() => {
      const amended = this.#context.results.amend(job, error);
      if (amended) this.#context.listener.amended(amended);
    });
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
        return survey && results.summaryOf(planned.job)?.status === "passed"
          ? planFaults(planned, survey, this.#nextId)
          : [];
      }),
    }));
    const all = sweeps.flatMap(({ jobs }) => jobs);
    const reruns = all.filter(({ skip }) => !skip).length;
    listener.notice(
      `Fault sweep: ${reruns} reruns under mock${reruns < all.length ? `, and ${all.length - reruns} waived` : ""}.`,
    );
    this.#announce(sweeps);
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
    for (const { job, skip, error } of signal.aborted ? [] : planned) {
      const verdict: Verdict = { status: error ? "errored" : "skipped", message: error ?? skip, checks: [] };
      if (verdict.message) onFinished({ job, trace: emptyTrace(), end: { verdict, durationMs: 0 } });
    }
    const jobs = planned.filter(({ skip, error }) => !skip && !error).map(({ job }) => job);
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
        onLate: (job, error) => this.#amend(job, error),
        onRerun: (reason) => listener.notice(`${id}: ${reason}`),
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
    for (const trials of groupBy(live, ({ job }) => job.scenario).values()) {
      try {
        const recorded = results.record(trials.map(({ job }) => job));
        const remark = recorded?.failed ? ", which failed. It replays as a failure until a pass is recorded." : "";
        if (recorded) listener.notice(`Recorded ${relative(settings.project, recorded.file)}${remark}`);
      } catch (error) {
        if (!(error instanceof UsageError)) throw error;
        listener.error({ chapter: chapter.info.id, message: error.message, exitCode: 2 });
      }
    }
  }
}
