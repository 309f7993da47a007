// What a chapter's page and the index both say of a chapter as a whole.

import { compareModels } from "../../results/comparison.ts";
import type { LatestChapter, Store } from "../../results/latest.ts";
import { keyOf } from "../../results/result.ts";
import { thresholdsOf } from "../../results/thresholds.ts";
import type { Status } from "../../scenario/verdict.ts";
import { displayed } from "../../view/display-text.ts";
import { capped, cut, dateOf, MARKS, oneLine, present } from "../../view/wording.ts";
import { comparisonText, thresholdText } from "../text/figures.ts";
import type { Contents } from "./contents.ts";
import { ageOf } from "./contents.ts";

export interface ThresholdView {
  status: Status;
  mark: string;
  text: string;
  date?: string;
  stale?: string;
}

const MOST_RENAMED = 5;

/** Each verdict is that of the run that reached it, and stays while any of that run's results does. */
export function thresholdViews({ runs, current }: Store, { chapter, latest }: Contents): ThresholdView[] {
  if (!chapter.info.threshold) return [];
  return runs.flatMap(({ info, end, chapters }) => {
    const own = chapters.find((each) => each.info.id === chapter.info.id);
    if (!own || info.narrowed || end?.interrupted !== false) return [];
    const standing = new Map(
      own.results.flatMap((result) => (current.has(result) ? [[keyOf(result.summary), result]] : [])),
    );
    const summaries = own.results.map(({ summary }) => summary);
    return thresholdsOf(summaries, [own.info], info).flatMap((verdict) => {
      const keys = verdict.totals.results.flatMap((each) =>
        info.update ? [each, { ...each, mode: "live" as const }] : each,
      );
      const results = keys.flatMap((key) => standing.get(keyOf(key)) ?? []);
      const { status } = verdict;
      return results.length > 0
        ? { status, mark: MARKS[status], text: thresholdText(verdict), ...ageOf(results, latest) }
        : [];
    });
  });
}

/** Models are compared only within one run, where nothing else differs between them. */
export function comparisonViews({ runs }: Store, { chapter, latest }: Contents): object[] {
  return runs.flatMap(({ info }) => {
    const results = (info.models?.length ?? 0) > 1 ? chapter.scenarios.flatMap((scenario) => scenario.results) : [];
    const own = results.filter(({ runId }) => runId === info.id);
    const compared = compareModels(
      own.map(({ summary }) => summary),
      info,
    );
    return compared.map((each) => ({ text: comparisonText(each), ...ageOf(own, latest) }));
  });
}

/** The errors that stand for a chapter, each with the date of its run if that is not the latest. */
export function errorNotices({ broken, runs }: Store, id: string): string[] {
  const { run, errors = [] } = broken.get(id) ?? {};
  const date = run && run !== runs.at(-1) ? `In the run of ${dateOf(run.info.startedAt)}: ` : "";
  return errors.map(({ message }) => displayed(`${date}${message.includes(id) ? "" : `${id}: `}${message}`));
}

export function chapterNotices(store: Store, { info, run, removed, renamed }: LatestChapter): string[] {
  const broken = store.broken.get(info.id);
  const names = capped(
    renamed.map((name) => `"${cut(name)}"`),
    MOST_RENAMED,
    "name",
  ).join(", ");
  return present([
    ...errorNotices(store, info.id),
    broken && broken.run !== run && "The results below are from before that error.",
    removed && `${oneLine(info.file)} is gone. This page stays for its live results.`,
    names &&
      `Live ran for ${names}, which no scenario is called now. Those results are kept, and show again under that name.`,
    run.end?.interrupted &&
      "The run was interrupted. What it did not reach keeps its earlier results, with their date.",
  ]);
}
