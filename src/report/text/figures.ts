// Totals, thresholds and comparisons, in the words that every output uses.

import { plural } from "../../base/text.ts";
import type { Comparison } from "../../results/comparison.ts";
import { type ModelTotals, unitOf } from "../../results/model-totals.ts";
import { mean } from "../../results/statistics.ts";
import type { ThresholdVerdict } from "../../results/thresholds.ts";
import type { Status } from "../../scenario/verdict.ts";
import { dotted, duration, oneLine, totalsFields } from "../../view/wording.ts";

export const percent = (share: number): string => {
  const rounded = Math.round(share * 100);
  // Never rounds to 100% or 0%: 0.999 is shown as 99.9%.
  return `${share > 0 && share < 1 && rounded % 100 === 0 ? Math.min(99.9, Math.max(0.1, Number((share * 100).toFixed(1)))) : rounded}%`;
};

export const scoreText = (score: number): string => String(Number(score.toFixed(3)));

export const modelLabel = ({ mode, model }: Pick<ModelTotals, "mode" | "model">): string =>
  oneLine(model ? `${mode === "replay" ? "replay of" : mode} ${model}` : mode);

/** The rate with its interval, pass^k, and the mean of each score. */
export function rateFields({ passed, of, interval, passAll: chances, scores }: ModelTotals): string[] {
  return [
    ...(interval ? [`${percent(passed / of)} (95% interval ${interval.map(percent).join(" to ")})`] : []),
    ...chances.map(([k, chance]) => `pass^${k} ${percent(chance)}`),
    ...[...scores].map(([name, values]) => `${oneLine(name)} ${scoreText(mean(values))}`),
  ];
}

export const costFields = ({ usage, durationMs }: ModelTotals): string[] => [
  ...totalsFields(usage),
  duration(durationMs),
];

export function totalsText(totals: ModelTotals): string {
  const { passed, of, errored } = totals;
  const count = `${passed} of ${of} ${unitOf(totals)} passed${errored > 0 ? `, and ${errored} errored` : ""}`;
  return dotted([count, ...rateFields(totals), ...costFields(totals)]);
}

const THRESHOLD_WORDS: Record<Status, string> = {
  passed: " met",
  failed: " missed",
  errored: " not judged",
  skipped: "",
};

export const thresholdText = ({ totals, status, message }: ThresholdVerdict): string =>
  oneLine(`threshold${THRESHOLD_WORDS[status]} · ${modelLabel(totals)}: ${message}`);

/** Formats a p-value. A value near 0.05 gets more digits, so that it does not seem to contradict the verdict. */
function pText(p: number): string {
  if (p < 0.001) return "p < 0.001";
  const shown = p.toFixed(p >= 0.1 ? 2 : 3);
  return `p = ${shown === "0.050" ? p.toPrecision(3) : shown}`;
}

function adviceFor({ verdict, test, fixed }: Comparison): string {
  if (verdict !== "cannot tell") return "";
  if (test?.timesAsMany)
    return ` A difference of this size takes about ${test.timesAsMany} times as many cases, or trials with --repeat, to show.`;
  const even = fixed.length > 0 ? "The changes cancel out" : "No case changed its verdict";
  return ` ${even}; a smaller difference takes more cases, or trials with --repeat, to show.`;
}

/** `86 → 98 of 100: 14 fixed, 2 regressed. Better (p = 0.002).` */
export function verdictText(comparison: Comparison): string {
  const { before, after, pairs, fixed, regressed, verdict, test } = comparison;
  const from = before.of === after.of ? before.passed : `${before.passed} of ${before.of}`;
  const trials = Math.max(before.of, after.of) > pairs.length ? ` trials in ${plural(pairs.length, "case")}` : "";
  const word = verdict.replace(/^./, (letter) => letter.toUpperCase());
  return `${from} → ${after.passed} of ${after.of}${trials}: ${fixed.length} fixed, ${regressed.length} regressed. ${word}${test ? ` (${pText(test.p)})` : ""}.${adviceFor(comparison)}`;
}

/** Which mode and models were compared. */
export const subjectText = ({ mode, models }: Comparison): string =>
  oneLine(`${mode} ${[...new Set(models)].join(" → ")}`);

export const comparisonText = (comparison: Comparison): string =>
  `${subjectText(comparison)}: ${verdictText(comparison)}`;
