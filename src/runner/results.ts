import { recordingFile, writeRecording } from "../store/recordings.ts";
import { loadResult, type StoredResult } from "../store/run-reader.ts";
import type { RunWriter } from "../store/run-writer.ts";
import { closeOpenSpans } from "../trace/complete.ts";
import { recordingOf } from "../trace/recording.ts";
import type { Redactor } from "../trace/redactor.ts";
import type { Result, Summary } from "../trace/result.ts";
import type { SavedError } from "../trace/span.ts";
import { agentSpans, totalsOf } from "../trace/totals.ts";
import { addCosts } from "./cost.ts";
import type { Job, ScenarioPlan } from "./messages.ts";
import { publishFiles } from "./publish-files.ts";
import type { Finished } from "./run-jobs.ts";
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

  statusOf(job: Job): Summary["status"] | undefined {
    return this.#byJob.get(job.id)?.summary.status;
  }

  add(
    chapter: string,
    { passRate }: ScenarioPlan,
    { job, trace, end, startedAt = new Date(), replayed }: Finished,
  ): Summary {
    const { scenario, mode, trial } = job;
    const { verdict, durationMs } = end;
    const model = replayed?.model ?? (job.target?.label || undefined);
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
    addCosts(trace, model, this.#settings.prices);
    const summary: Summary = {
      chapter,
      scenario,
      mode,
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

  /** Replaces a result whose code broke something after it had ended. One that already has a worse verdict keeps it. */
  amend(job: Job, late: SavedError): Summary | undefined {
    const stored = this.#byJob.get(job.id);
    if (!stored || stored.summary.status === "errored") return undefined;
    const result = loadResult(stored);
    const error = { ...late, message: `After the scenario had ended: ${late.message}` };
    Object.assign(result.summary, { status: job.fault ? "failed" : "errored", message: error.message, error });
    Object.assign(result.trace.spans[0] ?? {}, { error });
    return this.#store(job, result);
  }

  /** Writes the recording of a passing live result, and returns its file and how many calls it has. */
  record(job: Job): { file: string; calls: number } | undefined {
    const stored = this.#byJob.get(job.id);
    if (stored?.summary.status !== "passed") return undefined;
    const file = recordingFile(this.#settings.project, stored.summary.chapter, job.scenario);
    const recording = recordingOf(this.#redactor.result(loadResult(stored)));
    writeRecording(file, recording);
    return { file, calls: recording.calls.length };
  }

  #store(job: Job, result: Result): Summary {
    this.#byJob.set(job.id, this.#writer.addResult(this.#redactor.result(result)));
    return result.summary;
  }
}
