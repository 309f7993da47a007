// The charts at the top of the page of a chapter with many cases. Sizes are in SVG units.

import { groupBy } from "../../base/json.ts";
import { plural } from "../../base/text.ts";
import { type ModelTotals, totalsByModel } from "../../results/model-totals.ts";
import { gateOf, type Summary } from "../../results/result.ts";
import type { ChapterInfo } from "../../results/run-format.ts";
import { mean } from "../../results/statistics.ts";
import { dotted, MARKS, oneLine } from "../../view/wording.ts";
import { rateText } from "../columns.ts";
import { modelLabel, percent, scoreText, totalsText } from "../text/figures.ts";
import type { ListedScenario } from "./contents.ts";
import { summariesIn } from "./tallies.ts";

const LEAST_CASES = 10;
/** The grid of a larger chapter has the cases that went wrong first, and then as many others as fit. */
const MOST_CASES = 1000;
const BAND_CASES = 20;
const BINS = 10;
const CELL = 16;
const AXIS = { left: 16, length: 300 };
const BAR_HEIGHT = 40;

const xOf = (share: number): number => Number((AXIS.left + share * AXIS.length).toFixed(1));
const letterOf = (at: number): string => String.fromCharCode(65 + (at % 26));
const ticks = (label: (share: number) => string): object[] =>
  [0, 0.25, 0.5, 0.75, 1].map((share) => ({ x: xOf(share), text: label(share) }));

function rateView(totals: ModelTotals, at: number, needed: number | undefined): object {
  const { interval, passed, of } = totals;
  return {
    letter: letterOf(at),
    label: modelLabel(totals),
    text: totalsText(totals),
    bar: interval && { low: xOf(interval[0]), high: xOf(interval[1]), rate: xOf(passed / of) },
    needed: needed === undefined ? undefined : xOf(needed),
    ticks: ticks(percent),
  };
}

function spreadView(name: string, values: number[], at: number): object {
  const counts = Array.from({ length: BINS }, () => 0);
  for (const value of values) {
    // A sum such as 0.7 + 0.1 comes out a hair below 0.8.
    const bin = Math.min(BINS - 1, Math.floor(Number((value * BINS).toFixed(9))));
    counts[bin] = (counts[bin] ?? 0) + 1;
  }
  const bars = counts.flatMap((count, bin) => {
    const height = Math.ceil((count / Math.max(...counts)) * BAR_HEIGHT);
    const y = BAR_HEIGHT + 14 - height;
    return count > 0 ? { x: xOf(bin / BINS) + 1, middle: xOf((bin + 0.5) / BINS), y, top: y - 3, height, count } : [];
  });
  const text = `${oneLine(name)}: mean ${scoreText(mean(values))} of ${values.length}`;
  return { letter: letterOf(at), text, bars, mean: xOf(mean(values)), ticks: ticks(String) };
}

function bandView(cases: ListedScenario[], models: Map<string, Summary[]>[]): object {
  const rows = models.map((results, row) => ({
    letter: letterOf(row),
    y: row * CELL + 12,
    cells: cases.flatMap(({ scenario, name, href }, at) => {
      const trials = results.get(scenario.name);
      if (!trials) return [];
      const gate = gateOf(trials);
      const title = dotted([name, `${letterOf(row)} ${gate.status}`, rateText(gate)]);
      const [x, y] = [(at + 1) * CELL, row * CELL];
      return { href, title, status: gate.status, mark: MARKS[gate.status], x, y, middle: x + 7.5, base: y + 12 };
    }),
  }));
  return { rows, height: models.length * CELL };
}

/** The links in `scenarios` must be relative to the page that shows the charts. */
export function picturesOf(scenarios: ListedScenario[], { threshold }: ChapterInfo): object | undefined {
  const cases = scenarios.filter(({ entries }) =>
    entries.some(({ column, gate }) => column.mode !== "mock" && gate.ran > 0),
  );
  if (cases.length < LEAST_CASES) return undefined;
  const models = totalsByModel(summariesIn(cases)).filter(({ mode }) => mode !== "mock");
  const isCut = cases.length > MOST_CASES;
  const drawn = isCut ? cases.toSorted((a, b) => Number(b.bad) - Number(a.bad)).slice(0, MOST_CASES) : cases;
  const results = models.map((totals) => groupBy(totals.results, ({ scenario }) => scenario));
  return {
    rates: models.map((totals, at) => rateView(totals, at, threshold?.passed)),
    spreads: models.flatMap(({ scores }, at) => [...scores].map(([name, values]) => spreadView(name, values, at))),
    bands: Array.from({ length: Math.ceil(drawn.length / BAND_CASES) }, (_, band) =>
      bandView(drawn.slice(band * BAND_CASES, (band + 1) * BAND_CASES), results),
    ),
    caption: isCut
      ? `${MOST_CASES} of ${cases.length} cases, those that went wrong first`
      : plural(cases.length, "case"),
  };
}
