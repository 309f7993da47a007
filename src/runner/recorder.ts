import { existsSync } from "node:fs";
import type { SavedError } from "../base/errors.ts";
import { publishFiles } from "../results/publish-files.ts";
import { readRecording, recordingFile, recordingOf, writeRecording } from "../results/recordings.ts";
import { redactResult } from "../results/redact-result.ts";
import type { Result, Summary } from "../results/result.ts";
import { gateOf } from "../results/result.ts";
import type { PlannedKey } from "../results/run-format.ts";
import { loadResult, type StoredResult } from "../results/run-reader.ts";
import type { RunWriter } from "../results/run-writer.ts";
import { INTERRUPTED } from "../scenario/verdict.ts";
import type { Redactor } from "../secrets/redactor.ts";
import { closeOpenSpans } from "../trace/infer.ts";
import { addCosts, agentSpans, answeredBy, totalsOf } from "../trace/totals.ts";
import type { Finished } from "./crashes.ts";
import type { LoadedChapter } from "./load-chapters.ts";
import type { Job, ScenarioPlan } from "./messages.ts";
import type { RunSettings } from "./settings.ts";

/** Turns what the processes report into results, and stores each, redacted, as it ends. */
export class Results {
  readonly #byJob = new Map<number, StoredResult>();
  readonly #settings: RunSettings;
  readonly #writer: RunWriter;
  readonly #redactor: Redactor;

  constructor(settings: RunSettings, writer: RunWriter, redactor: Redactor) {
    this.#settings = settings;
    this.#writer = writer;
    this.#redactor = redactor;
  }

  /** In the order planned, whatever the order in which they ended. */
  get summaries(): Summary[] {
    return [...this.#byJob].sort(([a], [b]) => a - b).map(([, stored]) => stored.summary);
  }

  summaryOf(job: Job): Summary | undefined {
    return this.#byJob.get(job.id)?.summary;
  }

  add(
    chapter: string,
    { passRate }: ScenarioPlan,
    { job, trace, end, startedAt = new Date(), replayed }: Finished,
  ): Summary {
    const { scenario, mode, trial } = job;
    const { verdict, durationMs } = end;
    const target = job.target?.label || undefined;
    const names = mode === "mock" ? [] : answeredBy(trace);
    const called = names.map((name) => (target && name === job.target?.name ? target : name)).join(", ");
    const model = (called && (replayed?.model ?? called)) || undefined;
    trace.spans[0] = {
      kind: "scenario",
      id: 0,
      name: scenario,
      startMs: 0,
      ...trace.spans[0],
      durationMs,
      error: verdict.error,
    };
    closeOpenSpans(trace, durationMs);
    addCosts(trace, replayed?.model ?? target, this.#settings.prices);
    const summary: Summary = {
      chapter,
      scenario,
      mode,
      target,
      model,
      trial,
      fault: job.fault?.name,
      ...verdict,
      totals: totalsOf(agentSpans(trace.spans)),
      startedAt: startedAt.toISOString(),
      durationMs,
      passRate: mode === "live" ? passRate : undefined,
      recording: replayed?.recording,
    };
    const result = { summary, trace };
    const { out, info } = this.#writer;
    if (end.dir) publishFiles(result, end.dir, out, `runs/${info.id}/files/${job.id}`, this.#redactor);
    return this.#store(job, result);
  }

  /** Replaces a result that turns out to have erred. One that already has a worse verdict keeps it. */
  amend(job: Job, error: SavedError): Summary | undefined {
    const stored = this.#byJob.get(job.id);
    if (!stored || stored.summary.status === "errored") return undefined;
    const result = loadResult(stored);
    Object.assign(result.summary, { status: job.fault ? "failed" : "errored", message: error.message, error });
    Object.assign(result.trace.spans[0] ?? {}, { error });
    return this.#store(job, result);
  }

  /** Notes the results that are to come, so that the store can tell which never did. */
  plan(chapter: LoadedChapter, jobs: Job[]): void {
    const indexes = new Map(chapter.info.scenarios.map(({ name }, index) => [name, index]));
    const keys = jobs.map(({ scenario, mode, target, trial, fault }): PlannedKey => {
      const label = target?.label && this.#redactor.text(target.label);
      return [indexes.get(scenario) ?? 0, mode, label || null, trial, fault?.name ?? null];
    });
    this.#writer.addPlanned(chapter.info.id, keys);
  }

  /**
   * Records a trial that has the verdict of all the scenario's trials, and returns its file. A failure never replaces
   * a pass, and an error is never recorded.
   */
  record(jobs: Job[]): { file: string; failed: boolean } | undefined {
    const trials = jobs.flatMap(({ id }) => this.#byJob.get(id) ?? []);
    const { status } = gateOf(trials.map(({ summary }) => summary));
    const stored = trials.find(({ summary }) => summary.status === status);
    const whole = trials.length === jobs.length && trials.every(({ summary }) => summary.message !== INTERRUPTED);
    if (!stored || !whole || !(status === "passed" || status === "failed")) return undefined;
    const file = recordingFile(this.#settings.project, stored.summary.chapter, jobs[0]?.scenario ?? "");
    if (status === "failed" && existsSync(file) && !readRecording(file).failed) return undefined;
    writeRecording(file, recordingOf(redactResult(this.#redactor, loadResult(stored))));
    return { file, failed: status === "failed" };
  }

  #store(job: Job, result: Result): Summary {
    this.#byJob.set(job.id, this.#writer.addResult(redactResult(this.#redactor, result)));
    return result.summary;
  }
}
