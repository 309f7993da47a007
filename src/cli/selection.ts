import { createHash } from "node:crypto";
import { relative } from "node:path";
import type { ChapterFile, Discovery } from "../chapter/discover.ts";
import type { LoadedChapter, Unloaded } from "../runner/load-chapters.ts";
import type { Selected } from "../runner/plan.ts";
import type { RunSettings } from "../runner/settings.ts";
import type { RunError, RunInfo } from "../store/run-format.ts";
import { UsageError } from "../store/usage-error.ts";
import type { Failures } from "./failed.ts";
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

/** Applies `--scenario`, `--failed` and `--shard`. Shards take scenarios in turn, so they come out even. */
export function selectScenarios(
  loaded: LoadedChapter[],
  options: RunOptions,
  { modes, targets, repeat, faults }: RunSettings,
  failures: Failures | undefined,
): { selection: Selected[]; shard: RunInfo["shard"] } {
  const names = loaded.flatMap(({ manifest }) => manifest.scenarios.map(({ name }) => name));
  const named = matchScenarios(loaded.length > 0 ? options.scenario : undefined, names);
  const whole = loaded.map((chapter) => ({
    chapter,
    scenarios: chapter.manifest.scenarios.filter(
      ({ name, skip }) => named(name) && (!failures || (!skip && failures.select(chapter.info.id, name))),
    ),
  }));
  const { index, count } = options.shard ?? { index: 1, count: 1 };
  let position = 0;
  const selection = whole
    .map(({ chapter, scenarios }) => ({ chapter, scenarios: scenarios.filter(() => position++ % count === index - 1) }))
    .filter(({ scenarios }) => scenarios.length > 0);
  if (!options.shard) return { selection, shard: undefined };
  const planned = whole.map(({ chapter: { info }, scenarios }) => [
    info.id,
    info.source,
    scenarios.map(({ name }) => name),
  ]);
  const plan = digest([planned, modes, targets.map(({ label }) => label), repeat, faults]);
  return { selection, shard: { index, count, plan } };
}
