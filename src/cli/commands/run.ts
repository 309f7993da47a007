import { relative } from "node:path";
import { UsageError } from "../../base/errors.ts";
import { packageFolder } from "../../base/paths.ts";
import { jsonOf } from "../../report/json.ts";
import { exitCodeOf, nothingRan, type Outcome } from "../../report/reporter.ts";
import { RunOutput } from "../../report/terminal.ts";
import { findRecording } from "../../results/recordings.ts";
import { redactRecord } from "../../results/redact-result.ts";
import type { RunError } from "../../results/run-format.ts";
import { outsideChapters, RunWriter } from "../../results/run-writer.ts";
import { loadChapters } from "../../runner/load-chapters.ts";
import type { Selected } from "../../runner/plan.ts";
import { Results } from "../../runner/recorder.ts";
import { Run, type RunListener } from "../../runner/run.ts";
import type { RunSettings } from "../../runner/settings.ts";
import { Workers } from "../../runner/workers.ts";
import { Redactor } from "../../secrets/redactor.ts";
import { writeExports } from "../exports.ts";
import { Failures } from "../settings/failed.ts";
import type { RunOptions } from "../settings/options.ts";
import { resolveSettings } from "../settings/resolve.ts";
import { chooseChapters, digest, loadErrors, ownFiles, selectScenarios, strayNotice } from "../settings/selection.ts";
import { interruptible } from "../terminal.ts";

const REPLAY_NOTICE = "Beside the mock is a replay of a recorded run, which calls no model.";

const replays = (selection: Selected[], { modes, recordedIn }: RunSettings): boolean =>
  modes.includes("replay") &&
  selection.some(({ chapter, scenarios }) =>
    scenarios.some(({ name }) => findRecording(recordedIn, chapter.info.id, name)),
  );

function liveLine({ targets, maxCalls, redirect }: RunSettings): string {
  const where = targets.map(({ label, baseUrl }) => `${label || "each agent's own model"} at ${new URL(baseUrl).host}`);
  const own = targets.length > 0 && !redirect ? " An agent's own client goes where its code says." : "";
  return `Live: ${where.join(", ") || "each agent's own model and provider"}, with a limit of ${maxCalls} calls.${own}`;
}

/** One `agentlab run`, from its settings to its pages. */
class RunCommand {
  readonly #options: RunOptions;
  readonly #signal: AbortSignal;
  readonly #redactor = new Redactor();
  readonly #output: RunOutput;
  readonly #startedAt = new Date();
  readonly #outcome: Outcome = { summaries: [], errors: [], chapters: [], interrupted: false, durationMs: 0 };
  #writer: RunWriter | undefined;
  #files: Record<string, string> = {};

  constructor(options: RunOptions, signal: AbortSignal) {
    this.#options = options;
    this.#signal = signal;
    this.#output = new RunOutput(options.json ? process.stderr : process.stdout, this.#redactor);
  }

