import { tuneEngine } from "../../base/engine.ts";
import { UsageError } from "../../base/errors.ts";
import { packageFolder } from "../../base/paths.ts";
import { needsReasoningOff } from "../../protocol/providers.ts";
import { reportersFor } from "../../report/reporters.ts";
import { endedRuns } from "../../results/latest.ts";
import { findRecording, projectsRecording } from "../../results/recordings.ts";
import { redactRecord } from "../../results/redact-result.ts";
import { combine, exitCodeOf, nothingRan, type Outcome, orReport, type Reporter } from "../../results/reporter.ts";
import { newRun, RunWriter } from "../../results/run-writer.ts";
import { runPipeline, type Selected } from "../../runner/pipeline.ts";
import { ProcessPool } from "../../runner/pool/process-pool.ts";
import { ResultCollector } from "../../runner/result-collector.ts";
import { type RunSettings, runFacts } from "../../runner/settings.ts";
import { Redactor } from "../../secrets/redactor.ts";
import { interruptible } from "../interrupt.ts";
import { Failures } from "../settings/failed.ts";
import type { RunOptions } from "../settings/options.ts";
import { resolveSettings } from "../settings/resolve.ts";
import { chooseChapters, loadErrors, ownFiles, selectScenarios, strayNotice } from "../settings/selection.ts";

const REPLAY_NOTICE = "Beside the mock is a replay of a recorded run, which calls no model.";

const replays = (selection: Selected[], { modes, recordedIn }: RunSettings): boolean =>
  modes.includes("replay") &&
  selection.some(({ chapter: { info }, scenarios }) => {
    const projects = projectsRecording(recordedIn, info.id);
    return scenarios.some(({ name }) => findRecording(projects, info.id, name));
  });

function liveLine({ targets, maxCalls, redirect }: RunSettings): string {
  const where = targets.map(({ label, baseUrl }) => `${label || "each agent's own model"} at ${new URL(baseUrl).host}`);
  const own = targets.length > 0 && !redirect ? " An agent's own client goes where its code says." : "";
  const effort = 'takes tools in Chat Completions only with reasoning_effort "none", so those requests get it.';
  const reasoning = targets.filter(({ label }) => needsReasoningOff(label)).map(({ name }) => ` ${name} ${effort}`);
  return `Live: ${where.join(", ") || "each agent's own model and provider"}, with a limit of ${maxCalls} calls.${own}${reasoning.join("")}`;
}

interface RunState {
  options: RunOptions;
  signal: AbortSignal;
  redactor: Redactor;
  startedAt: Date;
  outcome: Outcome;
  reporter: Required<Reporter>;
}

/** Resolves the settings, loads the chapters, and runs those that are selected. */
async function makeResults(
  names: string[],
  { options, signal, redactor, startedAt, outcome, reporter }: RunState,
): Promise<void> {
  const project = process.cwd();
  const { settings: given, liveHint } = resolveSettings(project, options, process.env, redactor);
  const failures = options.failed ? new Failures(options, redactor) : undefined;
  const wanted = failures && names.length === 0 ? [...ownFiles(project, given.chapterGlobs), ...failures.files] : names;
  const { files, discovered, shipped } = chooseChapters(wanted, given);
  if (shipped) given.recordedIn.push(packageFolder());
  const pool = new ProcessPool(given, redactor);
  try {
    // What the pages need loads while the chapters do.
    const [{ loaded, unloaded }] = await Promise.all([
      pool.load(files, signal),
      import("../../report/pages.ts").then(() => {
        outcome.earlier = endedRuns(options.out);
      }),
    ]);
    if (signal.aborted) return;
    for (const error of loadErrors(unloaded, project)) reporter.problem(error);
    const { selection, shard } = selectScenarios(loaded, options, given, failures);
    const settings = failures?.inherit(given, options) ?? given;
    if (failures && !shard && selection.length + unloaded.length === 0) {
      const missed = failures.missed.find((id) => files.some((file) => file.id === id));
      if (missed)
        throw new UsageError(
          `No scenario has failed, but ${missed} missed its threshold. Run it whole, without --failed.`,
        );
      return reporter.notice("No scenario has failed, so there is nothing to run again.");
    }
    const stray = strayNotice(project, loaded, [...discovered, ...files]);
    if (stray) reporter.warning(stray);
    if (liveHint) reporter.notice(replays(selection, settings) ? `${REPLAY_NOTICE} ${liveHint}` : liveHint);
    if (settings.modes.includes("live")) reporter.notice(liveLine(settings));
    const writer = new RunWriter(options.out, {
      ...newRun(options.out, project, startedAt),
      selected: selection.map(({ chapter }) => chapter.info.id),
      ...runFacts(settings, redactor),
      shard,
      liveHint: liveHint && redactor.text(liveHint),
    });
    outcome.writer = writer;
    outcome.chapters = selection.map(({ chapter }) =>
      redactRecord(redactor, structuredClone(chapter.info), ["id", "source"]),
    );
    for (const chapter of outcome.chapters) writer.addChapter(chapter);
    const collector = new ResultCollector(settings, writer, redactor, reporter, pool.logs);
    tuneEngine();
    await runPipeline(selection, pool, collector, signal).finally(() => {
      outcome.summaries = collector.summaries;
    });
    // A shard may rightly have nothing to judge; the merge decides.
    const empty =
      !shard && !signal.aborted && outcome.errors.length === 0 && nothingRan(outcome.summaries, settings.faults);
    if (empty) reporter.problem(empty);
  } finally {
    outcome.inputs = pool.logs.all();
    pool.close();
  }
}

/** One `agentlab run`, from its settings to its pages. */
export function run(names: string[], options: RunOptions): Promise<number> {
  return interruptible(async (signal) => {
    const [redactor, startedAt] = [new Redactor(), new Date()];
    const outcome: Outcome = { summaries: [], errors: [], chapters: [], interrupted: false, durationMs: 0 };
    const reporter = combine(reportersFor(options), outcome, (text) => redactor.text(text));
    await orReport(reporter, () => makeResults(names, { options, signal, redactor, startedAt, outcome, reporter }));
    outcome.interrupted = signal.aborted;
    outcome.durationMs = Date.now() - startedAt.getTime();
    await reporter.end(outcome, reporter);
    return exitCodeOf(outcome);
  });
}
