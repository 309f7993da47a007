import type { LatestChapter } from "../store/latest.ts";
import type { StoredResult } from "../store/run-reader.ts";
import { type Gate, gateOf } from "../trace/gate.ts";
import type { Mode, ResultKey, Status } from "../trace/result.ts";
import { oneLine } from "./wording.ts";

/** One mode, or one live model, across a chapter. */
export interface Column {
  mode: Mode;
  model?: string;
  /** Unique in the chapter: the mode, and the model too where several ran live. */
  label: string;
  /** What a sentence calls it. */
  subject: string;
}

/** One scenario's trials in one column. */
export interface Entry {
  column: Column;
  gate: Gate;
  trials: StoredResult[];
  /** The trial that stands for them all: the first that went wrong, or else the first that ran. */
  shown: StoredResult;
}

const ORDER: Mode[] = ["mock", "replay", "live"];
const SUBJECTS: Record<Mode, string> = { mock: "the script", replay: "the replay", live: "live" };

export const isBad = (status: Status | undefined): boolean => status === "failed" || status === "errored";

const belongs = (key: ResultKey, { mode, model }: Column): boolean =>
  !key.fault && key.mode === mode && (mode !== "live" || key.model === model);

export function columnsOf({ scenarios }: LatestChapter): Column[] {
  const found = new Map<string, Pick<Column, "mode" | "model">>();
  for (const { results } of scenarios) {
    for (const { mode, model, fault } of results.map((result) => result.summary)) {
      if (!fault) found.set(mode === "live" ? `live ${model}` : mode, { mode, model });
    }
  }
  const columns = [...found.values()].sort(
    (a, b) => ORDER.indexOf(a.mode) - ORDER.indexOf(b.mode) || ((a.model ?? "") < (b.model ?? "") ? -1 : 1),
  );
  const severalLive = columns.filter((column) => column.mode === "live").length > 1;
  return columns.map(({ mode, model }) => {
    const name = severalLive && mode === "live" && model ? oneLine(model) : undefined;
    return { mode, model, label: name ? `live ${name}` : mode, subject: name ?? SUBJECTS[mode] };
  });
}

export function shownTrial(trials: StoredResult[]): StoredResult | undefined {
  return (
    trials.find((trial) => isBad(trial.summary.status)) ??
    trials.find((trial) => trial.summary.status !== "skipped") ??
    trials[0]
  );
}

export function entriesOf(results: StoredResult[], columns: Column[]): Entry[] {
  return columns.flatMap((column) => {
    const trials = results.filter((result) => belongs(result.summary, column));
    trials.sort((a, b) => a.summary.trial - b.summary.trial);
    const shown = shownTrial(trials);
    return shown ? { column, trials, shown, gate: gateOf(trials.map((trial) => trial.summary)) } : [];
  });
}

/** "4 of 5 trials passed", for repeated trials. */
export function rateText({ passed, ran, trials }: Gate): string | undefined {
  const passRate = trials[0]?.passRate;
  const needed = passRate === undefined ? "" : ` (needs ${Number((passRate * 100).toFixed(1))}%)`;
  return trials.length > 1 && ran > 0 ? `${passed} of ${ran} trials passed${needed}` : undefined;
}

/** Tells a result from the others of its scenario. */
export function variantText({ mode, model, fault, trial }: ResultKey): string {
  if (fault) return `fault ${fault} at call ${trial}`;
  return mode === "live" && model ? `live ${model}` : mode;
}
