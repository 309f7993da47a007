import { shorten } from "../protocol/text.ts";
import type { Summary } from "../trace/result.ts";
import { pathOf, pathText } from "./compare/path.ts";
import type { Outline } from "./outline.ts";
import { countsText } from "./wording.ts";

/** The trials that took one path. */
export interface TrialGroup {
  path: string;
  trials: Summary[];
  /** "3 of 5 (2 passed, 1 failed)". */
  share: string;
}

/** The commonest path comes first. */
export function groupByPath(outlines: Outline[]): TrialGroup[] {
  const ran = outlines.filter((outline) => outline.summary.status !== "skipped");
  const groups = new Map<string, Summary[]>();
  for (const outline of ran) {
    const path = pathText(pathOf(outline)) || "no model call";
    groups.set(path, [...(groups.get(path) ?? []), outline.summary]);
  }
  return [...groups]
    .sort(([, a], [, b]) => b.length - a.length)
    .map(([path, trials]) => ({
      path: shorten(path, 300),
      trials,
      share: `${trials.length} of ${ran.length} (${countsText(trials.map((trial) => trial.status))})`,
    }));
}
