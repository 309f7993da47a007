import { relative } from "node:path";
import { type SavedError, UsageError } from "../base/errors.ts";
import { groupBy } from "../base/json.ts";
import { publishFiles } from "../results/publish-files.ts";
import { holdsPass, recordingFile, recordingOf, writeRecording } from "../results/recordings.ts";
import { redactResult } from "../results/redact-result.ts";
import type { Reporter } from "../results/reporter.ts";
import { gateOf, type Result, type Summary } from "../results/result.ts";
import type { ChapterInfo, PlannedKey } from "../results/run-format.ts";
import { loadResult, type StoredResult } from "../results/run-reader.ts";
import type { RunWriter } from "../results/run-writer.ts";
import { type Grounds, INTERRUPTED, type Verdict, verdictOf } from "../scenario/verdict.ts";
import type { Redactor } from "../secrets/redactor.ts";
import { emptyTrace } from "../trace/events.ts";
import { closeOpenSpans } from "../trace/infer.ts";
import { addCosts, agentSpans, answeredBy, totalsOf } from "../trace/totals.ts";
import type { Job, JobEnd } from "./job.ts";
import { isOwed, keyOfJob, type PlannedJob } from "./plan.ts";
import type { RunSettings } from "./settings.ts";
import type { JobOutcome } from "./worker-handle.ts";

/** For a job that its own code did not bring to a verdict. Under a fault, that is the agent's failure. */
export const verdictFromOutside = ({ fault }: Job, grounds: Grounds): Verdict =>
  verdictOf({ ...grounds, conduct: fault && grounds.error && { acceptable: false, story: grounds.error.message } });

/** Turns the jobs that have ended into results, and stores and reports each, redacted. */
export class Recorder {
  readonly reporter: Reporter;
  /** Aborts with the error that keeps results from being stored, such as a full disk. Nothing more may run then. */
  readonly broken: AbortController = new AbortController();
  readonly #settings: RunSettings;
  readonly #writer: RunWriter;
  readonly #redactor: Redactor;
  readonly #jobs = new Map<number, { passRate?: number; stored?: StoredResult; survey?: JobEnd["survey"] }>();

  constructor(settings: RunSettings, writer: RunWriter, redactor: Redactor, reporter: Reporter) {
    this.#settings = settings;
    this.#writer = writer;
    this.#redactor = redactor;
    this.reporter = reporter;
  }

