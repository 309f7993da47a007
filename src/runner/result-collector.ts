import type { SavedError } from "../base/errors.ts";
import { placeOf } from "../base/errors.ts";
import { recordedTrace } from "../modes/replay/recorded-trace.ts";
import { hideLateSecrets } from "../results/late-secrets.ts";
import { publishFiles } from "../results/publish-files.ts";
import { findRecording, readRecording } from "../results/recordings.ts";
import { redactResult } from "../results/redact-result.ts";
import type { Reporter } from "../results/reporter.ts";
import type { Result, Summary } from "../results/result.ts";
import type { ChapterInfo, PlannedKey } from "../results/run-format.ts";
import { loadResult, type StoredResult } from "../results/run-reader.ts";
import type { RunWriter } from "../results/run-writer.ts";
import { type Grounds, type Verdict, verdictOf } from "../scenario/verdict.ts";
import type { Redactor } from "../secrets/redactor.ts";
import { excerptOf } from "../sweep/excerpt.ts";
import { FAULTS, faultPlace } from "../sweep/faults.ts";
import { emptyTrace } from "../trace/events.ts";
import { closeOpenSpans } from "../trace/infer.ts";
import { addCosts, agentSpans, answeredBy, exchangesOf, modelSpans, totalsOf } from "../trace/totals.ts";
import type { Job, JobEnd } from "./job.ts";
import type { LoadLogs } from "./loading/loaded-files.ts";
import type { ScenarioPlan } from "./messages.ts";
import { keyOfJob, type PlannedJob } from "./plan.ts";
import type { RunSettings } from "./settings.ts";
import type { JobOutcome } from "./worker-handle.ts";

export type Ended = JobOutcome & { end: JobEnd };

/** For a job that its own code did not bring to a verdict. Under a fault, that is the agent's failure. */
export function verdictFromOutside({ fault }: Job, grounds: Grounds): Verdict {
  const { error } = grounds;
  if (!fault || !error) return verdictOf(grounds);
  const { what, should } = FAULTS[fault.name] ?? {};
  const story = `At ${faultPlace(fault)} ${what}. ${error.message} It should ${should}.`;
  return verdictOf({
    ...grounds,
    conduct: { mark: "failed", harm: "crashed", weakness: `crashed: ${should}`, place: placeOf(error), story },
  });
}

/** A sweep keeps no trace of a rerun that recovered, and only an excerpt of a long one. */
function keptOf({ summary, trace }: Result): Result {
  if (!summary.fault) return { summary, trace };
  if (summary.conduct?.mark === "recovered")
    return {
      summary: { ...summary, checks: summary.checks.map(({ label, status }) => ({ label, status })) },
      trace: { ...emptyTrace(), spans: trace.spans.slice(0, 1) },
    };
  const excerpt = excerptOf(trace);
  const checks = summary.checks.map((check) => ({ ...check, span: excerpt.ids.get(check.span ?? -1) }));
  return { summary: { ...summary, checks }, trace: excerpt.trace };
}

interface Entry extends Pick<JobEnd, "survey" | "dir"> {
  scenario?: ScenarioPlan;
  stored?: StoredResult;
}

const OUTDATED = "The recording no longer replays, so the scenario runs live.";

/** In place of a replay that missed: the whole of the run that was recorded, for the live one to be compared with. */
function outdated({ job, end }: Ended, { recordedIn }: RunSettings): Ended {
  const file = end.recording && findRecording(recordedIn, job.chapter, job.scenario);
  const trace = file ? recordedTrace(readRecording(file)) : emptyTrace();
  const answer = exchangesOf(trace.spans).at(-1)?.reply?.text || undefined;
  const verdict = { ...verdictOf({ skip: OUTDATED }), answer, miss: end.verdict.message };
  return { job, trace, end: { ...end, verdict, dir: undefined, durationMs: trace.spans[0]?.durationMs ?? 0 } };
}

/** Turns the jobs that have ended into results, and stores and reports each, redacted. */
export class ResultCollector {
  readonly reporter: Reporter;
  /** Aborts with the error that keeps results from being stored, such as a full disk. Nothing more may run then. */
  readonly broken: AbortController = new AbortController();
  readonly settings: RunSettings;
  readonly #writer: RunWriter;
  readonly #redactor: Redactor;
  readonly #logs: LoadLogs | undefined;
  readonly #jobs = new Map<number, Entry>();

