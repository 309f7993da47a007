// Groups a sweep's failed cells by the weakness that they show.
import { groupBy } from "../base/json.ts";
import type { Summary } from "../results/result.ts";
import { HARMS, isBad } from "../scenario/verdict.ts";
import { seenText } from "../sweep/fault-sources.ts";
import { faultUnit } from "../sweep/faults.ts";
import { capped, cut, oneLine } from "../view/wording.ts";

interface Weakness {
  /** In a few words. */
  title: string;
  /** What happened in its worst cell, and what the agent did. */
  did: string;
  should?: string;
  place?: string;
  /** The providers or agents for which the worst cell's fault has been publicly reported. */
  seen?: string;
  /** The worst first. */
  cells: Summary[];
}

const TITLES: Record<(typeof HARMS)[number], string> = {
  repeated: "It repeats a side effect",
  reran: "It runs a tool again",
  hidden: "It hides a failure from the model",
  stuck: "The session is broken for good",
  crashed: "It hangs or crashes",
  refused: "It sends what a provider refuses",
  wrong: "It returns as usual with its job not done",
  threw: "It throws where it could go on",
};
const MOST_SCENARIOS = 3;

const rankOf = ({ faultOutcome }: Summary): number =>
  faultOutcome?.harm ? HARMS.indexOf(faultOutcome.harm) : HARMS.length;

function titleOf(outcome: Summary["faultOutcome"], status: Summary["status"]): string {
  if (outcome?.harm) return TITLES[outcome.harm];
  return status === "errored" ? "A fault could not be tried" : "It fails";
}

/** Worst first. Cells that do the same harm, and that the same change would mend, are one weakness. */
export function weaknessesOf(summaries: Summary[]): Weakness[] {
  const failed = summaries.filter(({ fault, status }) => fault && isBad(status)).sort((a, b) => rankOf(a) - rankOf(b));
  const keyOf = ({ faultOutcome, status, fault }: Summary): string =>
    faultOutcome?.weakness ?? (status === "errored" ? status : String(fault?.name));
  return [...groupBy(failed, keyOf).values()].flatMap((cells) =>
    cells.slice(0, 1).map(({ message = "", faultOutcome, fault, status }) => ({
      title: titleOf(faultOutcome, status),
      did: oneLine(faultOutcome?.did ?? message),
      should: faultOutcome?.should && oneLine(`It should ${faultOutcome.should}.`),
      place: cells.find((cell) => cell.faultOutcome?.place)?.faultOutcome?.place,
      seen: fault && status === "failed" ? seenText(fault.name) : undefined,
      cells,
    })),
  );
}

/** `1-3, 5` */
function rangesOf(numbers: number[]): string {
  const sorted = [...new Set(numbers)].sort((a, b) => a - b);
  const starts = sorted.filter((number) => !sorted.includes(number - 1));
  const ends = sorted.filter((number) => !sorted.includes(number + 1));
  return starts.map((start, at) => (start === ends[at] ? start : `${start}-${ends[at]}`)).join(", ");
}

/** A line for each scenario in which the weakness shows. */
function cellLines(cells: Summary[]): string[] {
  const scenarios = groupBy(cells, ({ chapter, scenario }) => oneLine(`${chapter} › ${scenario}`));
  const lines = [...scenarios].map(([name, own]) => {
    const faults = own.flatMap(({ fault }) => fault ?? []);
    const texts = [...groupBy(faults, (fault) => fault.name)].map(([fault, places]) => {
      const calls = rangesOf(places.map(({ call }) => call));
      return `${fault} at ${faultUnit(fault)}${places.length > 1 ? "s" : ""} ${calls}`;
    });
    return `${name}: ${texts.join("; ")}`;
  });
  return capped(lines, MOST_SCENARIOS, "scenario");
}

/** The lines that follow a weakness's title. */
export const weaknessFacts = ({ did, should, cells, seen }: Weakness): string[] => [
  cut(did, 600),
  ...(should ? [should] : []),
  ...cellLines(cells).map((line) => `Shown by ${line}`),
  ...(seen ? [`Seen with ${seen}`] : []),
];

export const weaknessTitle = ({ title, place }: Weakness): string => (place ? `${title} (${oneLine(place)})` : title);

export function weaknessLines(summaries: Summary[]): string[] {
  const weaknesses = weaknessesOf(summaries);
  if (weaknesses.length === 0) return [];
  return [
    `The sweep found ${weaknesses.length === 1 ? "1 weakness" : `${weaknesses.length} weaknesses, worst first`}:`,
    ...weaknesses.flatMap((each, at) => [
      "",
      `${at + 1}. ${weaknessTitle(each)}`,
      ...weaknessFacts(each).map((line) => `   ${line}`),
    ]),
    "",
  ];
}
