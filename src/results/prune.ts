import { copyFileSync, existsSync, mkdirSync, renameSync, rmdirSync, rmSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { codeOf } from "../base/errors.ts";
import type { Store } from "./latest.ts";
import { archiveFolder, runFile } from "./run-format.ts";
import { readRuns, type StoredChapter, type StoredRun } from "./run-reader.ts";
import { lastTwoSamples } from "./samples.ts";

const KEPT_RUNS = 2;

function isRunning({ end, info }: StoredRun): boolean {
  try {
    return !end && process.kill(info.pid, 0);
  } catch (error) {
    return codeOf(error) === "EPERM";
  }
}

/** A chapter's results and published files, as paths from its run's folder. Nothing else in there is ours. */
function filesOf(run: StoredRun, { file, results }: StoredChapter): string[] {
  const published = results.flatMap((result) => result.summary.files ?? []);
  const inRun = published.map((path) => relative(join("runs", run.info.id), path));
  return [...inRun.filter((path) => !path.startsWith("..")), relative(run.folder, file)];
}

/** Deletes a file, and the folders that this leaves empty, up to and including `root`. */
function remove(root: string, path: string): void {
  rmSync(join(root, path), { force: true });
  try {
    for (let folder = dirname(join(root, path)); folder.startsWith(root); folder = dirname(folder)) rmdirSync(folder);
  } catch {
    // The folder holds something else.
  }
}

function archive(out: string, run: StoredRun, paths: string[]): void {
  const target = join(archiveFolder(out), run.info.id);
  mkdirSync(target, { recursive: true });
  copyFileSync(runFile(run.folder), runFile(target));
  for (const path of paths.filter((each) => existsSync(join(run.folder, each)))) {
    mkdirSync(dirname(join(target, path)), { recursive: true });
    renameSync(join(run.folder, path), join(target, path));
  }
}

function pruneRun(store: Store, run: StoredRun): void {
  const superseded = run.chapters.filter(
    ({ info, results }) =>
      !store.chapters.some((chapter) => chapter.info === info) && !results.some((result) => store.current.has(result)),
  );
  for (const chapter of superseded) {
    const paths = filesOf(run, chapter);
    const paidFor = chapter.results.some(({ summary }) => summary.mode === "live");
    if (paidFor) archive(store.out, run, paths);
    for (const path of paths) remove(run.folder, path);
  }
  const recordsRemoval = store.chapters.some(({ info, removed }) => removed && run.gone.includes(info.id));
  const recordsError = [...store.broken.values()].some((broken) => broken.run === run);
  if (superseded.length === run.chapters.length && !recordsRemoval && !recordsError) remove(run.folder, "run.jsonl");
}

/** Deletes superseded mock and replay results, and archives superseded live ones. The runs that `diff` compares are kept. */
export function prune(store: Store): void {
  const compared = new Set(lastTwoSamples(store.runs).flatMap((samples) => samples.map(({ run }) => run)));
  for (const run of store.runs.slice(0, -KEPT_RUNS).filter((each) => !compared.has(each))) {
    try {
      if (!isRunning(run) && run.problems.length === 0) pruneRun(store, run);
    } catch (error) {
      // Another run is pruning the same files.
      if (codeOf(error) !== "ENOENT") throw error;
    }
  }
}

/** Deletes the archived live results, and returns how many runs they came from. */
export function emptyArchive(out: string): number {
  const runs = readRuns(archiveFolder(out));
  for (const run of runs) {
    for (const path of [...run.chapters.flatMap((chapter) => filesOf(run, chapter)), "run.jsonl"]) {
      remove(run.folder, path);
    }
  }
  return runs.length;
}
