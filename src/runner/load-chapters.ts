import { availableParallelism } from "node:os";
import { relative } from "node:path";
import pLimit from "p-limit";
import type { ChapterInfo } from "../results/run-format.ts";
import { type ChapterFile, sourceDigest } from "./loading/discover.ts";
import type { LoadFailure } from "./loading/load.ts";
import type { Manifest } from "./messages.ts";
import type { RunSettings } from "./settings.ts";
import type { Workers } from "./workers.ts";

export interface LoadedChapter {
  file: ChapterFile;
  manifest: Manifest;
  info: ChapterInfo;
}

export interface Unloaded extends LoadFailure {
  file: ChapterFile;
}

/** Loads each chapter in a process of its own, to learn its scenarios. No setup runs. */
export async function loadChapters(
  files: ChapterFile[],
  { project, modes }: RunSettings,
  workers: Workers,
  signal: AbortSignal,
): Promise<{ loaded: LoadedChapter[]; unloaded: Unloaded[] }> {
  const live = modes.every((mode) => mode === "live");
  const interrupt = (): void => workers.killAll();

  async function load(file: ChapterFile): Promise<LoadedChapter | Unloaded> {
    if (file.problem || signal.aborted) return { file, message: file.problem ?? "" };
    const worker = workers.start(file, live);
    const loaded = await worker.loaded;
    if ("failure" in loaded) {
      worker.kill();
      return { file, ...loaded.failure };
    }
    workers.keepWarm(file, live, worker);
    const { manifest } = loaded;
    const { title = file.id, about } = manifest;
    const scenarios = manifest.scenarios.map(({ name, claim }) => ({ name, claim }));
    return {
      file,
      manifest,
      info: { id: file.id, file: relative(project, file.file), title, about, source: sourceDigest(file), scenarios },
    };
  }

  signal.addEventListener("abort", interrupt);
  const limit = pLimit(availableParallelism());
  const all = await Promise.all(files.map((file) => limit(load, file)));
  signal.removeEventListener("abort", interrupt);
  return {
    loaded: all.filter((each) => "manifest" in each),
    unloaded: signal.aborted ? [] : all.filter((each) => "message" in each),
  };
}
