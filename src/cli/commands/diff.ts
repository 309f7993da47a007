import { UsageError } from "../../base/errors.ts";
import type { Terminal } from "../../report/terminal.ts";
import { diffLines, type ResultSet } from "../../report/text/run-diff.ts";
import { readStore, type Store } from "../../results/latest.ts";
import type { StoredRun } from "../../results/run-reader.ts";
import { dateOf } from "../../view/wording.ts";

function latestIn({ out, chapters }: Store): ResultSet {
  const results = chapters.flatMap(({ scenarios }) => scenarios.flatMap((scenario) => scenario.results));
  if (results.length === 0) {
    throw new UsageError(`${out} holds no results. Name a folder that "agentlab run" has written to.`);
  }
  return { subject: out, results };
}

const resultsOf = (run: StoredRun, subject: string): ResultSet => ({
  subject,
  results: run.chapters.flatMap((chapter) => chapter.results),
});

function lastTwoRuns({ out, runs }: Store): string[] {
  const [earlier, later] = [runs.at(-2), runs.at(-1)];
  if (!earlier || !later) {
    throw new UsageError(
      `${out} holds ${later ? "only one run" : "no runs"}, and diff needs two. Run "agentlab run", or name two report folders.`,
    );
  }
  return [
    `Comparing the run of ${dateOf(earlier.info.startedAt)} with the run of ${dateOf(later.info.startedAt)}.`,
    "",
    ...diffLines(resultsOf(earlier, "the earlier run"), resultsOf(later, "the later run")),
  ];
}

/** Compares the last two runs, or the latest results of two report folders. A change is not a failure. */
export function diff(dirs: string[], options: { out: string }, terminal: Terminal): number {
  if (dirs.length !== 0 && dirs.length !== 2) {
    throw new UsageError(`diff was given ${dirs.join(", ")}. Name two report folders, or none for the last two runs.`);
  }
  const first = readStore(dirs[0] ?? options.out);
  const second = dirs[1] === undefined ? undefined : readStore(dirs[1]);
  const problems = [...first.problems, ...(second?.problems ?? [])];
  for (const problem of problems) terminal.warn(problem);
  terminal.print((second ? diffLines(latestIn(first), latestIn(second)) : lastTwoRuns(first)).join("\n"));
  return problems.length > 0 ? 2 : 0;
}
