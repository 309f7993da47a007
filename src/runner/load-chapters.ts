import { relative } from "node:path";
import type { ChapterInfo } from "../results/run-format.ts";
import type { Dispatcher } from "./dispatcher.ts";
import { type ChapterFile, sourceDigest } from "./loading/discover.ts";
import type { LoadFailure } from "./loading/load.ts";
import type { Manifest } from "./messages.ts";
import type { RunSettings } from "./settings.ts";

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
  dispatcher: Dispatcher,
): Promise<{ loaded: LoadedChapter[]; unloaded: Unloaded[] }> {
  const live = modes.every((mode) => mode === "live");

  async function load(file: ChapterFile): Promise<LoadedChapter | Unloaded> {
    if (file.problem) return { file, message: file.problem };
    const { loaded } = await dispatcher.run({ chapter: file, live, jobs: [] });
    if ("failure" in loaded) return { file, ...loaded.failure };
    const { manifest } = loaded;
    const { title = file.id, about, threshold } = manifest;
    const scenarios = manifest.scenarios.map(({ name, claim }) => ({ name, claim }));
    return {
      file,
      manifest,
      info: {
        id: file.id,
        file: relative(project, file.file),
        title,
        about,
        threshold,
        source: sourceDigest(file),
        scenarios,
      },
    };
  }

  const all = await Promise.all(files.map(load));
  return { loaded: all.filter((each) => "manifest" in each), unloaded: all.filter((each) => "message" in each) };
}
