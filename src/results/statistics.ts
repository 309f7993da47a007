// Statistics on counts of passes and trials. This module knows nothing of scenarios.

/** The normal distribution's quantiles at 97.5% and 95%. */
const Z = { twoSided: 1.959963984540054, oneSided: 1.6448536269514722 };
/** A chance below this is dropped while distributions are convolved, which keeps them short. */
const NEGLIGIBLE = 1e-100;

export const SIGNIFICANCE = 0.05;

export interface Rate {
  passed: number;
  of: number;
}

/** The 95% Wilson interval of a rate with at least one trial. */
export function wilsonInterval({ passed, of }: Rate): [low: number, high: number] {
  const square = Z.twoSided ** 2;
  const centre = (passed + square / 2) / (of + square);
  const half = (Z.twoSided * Math.sqrt((passed * (of - passed)) / of + square / 4)) / (of + square);
  return [passed === 0 ? 0 : centre - half, passed === of ? 1 : centre + half];
}

const add = (a: number, b: number): number => a + b;

export const mean = (values: number[]): number => values.reduce(add, 0) / values.length;

/** pass^k: the chance that k trials of one case all pass, as the mean of C(c,k)/C(n,k) over the cases that have k. */
export function passAll(cases: Rate[], k: number): number {
  const chanceOf = ({ passed, of }: Rate): number => {
    let chance = 1;
    for (let drawn = 0; drawn < k; drawn++) chance *= Math.max(0, passed - drawn) / (of - drawn);
    return chance;
  };
  return mean(cases.filter(({ of }) => of >= k).map(chanceOf));
}

/** One case, before and after. */
export type Stratum = [before: Rate, after: Rate];

/** The chance of each count, from `least` on. */
interface Distribution {
  least: number;
  chances: Float64Array;
}

/** The distribution of the number of a case's passes that are on the "after" side, if the change had no effect. */
function hypergeometric([before, after]: Stratum): Distribution {
  const total = before.passed + after.passed;
  const least = Math.max(0, total - before.of);
  const logs = [0];
  for (let count = least; count < Math.min(total, after.of); count++) {
    const ratio = ((after.of - count) * (total - count)) / ((count + 1) * (before.of - total + count + 1));
    logs.push((logs.at(-1) ?? 0) + Math.log(ratio));
  }
  const highest = Math.max(...logs);
  const weights = Float64Array.from(logs, (log) => Math.exp(log - highest));
  const sum = weights.reduce(add);
  return { least, chances: weights.map((weight) => weight / sum) };
}

function convolve({ least, chances: long }: Distribution, { least: more, chances: short }: Distribution): Distribution {
  const sum = new Float64Array(long.length + short.length - 1);
  for (let shift = 0; shift < short.length; shift++) {
    const chance = short[shift] ?? 0;
    for (let at = 0; at < long.length; at++) sum[at + shift] = (sum[at + shift] ?? 0) + chance * (long[at] ?? 0);
  }
  const counts = (chance: number): boolean => chance > NEGLIGIBLE;
  const start = sum.findIndex(counts);
  return { least: least + more + start, chances: sum.subarray(start, sum.findLastIndex(counts) + 1) };
}

export interface TestResult {
  /** The passes on the "after" side, minus the number expected by chance. */
  excess: number;
  p: number;
  /** Roughly how many times as many trials would make a difference of this size significant. Absent if there is none. */
  timesAsMany?: number;
}

/** The exact test, stratified by case and one-sided in the direction seen. Each case's total of passes is held fixed. */
export function stratifiedTest(strata: Stratum[]): TestResult {
  let [seen, expected, variance] = [0, 0, 0];
  let all: Distribution = { least: 0, chances: Float64Array.of(1) };
  for (const stratum of strata) {
    const [before, after] = stratum;
    const [passes, trials] = [before.passed + after.passed, before.of + after.of];
    if (passes === 0 || passes === trials) continue;
    seen += after.passed;
    expected += (passes * after.of) / trials;
    variance += (before.of * after.of * passes * (trials - passes)) / (trials ** 2 * (trials - 1));
    all = convolve(all, hypergeometric(stratum));
  }
  const excess = Math.abs(seen - expected) < 1e-6 ? 0 : seen - expected;
  const tail = all.chances.filter((_, at) => (excess < 0 ? at + all.least <= seen : at + all.least >= seen));
  const p = Math.min(1, tail.reduce(add, 0));
  // The m that solves m × excess - 1/2 = z × √(m × variance).
  const [gap, spread] = [Math.abs(excess), Z.oneSided * Math.sqrt(variance)];
  const times = ((spread + Math.sqrt(spread ** 2 + 2 * gap)) / (2 * gap)) ** 2;
  return { excess, p, timesAsMany: gap > 0 ? Math.max(2, Math.ceil(times)) : undefined };
}
