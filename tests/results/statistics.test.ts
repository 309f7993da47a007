import fc from "fast-check";
import { expect, test } from "vitest";
import { compareResults } from "../../src/results/comparison.ts";
import { passAll, stratifiedTest, wilsonInterval } from "../../src/results/statistics.ts";
import { summaryOf } from "../report/traces.ts";

const rate = (passed, of) => ({ passed, of });
const choose = (n, k) => (k === 0 ? 1 : (choose(n - 1, k - 1) * n) / k);

/** A small seeded generator, so that the simulation is the same in every run. */
function randomFrom(seed) {
  let state = seed;
  return () => {
    state = (state * 48_271) % 2_147_483_647;
    return state / 2_147_483_647;
  };
}

test("the Wilson interval is where the score test stops rejecting", () => {
  for (const bound of wilsonInterval(rate(86, 100)))
    expect(Math.abs(0.86 - bound) / Math.sqrt((bound * (1 - bound)) / 100)).toBeCloseTo(1.96, 3);
  expect([wilsonInterval(rate(0, 5))[0], wilsonInterval(rate(5, 5))[1]]).toEqual([0, 1]);
});

test("pass^k is the mean of C(c,k)/C(n,k)", () => {
  expect(passAll([rate(5, 5), rate(4, 5), rate(1, 5)], 2)).toBeCloseTo((1 + 6 / 10 + 0) / 3);
});

test("with one trial each, it is the sign test on the cases that flipped", () => {
  const times = (count, before, after) => Array(count).fill([rate(before, 1), rate(after, 1)]);
  const { p } = stratifiedTest([...times(14, 0, 1), ...times(2, 1, 0), ...times(84, 1, 1)]);
  expect(p).toBeCloseTo((choose(16, 2) + 16 + 1) / 2 ** 16, 12);
});

test("p is the share of all the ways to place each case's passes that are at least as extreme", () => {
  const side = fc
    .integer({ min: 1, max: 4 })
    .chain((of) => fc.integer({ min: 0, max: of }).map((passed) => rate(passed, of)));
  const property = fc.property(fc.array(fc.tuple(side, side), { maxLength: 4 }), (strata) => {
    let ways = [{ count: 0, weight: 1 }];
    for (const [before, after] of strata) {
      const total = before.passed + after.passed;
      const counts = Array.from({ length: Math.min(total, after.of) + 1 }, (_, n) => n).filter(
        (n) => total - n <= before.of,
      );
      const weightOf = (n) =>
        (choose(after.of, n) * choose(before.of, total - n)) / choose(before.of + after.of, total);
      ways = ways.flatMap(({ count, weight }) =>
        counts.map((n) => ({ count: count + n, weight: weight * weightOf(n) })),
      );
    }
    const seen = strata.reduce((sum, [, after]) => sum + after.passed, 0);
    const { p, excess } = stratifiedTest(strata);
    const tail = ways.filter(({ count }) => (excess < 0 ? count <= seen : count >= seen));
    expect(p).toBeCloseTo(
      tail.reduce((sum, { weight }) => sum + weight, 0),
      10,
    );
  });
  fc.assert(property, { seed: 18, numRuns: 300 });
});

const sideOf = (passes, trials) =>
  passes.flatMap((passed, n) =>
    Array.from({ length: trials }, (_, at) =>
      summaryOf({ scenario: `case ${n}`, mode: "live", trial: at + 1, status: passed(at) ? "passed" : "failed" }),
    ),
  );
const verdictOf = (before, after) => compareResults(before, after).comparisons[0].verdict;

test.each([
  [30, 1],
  [30, 5],
  [5, 10],
])("with %i flaky cases, %i trials and no real change, worse comes at most one time in twenty", (cases, trials) => {
  const random = randomFrom(2026);
  const shareWorse = (loss) => {
    const verdicts = Array.from({ length: 600 }, () => {
      const chances = Array.from({ length: cases }, () => 0.5 + random() / 2);
      const [before, after] = [0, loss].map((less) =>
        sideOf(
          chances.map((chance) => () => random() < chance - less),
          trials,
        ),
      );
      return verdictOf(before, after);
    });
    return verdicts.filter((verdict) => verdict === "worse").length / verdicts.length;
  };
  expect(shareWorse(0)).toBeLessThanOrEqual(0.05);
  expect(shareWorse(0.45)).toBeGreaterThan(0.8);
});

test("a p of exactly 0.05 is not below it", () => {
  expect(verdictOf(sideOf([() => true], 3), sideOf([() => false], 3))).toBe("cannot tell");
});

test("as many cases as it says that it would take do show the difference", () => {
  const strata = [...Array(4).fill([rate(0, 1), rate(1, 1)]), ...Array(2).fill([rate(1, 1), rate(0, 1)])];
  const { timesAsMany } = stratifiedTest(strata);
  const pAt = (times) => stratifiedTest(Array(times).fill(strata).flat()).p;
  expect([pAt(timesAsMany - 2) < 0.05, pAt(timesAsMany) < 0.05]).toEqual([false, true]);
});
