import { existsSync, statSync } from "node:fs";
import { resolve } from "node:path";
import { digest, digestOf } from "../base/digests.ts";
import type { ChapterInfo } from "./run-format.ts";
import type { StoredResult, StoredRun } from "./run-reader.ts";

const MOST_NAMED = 3;

interface ChapterResults {
  info: ChapterInfo;
  scenarios: Record<"results" | "earlier", StoredResult[]>[];
}

/** Sets `stale` on each of the latest results whose run loaded a file that has changed since. */
export function markStale(chapters: ChapterResults[], runs: StoredRun[], project: string): void {
  const here = digest(resolve(project));
  const onDisk = new Map<string, string | undefined>();

  // A project that was renamed or moved has another path, and the same chapters.
  const isHere = ({ info, chapters: own }: StoredRun): boolean =>
    info.project === here || own.some((chapter) => existsSync(resolve(project, chapter.info.file)));
  const local = new Set(runs.filter(isHere));

  /** A file's current digest, or its latest stored digest if the report folder was copied away from its project. */
  function digestNow(file: string, run: StoredRun): string | undefined {
    if (!local.has(run))
      return runs.findLast(({ info, inputs }) => info.project === run.info.project && inputs.files?.[file])?.inputs
        .files?.[file];
    const path = resolve(project, file);
    if (!onDisk.has(file)) onDisk.set(file, existsSync(path) && statSync(path).isFile() ? digestOf([path]) : undefined);
    return onDisk.get(file);
  }

  function changeSince(run: StoredRun, chapter: string): string | undefined {
    const { files = {}, loaded = {} } = run.inputs;
    const own = Object.hasOwn(loaded, chapter) ? loaded[chapter] : [];
    const changed = own?.filter((file) => files[file] !== digestNow(file, run)) ?? [];
    if (changed.length === 0) return undefined;
    const named = changed.length > MOST_NAMED ? `${changed.length} files, such as ${changed[0]},` : changed.join(", ");
    return `${named} ${changed.length > 1 ? "have" : "has"} changed since`;
  }

  for (const { info, scenarios } of chapters) {
    const changes = new Map(runs.map((run) => [run.info.id, changeSince(run, info.id)]));
    for (const { results, earlier } of scenarios)
      for (const result of [...results, ...earlier])
        result.stale = result.source === info.source ? changes.get(result.runId) : "the chapter has changed since";
  }
}
