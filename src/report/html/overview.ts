// What a chapter's page and the index both say of a chapter as a whole.

import { compareModels } from "../../results/comparison.ts";
import type { LatestChapter, Store } from "../../results/latest.ts";
import type { Summary } from "../../results/result.ts";
import type { StoredResult, StoredRun } from "../../results/run-reader.ts";
import { standingThresholds } from "../../results/thresholds.ts";
import type { Status } from "../../scenario/verdict.ts";
import { displayed } from "../../view/display-text.ts";
import { dateOf, MARKS, oneLine, present } from "../../view/wording.ts";
import { comparisonText, thresholdText } from "../text/figures.ts";
import { ageOf, type Contents } from "./contents.ts";

interface ThresholdView {
  status: Status;
  mark: string;
  text: string;
  /** The results whose failures it excuses. */
  excused: Summary[];
  date?: string;
  stale?: string;
}

/** A chapter's threshold verdicts. Each is shown for as long as any result of the run that produced it is current. */
export function thresholdViews({ runs, current }: Store, { chapter, latest }: Contents): ThresholdView[] {
  return (chapter.info.threshold ? standingThresholds(runs, chapter.info.id) : []).flatMap(({ verdict, results }) => {
    const [{ status }, standing] = [verdict, results.filter((result) => current.has(result))];
    const excused = verdict.excuses ? standing.map(({ summary }) => summary) : [];
    return standing.length > 0
      ? { status, mark: MARKS[status], text: thresholdText(verdict), excused, ...ageOf(standing, latest) }
      : [];
  });
}

/** Models are compared only within one run, where nothing else differs between them. */
export function comparisonViews({ runs, current }: Store, { chapter, latest }: Contents): object[] {
  const resultsIn = (run: StoredRun): StoredResult[] =>
    run.chapters.find(({ info }) => info.id === chapter.info.id)?.results ?? [];
  const run = runs.findLast(
    (each) => (each.info.models?.length ?? 0) > 1 && each.info.narrowed !== "failed" && resultsIn(each).length > 0,
  );
  const results = run ? resultsIn(run) : [];
  const standing = results.filter((result) => result.summary.mode === "live" && current.has(result));
  if (standing.length === 0) return [];
  const summaries = results.map(({ summary }) => summary);
  return compareModels(summaries, run?.info).map((each) => ({
    text: comparisonText(each),
    ...ageOf(standing, latest),
  }));
}

/** A chapter's current errors, each with the date of its run if that is not the latest run. */
export function errorNotices({ broken, runs }: Store, id: string): string[] {
  const { run, errors = [] } = broken.get(id) ?? {};
  const date = run && run !== runs.at(-1) ? `In the run of ${dateOf(run.info.startedAt)}: ` : "";
  return errors.map(({ message }) => displayed(date + message));
}

export function chapterNotices(store: Store, { info, run, removed, renamed, scenarios }: LatestChapter): string[] {
  const reruns = new Set(store.runs.flatMap((each) => (each.info.narrowed === "failed" ? each.info.id : [])));
  const isRerun = ({ runId, summary }: StoredResult): boolean => summary.mode === "live" && reruns.has(runId);
  const broken = store.broken.get(info.id);
  const names = renamed.map((name) => `"${oneLine(name)}"`).join(", ");
  return present([
    ...errorNotices(store, info.id),
    broken && broken.run !== run && "The results below are from before that error.",
    removed && `${oneLine(info.file)} is gone. This page stays for its live results.`,
    names &&
      `Live ran for ${names}, which no scenario is called now. Those results are kept, and show again under that name.`,
    reruns.size > 0 &&
      scenarios.some(({ results }) => results.some(isRerun)) &&
      "Some live results are second tries by --failed, so the rates here are higher than a whole run would give.",
    run.end?.interrupted &&
      "The run was interrupted. What it did not reach keeps its earlier results, with their date.",
  ]);
}