  async run(names: string[]): Promise<number> {
    const outcome = this.#outcome;
    await this.#orReport(() => this.#makeResults(names));
    this.#output.endProgress();
    outcome.interrupted = this.#signal.aborted;
    outcome.durationMs = Date.now() - this.#startedAt.getTime();
    const writer = this.#writer;
    if (writer) {
      await this.#orReport(() =>
        writer.end({ durationMs: outcome.durationMs, interrupted: outcome.interrupted, files: this.#files }),
      );
      const { conclude } = await import("../conclude.ts");
      await this.#orReport(() => conclude(writer, outcome, this.#options, this.#output));
    } else await writeExports(outcome, this.#options.junit, this.#output);
    if (this.#options.json) process.stdout.write(`${jsonOf(outcome)}\n`);
    return exitCodeOf(outcome);
  }

  async #makeResults(names: string[]): Promise<void> {
    const project = process.cwd();
    const { settings, liveHint } = await resolveSettings(project, this.#options, process.env, this.#redactor);
    const { out, failed } = this.#options;
    const outside = outsideChapters(out);
    const again =
      failed && names.length === 0 ? [...ownFiles(project, settings.chapterGlobs), ...Object.values(outside)] : names;
    const { files, discovered, shipped } = chooseChapters(again, settings);
    if (shipped) settings.recordedIn.push(packageFolder());
    const workers = new Workers(settings, this.#redactor);
    try {
      // The code for the pages loads while the chapters do.
      const [{ loaded, unloaded }] = await Promise.all([
        loadChapters(files, settings, workers, this.#signal),
        import("../conclude.ts"),
      ]);
      if (this.#signal.aborted) return;
      const errors = loadErrors(unloaded, project);
      for (const error of errors) this.#report(error);
      const failures = this.#options.failed ? new Failures(this.#options, this.#redactor) : undefined;
      const { selection, shard } = selectScenarios(loaded, this.#options, settings, failures);
      const planned = failures?.inherit(settings, this.#options) ?? settings;
      if (this.#options.failed && !shard && selection.length + errors.length === 0) {
        return this.#output.print("No scenario has failed, so there is nothing to run again.");
      }
      const ids = discovered.map(({ id }) => id);
      const byPath = files.filter(({ id }) => !ids.includes(id));
      const stray = strayNotice(project, loaded, [...ids, ...Object.keys(outside), ...byPath.map(({ id }) => id)]);
      if (stray) this.#output.warn(stray);
      const info = {
        project: digest(project),
        discovered: ids,
        selected: selection.map(({ chapter }) => chapter.info.id),
        outside: Object.fromEntries(byPath.map(({ id, file }) => [id, relative(project, file)])),
        faults: planned.faults,
        shard,
        liveHint: liveHint && this.#redactor.text(liveHint),
      };
      this.#writer = new RunWriter(this.#options.out, this.#startedAt, info);
      for (const error of this.#outcome.errors) this.#writer.addError(error);
      if (liveHint) this.#output.print(replays(selection, settings) ? `${REPLAY_NOTICE} ${liveHint}` : liveHint);
      if (settings.modes.includes("live")) this.#output.print(liveLine(settings));
      await this.#schedule(selection, planned, workers, this.#writer);
    } finally {
      this.#files = workers.loadedFiles();
      workers.close();
    }
  }

  async #schedule(selection: Selected[], settings: RunSettings, workers: Workers, writer: RunWriter): Promise<void> {
    const output = this.#output;
    const outcome = this.#outcome;
    outcome.chapters = selection.map(({ chapter }) =>
      redactRecord(this.#redactor, structuredClone(chapter.info), ["id", "source"]),
    );
    for (const chapter of outcome.chapters) writer.addChapter(chapter);
    const results = new Results(settings, writer, this.#redactor);
    const listener: RunListener = {
      planned: (count) => output.planned(count),
      result: (summary) => output.result(summary),
      amended: (summary) => output.result(summary, false),
      notice: (text) => output.print(text),
      error: (error) => this.#report(error),
    };
    try {
      await new Run({ settings, workers, results, listener, signal: this.#signal }).all(selection);
    } finally {
      outcome.summaries = results.summaries;
    }
    // A shard may rightly have nothing to judge; the merge decides.
    const empty =
      !this.#options.shard &&
      !this.#signal.aborted &&
      outcome.errors.length === 0 &&
      nothingRan(outcome.summaries, settings.faults);
    if (empty) this.#report(empty);
  }

  #report(error: RunError): void {
    const redacted = { ...error, message: this.#redactor.text(error.message) };
    if (this.#outcome.errors.some(({ message }) => message === redacted.message)) return;
    this.#outcome.errors.push(redacted);
    this.#output.warn(redacted.message);
    try {
      this.#writer?.addError(redacted);
    } catch {
      // The store itself may be the problem. The exit code still carries it.
    }
  }

  async #orReport(step: () => unknown): Promise<void> {
    try {
      await step();
    } catch (error) {
      if (!(error instanceof UsageError)) throw error;
      this.#report({ message: error.message, exitCode: 2 });
    }
  }
}

export function run(names: string[], options: RunOptions): Promise<number> {
  return interruptible((signal) => new RunCommand(options, signal).run(names));
}
