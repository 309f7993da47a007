// The red box at the top of a page: all that fails a run, and nothing that does not.

import type { Store } from "../../results/latest.ts";
import { isExcusable } from "../../results/thresholds.ts";
import { isBad } from "../../scenario/verdict.ts";
import { clip, oneLine } from "../../view/wording.ts";
import type { Contents, ListedScenario, ListedVerdict } from "./contents.ts";
import { thresholdViews } from "./overview.ts";

/** A line of the box. Its link leads to the full reason. */
export interface Failure extends Pick<ListedVerdict, "isSweep" | "status" | "mark" | "date" | "stale"> {
  href: string;
  name: string;
  label?: string;
  isThreshold?: boolean;
  reason: { text: string; more?: string };
  /** It failed within a threshold that was met. */
  isExcused?: boolean;
}

const FIRST_FAILURES = 10;
const REASON_LENGTH = 200;

/** A chapter's missed thresholds, and then the failures of these scenarios. `page` is the link to the chapter. */
export function failuresOf(store: Store, contents: Contents, scenarios: ListedScenario[], page?: string): Failure[] {
  const id = oneLine(contents.chapter.info.id);
  const thresholds = thresholdViews(store, contents);
  const covered = new Set(thresholds.flatMap(({ excused }) => excused));
  const missed = thresholds.flatMap(({ text, ...rest }) =>
    page && isBad(rest.status) ? { ...rest, href: page, name: id, reason: { text }, isThreshold: true } : [],
  );
  const cases = scenarios.flatMap(({ href, name, verdicts }) =>
    verdicts
      .filter(({ status }) => isBad(status))
      .map(({ trials, anchor = "", reason = "", ...rest }) => ({
        ...rest,
        href: href + anchor,
        name: page ? `${id} › ${name}` : name,
        reason: clip(reason, REASON_LENGTH, "link"),
        isExcused: trials.every((trial) => !isBad(trial.status) || (isExcusable(trial) && covered.has(trial))),
      })),
  );
  return [...missed, ...cases];
}

/** `errors` are those outside any result. */
export function failureBox(failures: Failure[], errors: string[] = []): object {
  const counted = failures.filter(({ isExcused }) => !isExcused);
  return {
    isRed: counted.length + errors.length > 0,
    errors,
    first: counted.slice(0, FIRST_FAILURES),
    further: counted.slice(FIRST_FAILURES),
    excused: failures.filter(({ isExcused }) => isExcused),
  };
}