  /** In the order planned, whatever the order in which they ended. */
  get summaries(): Summary[] {
    return [...this.#jobs.values()].flatMap(({ stored }) => stored?.summary ?? []);
  }

  summaryOf(job: Job): Summary | undefined {
    return this.#jobs.get(job.id)?.stored?.summary;
  }

  /** The faults that apply to a mock result, if it passed. */
  surveyOf(job: Job): JobEnd["survey"] {
    return this.summaryOf(job)?.status === "passed" ? this.#jobs.get(job.id)?.survey : undefined;
  }

  /** Notes the results that are to come, so that the store can tell which never did. */
  expect({ id, scenarios }: ChapterInfo, planned: PlannedJob[]): void {
    const indexes = new Map(scenarios.map(({ name }, index) => [name, index]));
    const keys = planned.map(({ job, scenario }): PlannedKey => {
      const { mode, target, trial, fault } = keyOfJob(job);
      this.#jobs.set(job.id, { passRate: mode === "live" ? scenario.passRate : undefined });
      return [indexes.get(job.scenario) ?? 0, mode, target ? this.#redactor.text(target) : null, trial, fault ?? null];
    });
    this.#keep(() => this.#writer.addPlanned(id, keys));
    this.reporter.planned?.(keys.length);
  }

  /** Stores the results of the jobs that need no running, and returns the others. */
  settleUnrun(planned: PlannedJob[]): Job[] {
    for (const { job, unrun } of planned)
      if (unrun) this.add({ job, trace: emptyTrace(), end: { verdict: verdictOf(unrun), durationMs: 0 } });
    return planned.flatMap(({ job, unrun }) => (unrun ? [] : job));
  }

  add({ job, trace, end, startedAt = new Date() }: JobOutcome & { end: JobEnd }): void {
    const { verdict, durationMs, recording, survey, dir } = end;
    const key = keyOfJob(job);
    const names = job.mode === "mock" ? [] : answeredBy(trace);
    const called = names.map((name) => (name === job.target?.name && key.target) || name).join(", ");
    trace.spans[0] = {
      kind: "scenario",
      id: 0,
      name: job.scenario,
      startMs: 0,
      ...trace.spans[0],
      durationMs,
      error: verdict.error,
    };
    closeOpenSpans(trace, durationMs);
    addCosts(trace, end.model ?? key.target, this.#settings.prices);
    const entry = Object.assign(this.#jobs.get(job.id) ?? {}, { survey });
    const summary: Summary = {
      ...key,
      ...verdict,
      model: called ? (end.model ?? called) : undefined,
      totals: totalsOf(agentSpans(trace.spans)),
      startedAt: startedAt.toISOString(),
      durationMs,
      passRate: entry.passRate,
      recording,
    };
    const { out, info } = this.#writer;
    if (dir)
      publishFiles({ summary, trace }, dir, out, `runs/${info.id}/files/${job.chapter}-${job.id}`, this.#redactor);
    this.#store(job, { summary, trace }, false);
  }

  /** Replaces a result that turns out to have erred. One that already has keeps its own error. */
  amend(job: Job, error: SavedError): void {
    const stored = this.#jobs.get(job.id)?.stored;
    if (!stored || stored.summary.status === "errored") return;
    const { summary, trace } = loadResult(stored);
    Object.assign(trace.spans[0] ?? {}, { error });
    this.#store(
      job,
      { summary: { ...summary, ...verdictFromOutside(job, { error, checks: summary.checks }) }, trace },
      true,
    );
  }

  problemIn({ id, file }: ChapterInfo, message: string): void {
    this.reporter.problem?.({ chapter: id, message: `${file}: ${message}`, exitCode: 3 });
  }

  /** Call it once all these jobs have ended, and no late error can change their verdicts. */
  conclude(chapter: ChapterInfo, planned: PlannedJob[]): void {
    for (const own of groupBy(planned, ({ job }) => job.scenario).values()) {
      const summaries = own.map(({ job }) => this.summaryOf(job));
      if (summaries.some((summary) => !summary || summary.message === INTERRUPTED)) continue;
      const ran = own.find(({ unrun }) => !unrun);
      if (ran && isOwed(ran.scenario, this.#settings) && summaries.every((summary) => summary?.status === "skipped")) {
        const message = `${this.summaryOf(ran.job)?.message} So no mode judged it. Add a check for this mode, record it, or name the modes that it is for in its modes.`;
        this.amend(ran.job, { name: "HarnessError", message });
      }
      try {
        if (this.#settings.record)
          this.#record(
            chapter,
            own.flatMap(({ job }) => (job.mode === "live" ? job : [])),
          );
      } catch (error) {
        if (!(error instanceof UsageError)) throw error;
        this.reporter.problem?.({ chapter: chapter.id, message: error.message, exitCode: 2 });
      }
    }
  }

  /** Records a trial that has the verdict of them all. A failure never replaces a pass, and an error is never recorded. */
  #record(chapter: ChapterInfo, jobs: Job[]): void {
    const { project } = this.#settings;
    const trials = jobs.flatMap(({ id }) => this.#jobs.get(id)?.stored ?? []);
    const { status } = gateOf(trials.map(({ summary }) => summary));
    const stored = trials.find(({ summary }) => summary.status === status);
    if (!stored || !(status === "passed" || status === "failed")) return;
    const file = recordingFile(project, chapter.id, jobs[0]?.scenario ?? "");
    if (status === "failed" && holdsPass(file)) return;
    writeRecording(file, recordingOf(redactResult(this.#redactor, loadResult(stored)), chapter.file));
    const remark = status === "failed" ? ", which failed. It replays as a failure until a pass is recorded." : "";
    this.reporter.notice?.(`Recorded ${relative(project, file)}${remark}`);
  }

  #store(job: Job, result: Result, amended: boolean): void {
    this.#keep(() => {
      const stored = this.#writer.addResult(redactResult(this.#redactor, result));
      this.#jobs.set(job.id, { ...this.#jobs.get(job.id), stored });
      this.reporter.result?.(result, amended);
    });
  }

  #keep(write: () => void): void {
    try {
      if (!this.broken.signal.aborted) write();
    } catch (error) {
      this.broken.abort(error);
    }
  }
}
