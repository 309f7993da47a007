// Whether a change made things better or worse.

import { groupBy } from "../base/json.ts";
import type { Mode } from "../trace/span.ts";
import { modelsIn } from "./model-totals.ts";
import { type Gate, gatesOf, keyOf, type Summary } from "./result.ts";
import type { RunInfo } from "./run-format.ts";
import { type Rate, SIGNIFICANCE, stratifiedTest, type TestResult } from "./statistics.ts";

/** One scenario's trials before, and after. */
export interface Pair {
  before: Gate;
  after: Gate;
}

export interface Comparison {
  /** A sweep's cells are compared apart from the mock results. */
  mode: Mode | "faults";
  /** The models that answered on each side. */
  models: [before: string, after: string];
  /** Mock results are not random samples, so they have no p-value. Only they can be `unchanged`. */
  verdict: "better" | "worse" | "cannot tell" | "unchanged";
  test?: TestResult;
  before: Rate;
  after: Rate;
  pairs: Pair[];
  fixed: Pair[];
  regressed: Pair[];
}

export interface Comparisons {
  /** Comparisons with the verdict "worse" come first. */
  comparisons: Comparison[];
  /** Pairs with an error on either side, which the significance tests leave out. */
  errored: Pair[];
  onlyBefore: Gate[];
  onlyAfter: Gate[];
}

const ORDER: Comparison["mode"][] = ["live", "replay", "mock", "faults"];

export const comparedAs = ({ fault, mode }: Summary): Comparison["mode"] => (fault ? "faults" : mode);

const rateIn = ({ passed, ran }: Gate): Rate => ({ passed, of: ran });
const targetOf = ({ first }: Gate): string | undefined => first.target;

/** Pairs cases by chapter, scenario and mode. The model must match too, unless each side has only one model. */
function pairUp(before: Gate[], after: Gate[]): Pair[] {
  const [earlier, later] = [before, after].map((gates) =>
    groupBy(gates, ({ first }) => keyOf({ ...first, target: undefined, trial: undefined })),
  );
  return [...(later ?? [])].flatMap(([slot, cases]) => {
    const others = earlier?.get(slot) ?? [];
    return cases.flatMap((gate) => {
      const partner = others.find((other) => others.length + cases.length === 2 || targetOf(other) === targetOf(gate));
      return partner ? { before: partner, after: gate } : [];
    });
  });
}

function comparisonOf(mode: Comparison["mode"], pairs: Pair[]): Comparison {
  const gain = ({ before, after }: Pair): number => after.passed * before.ran - before.passed * after.ran;
  const [fixed, regressed] = [pairs.filter((pair) => gain(pair) > 0), pairs.filter((pair) => gain(pair) < 0)];
  const sum = (side: keyof Pair): Rate => ({
    passed: pairs.reduce((count, pair) => count + pair[side].passed, 0),
    of: pairs.reduce((count, pair) => count + pair[side].ran, 0),
  });
  const named = (side: keyof Pair): string => modelsIn(pairs.map((pair) => pair[side].first));
  const models: Comparison["models"] = [named("before"), named("after")];
  const counts = { mode, models, pairs, fixed, regressed, before: sum("before"), after: sum("after") };
  if (mode === "mock" || mode === "faults")
    return { ...counts, verdict: regressed.length > 0 ? "worse" : fixed.length > 0 ? "better" : "unchanged" };
  const test = stratifiedTest(pairs.map(({ before, after }) => [rateIn(before), rateIn(after)]));
  // A fall from 3 of 3 to 0 of 3 gives p = 0.05 exactly, and a rounding error must not make that significant.
  const isReal = test.p < SIGNIFICANCE - 1e-12;
  return { ...counts, test, verdict: isReal ? (test.excess > 0 ? "better" : "worse") : "cannot tell" };
}

export function compareResults(earlier: Summary[], later: Summary[]): Comparisons {
  const [before = [], after = []] = [earlier, later].map((side) => gatesOf(side).filter(({ ran }) => ran > 0));
  const pairs = pairUp(before, after);
  const paired = new Set(pairs.flatMap((pair) => [pair.before, pair.after]));
  const hasError = (pair: Pair): boolean => [pair.before.status, pair.after.status].includes("errored");
  const comparisons = ORDER.flatMap((mode) => {
    const own = pairs.filter((pair) => !hasError(pair) && mode === comparedAs(pair.after.first));
    const byModel = groupBy(own, (pair) => JSON.stringify([targetOf(pair.before), targetOf(pair.after)]));
    return [...byModel.values()].map((each) => comparisonOf(mode, each));
  });
  return {
    comparisons: comparisons.sort((a, b) => Number(b.verdict === "worse") - Number(a.verdict === "worse")),
    errored: pairs.filter(hasError),
    onlyBefore: before.filter((gate) => !paired.has(gate)),
    onlyAfter: after.filter((gate) => !paired.has(gate)),
  };
}

/** The first of a run's live models against each of the others. */
export function compareModels(
  summaries: Summary[],
  { models = [], narrowed }: Pick<RunInfo, "models" | "narrowed"> = {},
): Comparison[] {
  // Cases that `--failed` chose are a biased sample.
  if (models.length < 2 || narrowed === "failed") return [];
  const [first = [], ...others] = models.map((model) => summaries.filter(({ target }) => target === model));
  return others.flatMap((other) => compareResults(first, other).comparisons);
}