  constructor(settings: RunSettings, writer: RunWriter, redactor: Redactor, reporter: Reporter, logs?: LoadLogs) {
    this.#logs = logs;
    this.settings = settings;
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

  /** The stored result, with all that is now known to be secret hidden, and its `lab.dir`. */
  resultOf(job: Job): (Result & { dir?: string }) | undefined {
    const { stored, dir } = this.#jobs.get(job.id) ?? {};
    return stored && { ...redactResult(this.#redactor, loadResult(stored)), dir };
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
      this.#jobs.set(job.id, { scenario });
      return [indexes.get(job.scenario) ?? 0, mode, target ? this.#redactor.text(target) : null, trial, fault ?? null];
    });
    this.#keep(() => this.#writer.addPlanned(id, keys));
    this.reporter.planned?.(keys, this.#writer.chapters.get(id));
  }

  /** Stores the results of the jobs that need no running, and returns the others. */
  settleUnrun(planned: PlannedJob[]): Job[] {
    for (const { job, unrun } of planned)
      if (unrun) this.add({ job, trace: emptyTrace(), end: { verdict: verdictOf(unrun), durationMs: 0 } });
    return planned.flatMap(({ job, unrun }) => (unrun ? [] : job));
  }

  add(ended: Ended): void {
    const entry = this.#jobs.get(ended.job.id) ?? {};
    const isOutdated =
      this.settings.update &&
      ended.job.mode === "replay" &&
      ended.end.isOutdated &&
      (entry.scenario?.modes?.includes("live") ?? true);
    const { job, trace, end, startedAt = new Date() } = isOutdated ? outdated(ended, this.settings) : ended;
    const { verdict, durationMs, recording, changing, survey, dir } = end;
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
    addCosts(trace, end.model ?? key.target, this.settings.prices, job.mode === "live");
    Object.assign(entry, { survey, dir });
    const own = agentSpans(trace.spans);
    const sent = own.filter((span) => job.mode !== "live" || !exchangesOf([span]).at(-1)?.recorded);
    const reused = modelSpans(own).length - modelSpans(sent).length;
    const summary: Summary = {
      ...key,
      ...verdict,
      model: called ? (end.model ?? called) : undefined,
      totals: { ...totalsOf(own), reused: reused || undefined },
      paid: sent.length < own.length ? totalsOf(sent) : undefined,
      startedAt: startedAt.toISOString(),
      durationMs,
      passRate: job.mode === "live" ? entry.scenario?.passRate : undefined,
      recording,
      outdated: isOutdated || undefined,
      changing,
    };
    const { out, info } = this.#writer;
    if (dir && summary.conduct?.mark !== "recovered")
      publishFiles({ summary, trace }, dir, out, `runs/${info.id}/files/${job.chapter}-${job.id}`, this.#redactor);
    this.#store(job, keptOf({ summary, trace }), false);
  }

  /** Replaces a result that turns out to have erred. One that already has keeps its own error. */
  amend(job: Job, error: SavedError): void {
    const stored = this.#jobs.get(job.id)?.stored;
    if (!stored || stored.summary.status === "errored" || stored.summary.outdated) return;
    const { summary, trace } = loadResult(stored);
    Object.assign(trace.spans[0] ?? {}, { error });
    this.#store(
      job,
      { summary: { ...summary, ...verdictFromOutside(job, { error, checks: summary.checks }) }, trace },
      true,
    );
  }

  hideLateSecrets(): void {
    this.#keep(() => hideLateSecrets(this.#writer, this.#redactor));
  }

  problemIn({ id, file }: ChapterInfo, message: string): void {
    this.reporter.problem?.({ chapter: id, message: `${file}: ${message}`, exitCode: 3 });
  }

  #store(job: Job, result: Result, amended: boolean): void {
    this.#keep(() => {
      const inputs = this.#logs?.takeNew(job.chapter);
      if (inputs) this.#writer.addInputs(inputs);
      this.#writer.secretsKnown ??= this.#redactor.knowledge.secrets.length;
      const stored = this.#writer.addResult(redactResult(this.#redactor, result));
      this.#jobs.set(job.id, { ...this.#jobs.get(job.id), stored });
      this.reporter.result?.(result, amended, stored);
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
