import { createHash } from "node:crypto";
import { relative } from "node:path";
import type { ChapterFile, Discovery } from "../chapter/discover.ts";
import type { LoadedChapter, Unloaded } from "../runner/load-chapters.ts";
import type { Selected } from "../runner/plan.ts";
import { readStore } from "../store/latest.ts";
import type { RunError, RunInfo } from "../store/run-format.ts";
import { UsageError } from "../store/usage-error.ts";
import { gatesOf } from "../trace/gate.ts";
import type { RunOptions } from "./options.ts";
import { matchChapters, matchScenarios } from "./select.ts";
import type { Terminal } from "./terminal.ts";

export const digest = (data: unknown): string =>
  createHash("sha256").update(JSON.stringify(data)).digest("hex").slice(0, 16);

export function selectFiles(
  names: string[],
  { chapters, shipped, folder }: Discovery,
  terminal: Terminal,
): ChapterFile[] {
  if (shipped)
    terminal.warn(
      "There is no chapters/ here, so the chapters that ship with agentlab are used. `agentlab init` starts your own.",
    );
  if (chapters.length === 0) throw new UsageError(`${folder} has no chapters. \`agentlab init\` writes a first one.`);
  const wanted = new Set(
    names.flatMap((name) =>
      matchChapters(
        name,
        chapters.map(({ id }) => id),
      ),
    ),
  );
  return chapters.filter(({ id }) => names.length === 0 || wanted.has(id));
}

/** A shipped chapter that lacks an optional peer is skipped with a line. Any other that does not load is an error. */
export function loadErrors(
  unloaded: Unloaded[],
  { shipped }: Discovery,
  project: string,
  terminal: Terminal,
): RunError[] {
  return unloaded.flatMap(({ file, message, install }): RunError[] => {
    if (shipped && install) {
      terminal.warn(`${file.id} is skipped until its libraries are installed: ${install}`);
      return [];
    }
    const problem = `${relative(project, file.file)} did not load: ${message}${install ? `\nInstall it: ${install}` : ""}`;
    return [{ chapter: file.id, message: problem, exitCode: 2 }];
  });
}

/** Whether a scenario's latest results hold a failure, or its chapter was the subject of an error in the latest run. */
function failedBefore(out: string, faults: boolean): (chapter: string, scenario: string) => boolean {
  const { runs, chapters, problems } = readStore(out);
  if (problems[0]) throw new UsageError(problems[0]);
  if (runs.length === 0)
    throw new UsageError(`--failed needs an earlier run, and ${out} has none. Run without it first.`);
  const broken = new Set(runs.at(-1)?.errors.map((error) => error.chapter));
  const summaries = chapters.flatMap(({ scenarios }) =>
    scenarios.flatMap(({ results }) => results.map((result) => result.summary)),
  );
  const bad = gatesOf(summaries.filter(({ fault }) => faults || !fault)).filter(
    ({ status }) => status === "failed" || status === "errored",
  );
  const names = new Set(bad.map(({ trials }) => `${trials[0]?.chapter}/${trials[0]?.scenario}`));
  return (chapter, scenario) => broken.has(chapter) || names.has(`${chapter}/${scenario}`);
}

/** Applies `--scenario`, `--failed` and `--shard`. Shards take scenarios in turn, so they come out even. */
export function selectScenarios(
  loaded: LoadedChapter[],
  options: RunOptions,
): { selection: Selected[]; shard: RunInfo["shard"] } {
  const names = loaded.flatMap(({ manifest }) => manifest.scenarios.map(({ name }) => name));
  const named = matchScenarios(loaded.length > 0 ? options.scenario : undefined, names);
  const failed = options.failed ? failedBefore(options.out, options.faults ?? false) : () => true;
  const whole = loaded.map((chapter) => ({
    chapter,
    scenarios: chapter.manifest.scenarios.filter(({ name }) => named(name) && failed(chapter.info.id, name)),
  }));
  const { index, count } = options.shard ?? { index: 1, count: 1 };
  let position = 0;
  const selection = whole
    .map(({ chapter, scenarios }) => ({ chapter, scenarios: scenarios.filter(() => position++ % count === index - 1) }))
    .filter(({ scenarios }) => scenarios.length > 0);
  const plan = (): string =>
    digest(
      whole.map(({ chapter, scenarios }) => [chapter.info.id, chapter.info.source, scenarios.map(({ name }) => name)]),
    );
  return { selection, shard: options.shard && { index, count, plan: plan() } };
}
