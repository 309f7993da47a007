import { groupBy } from "../base/json.ts";
import { splitModel } from "../protocol/providers.ts";
import type { Mode } from "../trace/span.ts";
import { sumTotals, type Totals } from "../trace/totals.ts";
import { COLUMN_ORDER, keyOf, type Summary } from "./result.ts";
import { passAll, type Rate, wilsonInterval } from "./statistics.ts";

/** How one model did under one mode. */
export interface ModelTotals extends Rate {
  mode: Mode;
  /** Empty under mock. */
  model: string;
  /** The results that were not skipped. An errored result says nothing about the model, so `of` does not count it. */
  results: Summary[];
  errored: number;
  interval?: [low: number, high: number];
  /** With repeats: pass^k, by k. */
  passAll: [k: number, chance: number][];
  /** Each score's values. */
  scores: Map<string, number[]>;
  usage: Totals;
  durationMs: number;
}

/** What the totals count: with `--repeat`, each case has several trials. */
export const unitOf = ({ results, of }: ModelTotals): string =>
  `${results.some(({ trial }) => trial > 1) ? "trial" : "case"}${of === 1 ? "" : "s"}`;

/** pass^k is given for each k up to this, and for all the trials. */
const MOST_K = 5;

export const scoresOf = ({ checks }: Summary): [name: string, score: number][] =>
  checks.flatMap(({ name, score }) => (name === undefined || score === undefined ? [] : [[name, score]]));

export function scoresByName(results: Summary[]): Map<string, number[]> {
  const groups = groupBy(results.flatMap(scoresOf), ([name]) => name);
  return new Map([...groups].map(([name, own]) => [name, own.map(([, score]) => score)]));
}

/** The model that a result counts towards: the first that answered. The agent may use others for parts of its work. */
const mainModel = ({ model, target }: Summary): string => model || target || "";

export const modelsIn = (results: Summary[]): string => [...new Set(results.map(mainModel))].filter(Boolean).join(", ");

const rateOf = (results: Summary[]): Rate => ({
  passed: results.filter(({ status }) => status === "passed").length,
  of: results.length,
});

function totalsFor(mode: Mode, model: string, results: Summary[]): ModelTotals {
  const judged = results.filter(({ status }) => status !== "errored");
  const isRepeated = judged.some(({ trial }) => trial > 1);
  const cases = isRepeated
    ? [...groupBy(judged, (each) => keyOf({ ...each, trial: undefined })).values()].map(rateOf)
    : [];
  const trials = cases.reduce((most, { of }) => Math.max(most, of), 1);
  const ks = Array.from({ length: trials - 1 }, (_, n) => n + 2).filter((k) => k <= MOST_K || k === trials);
  const rate = rateOf(judged);
  return {
    ...{ mode, model, results, ...rate },
    errored: results.length - judged.length,
    interval: mode !== "mock" && rate.of > 0 ? wilsonInterval(rate) : undefined,
    passAll: ks.map((k) => [k, passAll(cases, k)]),
    scores: scoresByName(judged),
    usage: sumTotals(results.map(({ totals }) => totals)),
    durationMs: results.reduce((sum, { durationMs }) => sum + durationMs, 0),
  };
}

/** Totals by mode and model. A result with no model, as when its call failed, counts towards its mode's first model. */
export function totalsByModel(summaries: Summary[], modelOf: (summary: Summary) => string = mainModel): ModelTotals[] {
  const ran = summaries.filter(({ fault, status }) => !fault && status !== "skipped");
  return COLUMN_ORDER.flatMap((mode) => {
    const own = ran.filter((summary) => summary.mode === mode);
    const first = own.map(modelOf).find(Boolean) ?? "";
    return [...groupBy(own, (summary) => modelOf(summary) || first).values()].map((results) =>
      totalsFor(mode, modelsIn(results), results),
    );
  });
}

/**
 * Whether two live results used the same model, although at most one of them chose it. For example, an agent with its
 * own client calls its own model under `--mode live`, and a later run names that model with `--model`. Two chosen
 * models always count as different, since they may be at two providers.
 */
export function isSameModel(a: Summary, b: Summary): boolean {
  const [first = "", second = ""] = [a, b].map(mainModel);
  if (a.mode !== "live" || b.mode !== "live" || (first === a.target && second === b.target)) return false;
  return first !== "" && splitModel(first).name === splitModel(second).name;
}
