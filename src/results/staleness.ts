import { existsSync, statSync } from "node:fs";
import { resolve } from "node:path";
import { digest, digestOf } from "../base/digests.ts";
import { plural } from "../base/text.ts";
import type { LatestChapter } from "./latest.ts";
import type { StoredRun } from "./run-reader.ts";

/** Marks each of the latest results that rests on a file which has changed since. */
export function markStale(chapters: LatestChapter[], runs: StoredRun[], project: string): void {
  const here = digest(resolve(project));
  const onDisk = new Map<string, string | undefined>();

  /** A report that has been copied from elsewhere knows only what its own later runs saw. */
  function digestNow(file: string, { info }: StoredRun): string | undefined {
    if (info.project !== here)
      return runs.findLast((run) => run.info.project === info.project && run.end?.files?.[file])?.end?.files?.[file];
    const path = resolve(project, file);
    if (!onDisk.has(file)) onDisk.set(file, existsSync(path) && statSync(path).isFile() ? digestOf([path]) : undefined);
    return onDisk.get(file);
  }

  function changeSince(run: StoredRun, chapter: string): string | undefined {
    const { files = {}, loaded = {} } = run.end ?? {};
    const own = Object.hasOwn(loaded, chapter) ? loaded[chapter] : [];
    const [first, ...more] = own?.filter((file) => files[file] !== digestNow(file, run)) ?? [];
    return (
      first && `${first}${more.length > 0 ? ` and ${plural(more.length, "other file")} have` : " has"} changed since`
    );
  }

  for (const { info, scenarios } of chapters) {
    const changes = new Map(runs.map((run) => [run.info.id, changeSince(run, info.id)]));
    for (const { results, earlier } of scenarios)
      for (const result of [...results, ...earlier])
        result.stale = result.source === info.source ? changes.get(result.runId) : "the chapter has changed since";
  }
}
