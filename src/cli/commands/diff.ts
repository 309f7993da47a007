import { UsageError } from "../../base/errors.ts";
import { groupBy } from "../../base/json.ts";
import type { Diff, ResultSet } from "../../report/compare/runs.ts";
import { diffOf, hasNewError, unjudgedModes } from "../../report/compare/runs.ts";
import { reportDiffToGithub } from "../../report/github.ts";
import { writeDiffPage } from "../../report/html/diff-page.ts";
import { diffJson } from "../../report/json.ts";
import type { Terminal } from "../../report/terminal.ts";
import { openPage } from "../../report/terminal.ts";
import { diffLines } from "../../report/text/diff.ts";
import type { Store } from "../../results/latest.ts";
import { readStore } from "../../results/latest.ts";
import type { StoredChapter, StoredResult, StoredRun } from "../../results/run-reader.ts";

interface DiffOptions {
  out: string;
  json?: boolean;
  open?: boolean;
  failOnRegression?: boolean;
}

const errorsIn = ({ errors, end }: StoredRun): string[] => [
  ...errors.map(({ message }) => message),
  ...(end?.interrupted === false ? [] : ["The run did not finish."]),
];

/** Live cases that `--failed` chose are no sample: tried again, they can only look better. */
const samplesIn = ({ info }: StoredRun, { results }: StoredChapter): StoredResult[] =>
  results.filter(({ summary }) => info.narrowed !== "failed" || summary.mode !== "live");

/** For each chapter and mode: its last whole run, as narrower ones have amended it. Results of an older source are left out. */
function latestIn({ out, chapters, runs, broken }: Store): ResultSet {
  const latest = runs.at(-1);
  if (!latest) throw new UsageError(`${out} holds no results. Name a folder that "agentlab run" has written to.`);
  const sources = new Map(chapters.flatMap(({ info, removed }) => (removed ? [] : [[info.id, info.source]])));
  const groups = new Map<string, StoredResult[]>();
  for (const run of runs) {
    const results = run.chapters.flatMap((chapter) => samplesIn(run, chapter));
    const isPart = run.info.narrowed ?? run.chapters.some(({ info }) => info.test);
    for (const [key, own] of groupBy(
      results,
      ({ summary }) => `${summary.fault ? "faults" : summary.mode} ${summary.chapter}`,
    )) {
      const names = new Set(own.map(({ summary }) => summary.scenario));
      const kept = isPart ? groups.get(key)?.filter(({ summary }) => !names.has(summary.scenario)) : [];
      groups.set(key, [...(kept ?? []), ...own]);
    }
  }
  const standing = [...broken.values()].flatMap(({ errors }) => errors.map(({ message }) => message));
  return {
    subject: out,
    results: [...groups.values()].flat().filter(({ source, summary }) => source === sources.get(summary.chapter)),
    errors: [...new Set([...errorsIn(latest), ...standing])],
  };
}

const resultsOf = (run: StoredRun, subject: string): ResultSet => ({
  subject,
  results: run.chapters.flatMap((chapter) => samplesIn(run, chapter)),
  errors: errorsIn(run),
});

function lastTwoRuns({ out, runs }: Store): Diff {
  const [earlier, later] = [runs.at(-2), runs.at(-1)];
  if (!earlier || !later) {
    throw new UsageError(
      `${out} holds ${later ? "only one run" : "no runs"}, and diff needs two. Run "agentlab run", or name two report folders.`,
    );
  }
  return diffOf(resultsOf(earlier, "the earlier run"), resultsOf(later, "the later run"));
}

function exitCodeFor(found: Diff): number {
  if (hasNewError(found)) return 3;
  if (found.comparisons.length === 0 || unjudgedModes(found).length > 0) return 2;
  return found.comparisons.some(({ verdict }) => verdict === "worse") ? 1 : 0;
}

/** Compares the last two runs, or the latest results of two report folders. */
export async function diff(dirs: string[], options: DiffOptions, terminal: Terminal): Promise<number> {
  if (dirs.length !== 0 && dirs.length !== 2) {
    throw new UsageError(`diff was given ${dirs.join(", ")}. Name two report folders, or none for the last two runs.`);
  }
  const first = readStore(dirs[0] ?? options.out);
  const second = dirs[1] === undefined ? undefined : readStore(dirs[1]);
  const problems = [...first.problems, ...(second?.problems ?? [])];
  for (const problem of problems) terminal.warn(problem);
  const found = second ? diffOf(latestIn(first), latestIn(second)) : lastTwoRuns(first);
  const say = options.json ? terminal.warn : terminal.print;
  say(diffLines(found).join("\n"));
  if (options.json) terminal.print(diffJson(found));
  if (process.env.GITHUB_ACTIONS) reportDiffToGithub(found);
  const page = await writeDiffPage(options.out, found);
  say(`Page: ${page}`);
  if (options.open) await openPage(page, terminal.warn);
  if (problems.length > 0) return 2;
  return options.failOnRegression ? exitCodeFor(found) : 0;
}
