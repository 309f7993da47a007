import { existsSync } from "node:fs";
import { join, relative } from "node:path";
import { digest } from "../../base/digests.ts";
import { UsageError } from "../../base/errors.ts";
import { namesIn, readUserFile } from "../../base/files.ts";
import { objectOf, parseJson } from "../../base/json.ts";
import { packageFolder } from "../../base/paths.ts";
import { strayRecordings } from "../../results/recordings.ts";
import type { RunError, RunInfo } from "../../results/run-format.ts";
import { asChapters, type ChapterFile, chapterId, filesAt, filesMatching } from "../../runner/loading/discover.ts";
import type { LoadedChapter } from "../../runner/manifest.ts";
import type { Selected } from "../../runner/pipeline.ts";
import type { Unloaded } from "../../runner/pool/process-pool.ts";
import type { RunSettings } from "../../runner/settings.ts";
import { capped } from "../../view/wording.ts";
import type { Failures } from "./failed.ts";
import type { RunOptions } from "./options.ts";

/** The chapters that a command works on. */
interface Chosen {
  files: ChapterFile[];
  /** Every chapter in the project or, if `shipped`, every chapter that ships with agentlab. */
  discovered: ChapterFile[];
  shipped: boolean;
}

const NO_CHAPTERS = `There are no chapters here. \`agentlab init\` writes a first one in chapters/. If yours are elsewhere, give their path, or set "chapters" in agentlab.config.json. The ones that ship with agentlab run by name, as in \`agentlab run ch12\`, and \`agentlab list\` names them.`;

const namesOf = (scenarios: { name: string }[]): string[] => scenarios.map(({ name }) => name);

export function ownFiles(project: string, globs: string[] | undefined): string[] {
  if (!globs) return filesAt(project, "chapters");
  return globs.flatMap((glob) => {
    const files = filesMatching(project, glob);
    if (files.length > 0) return files;
    throw new UsageError(
      `"${glob}", under "chapters" in agentlab.config.json, matches no chapter. Correct it, or remove it.`,
    );
  });
}

/** A name is an id, an id prefix or a path. Shipped chapters run only by name, in a project with no chapters. */
export function chooseChapters(names: string[], { project, chapterGlobs }: RunSettings, listing = false): Chosen {
  const own = ownFiles(project, chapterGlobs);
  const discovered = asChapters(project, own);
  const ids = discovered.map(({ id }) => id);
  const atPaths = new Map(names.map((name) => [name, ids.includes(name) ? [] : filesAt(project, name)]));
  const byPath = [...atPaths.values()].flat();
  const byName = names.filter((name) => atPaths.get(name)?.length === 0);
  const shipped = own.length + byPath.length === 0;
  if (shipped && names.length === 0 && !listing) throw new UsageError(NO_CHAPTERS);
  const all = shipped
    ? asChapters(packageFolder(), filesAt(packageFolder(), "chapters"))
    : asChapters(project, [...own, ...byPath]);
  const allIds = all.map(({ id }) => id);
  const wanted = new Set(byName.flatMap((name) => matchChapters(name, allIds)));
  const files = all.filter(({ id, file }) => names.length === 0 || wanted.has(id) || byPath.includes(file));
  return { files, discovered: shipped ? all : discovered, shipped };
}

export function loadErrors(unloaded: Unloaded[], project: string): RunError[] {
  return unloaded.map(({ file, message, install }) => ({
    chapter: file.id,
    file: relative(project, file.file),
    message: `${relative(project, file.file)} did not load: ${message}${install ? `\nInstall it: ${install}` : ""}`,
    exitCode: 2,
  }));
}

/** Whether a recording's source file exists. Discovery does not find test files, or chapters that are run by path. */
function hasSource(project: string, recording: string): boolean {
  const { file } = objectOf(parseJson(readUserFile(recording) ?? ""));
  return typeof file === "string" && existsSync(join(project, file));
}

/** Names the recordings that a rename or a deletion has left behind, since they no longer replay. */
export function strayNotice(project: string, loaded: LoadedChapter[], known: ChapterFile[]): string | undefined {
  const gone = namesIn(join(project, "recordings")).filter((id) => !known.some((chapter) => chapter.id === id));
  const stray = [
    ...loaded.flatMap(({ info }) => strayRecordings(project, info.id, namesOf(info.scenarios))),
    ...gone.flatMap((id) => strayRecordings(project, id, []).filter((file) => !hasSource(project, file))),
  ].map((file) => `  ${relative(project, file)}`);
  if (stray.length === 0) return undefined;
  return [
    "No scenario has these recordings, so they do not replay. Rename or delete them:",
    ...capped(stray, 20, "recording"),
  ].join("\n");
}

/** Applies `--scenario`, `--failed` and `--shard`. Scenarios are dealt to shards round-robin, so the shards are even. */
export function selectScenarios(
  loaded: LoadedChapter[],
  options: RunOptions,
  { modes, targets, repeat, faults, allFaults, narrowed }: RunSettings,
  failures: Failures | undefined,
): { selection: Selected[]; shard: RunInfo["shard"] } {
  const names = loaded.flatMap(({ manifest }) => namesOf(manifest.scenarios));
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
  const planned = whole.map(({ chapter: { info }, scenarios }) => [info.id, info.source, namesOf(scenarios)]);
  const plan = digest([planned, modes, targets.map(({ label }) => label), repeat, faults, allFaults, narrowed]);
  return { selection, shard: { index, count, plan } };
}

const LISTED = 30;

const choices = (names: string[]): string =>
  names.slice(0, LISTED).join(", ") + (names.length > LISTED ? `, and ${names.length - LISTED} more` : "");

/** The chapter with this id or path, or else by whole-word prefix: `ch12` matches `ch12_x`, and `ch1` does not. */
export function matchChapters(name: string, ids: string[]): string[] {
  const wanted = ids.includes(name) ? name : chapterId(name);
  const matched = ids.includes(wanted)
    ? [wanted]
    : ids.filter((id) => id.startsWith(wanted) && /[_.\- ]/.test(id[wanted.length] ?? ""));
  if (matched.length === 0) throw new UsageError(`No chapter matches "${name}". Choose from: ${choices(ids)}.`);
  return matched;
}

/** A predicate for the scenario with exactly this name or, if there is none, every name that contains the text. */
export function matchScenarios(text: string | undefined, names: string[]): (name: string) => boolean {
  if (text === undefined) return () => true;
  if (names.includes(text)) return (name) => name === text;
  if (names.some((name) => name.includes(text))) return (name) => name.includes(text);
  throw new UsageError(`No scenario matches "${text}". Choose from: ${choices([...new Set(names)])}.`);
}
