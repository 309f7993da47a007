import { existsSync } from "node:fs";
import { UsageError } from "../../base/errors.ts";
import { groupBy } from "../../base/json.ts";
import { readStore, type Store } from "../../results/latest.ts";
import { columnKey, gatesOf, keyOf, type ResultKey } from "../../results/result.ts";
import type { StoredChapter, StoredRun } from "../../results/run-reader.ts";
import { standingThresholds } from "../../results/thresholds.ts";
import type { RunSettings } from "../../runner/settings.ts";
import { isBad } from "../../scenario/verdict.ts";
import { PLACEHOLDER } from "../../secrets/placeholders.ts";
import type { Redactor } from "../../secrets/redactor.ts";
import { MODES } from "../../trace/span.ts";
import type { RunOptions } from "./options.ts";

/**
 * The results that an unfinished run never produced. The fault sweep is planned last, so a sweep that was never reached
 * counts too, as the fault "*".
 */
function notRunIn({ info, end }: StoredRun, { results, missing }: StoredChapter): ResultKey[] {
  const keys = [...results.map(({ summary }) => summary), ...missing];
  const missedSweep = info.faults && end?.interrupted !== false && !keys.some(({ fault }) => fault);
  const toSweep = missedSweep ? keys.filter(({ mode }) => mode === "mock") : [];
  return [...missing, ...toSweep.map((key) => ({ ...key, fault: { name: "*", call: 0 } }))];
}

/** Each is the trials of a scenario that failed or errored, or that an interrupted run did not get to. */
function notPassed({ runs, chapters }: Store): ResultKey[][] {
  const latest = chapters.flatMap(({ scenarios }) => scenarios.flatMap(({ results }) => results));
  const bad = gatesOf(latest.map(({ summary }) => summary)).filter(
    ({ status }) => status === "failed" || status === "errored",
  );
  const placeOf = (key: ResultKey): string => keyOf({ chapter: key.chapter, scenario: key.scenario }) + columnKey(key);
  const notRun = new Map<string, ResultKey[]>();
  for (const run of runs) {
    for (const chapter of run.chapters) {
      for (const { summary } of chapter.results) if (!summary.interrupted) notRun.delete(placeOf(summary));
      for (const [place, keys] of groupBy(notRunIn(run, chapter), placeOf)) notRun.set(place, keys);
    }
  }
  return [...bad.map(({ trials }) => trials), ...notRun.values()];
}

/** What `--failed` goes by: all that the store does not show to have passed. */
export class Failures {
  /** The files of the chapters that it has a failure of, which a run by path may have named. */
  readonly files: string[];
  /** The chapters whose last whole run missed a threshold, which a score can do with no case failing. */
  readonly missed: string[];
  readonly #byScenario: Map<string, ResultKey[][]>;
  /** Chapters that had an error outside their results, such as one that did not load. */
  readonly #broken: Set<string | undefined>;
  /** The scenarios that each stored chapter had. A failure that has been renamed since is not among them. */
  readonly #known: Map<string, Set<string>>;
  readonly #redactor: Redactor;
  readonly #allFaults: boolean;
  readonly #selected: ResultKey[][] = [];

  /** With `--mode`, only the failures under those modes count, and a replay's if it is to be recorded again. */
  constructor({ out, mode, record, update }: RunOptions, redactor: Redactor) {
    const modes = mode && (record || update) ? [...mode, "replay"] : mode;
    const store = readStore(out);
    const { runs, chapters, problems } = store;
    if (problems[0]) throw new UsageError(problems[0]);
    if (runs.length === 0)
      throw new UsageError(`--failed needs an earlier run, and ${out} has none. Run without it first.`);
    this.missed = chapters.flatMap(({ info: { id, threshold } }) =>
      threshold && standingThresholds(runs, id).some(({ verdict }) => isBad(verdict.status)) ? id : [],
    );
    this.#redactor = redactor;
    this.#allFaults = runs.some(({ info }) => info.allFaults);
    this.#broken = new Set(store.broken.keys());
    this.#known = new Map(
      chapters.map(({ info }) => [info.id, new Set(info.scenarios.map(({ name }) => this.#keyOf(info.id, name)))]),
    );
    const counted = notPassed(store).filter(([first]) => first && (modes?.includes(first.mode) ?? true));
    const failing = new Set(counted.map(([first]) => first?.chapter));
    this.files = chapters.flatMap(({ info }) =>
      failing.has(info.id) && !info.test && existsSync(info.file) ? info.file : [],
    );
    this.#byScenario = groupBy(counted, ([first]) => this.#keyOf(first?.chapter, first?.scenario));
  }

  select(chapter: string, scenario: string): boolean {
    const key = this.#keyOf(chapter, scenario);
    const failed = this.#byScenario.get(key) ?? [];
    this.#selected.push(...failed);
    return failed.length > 0 || this.#broken.has(chapter) || this.#known.get(chapter)?.has(key) === false;
  }

  /** The settings that try the selected failures again as they were. A rerun that could not would pass for nothing. */
  inherit(settings: RunSettings, options: RunOptions): RunSettings {
    const keys = this.#selected.flat();
    const targets = settings.targets.length > 0 ? settings.targets.map(({ label }) => label || undefined) : [undefined];
    const replays = settings.record && keys.some(({ mode }) => mode === "replay");
    const modes = MODES.filter((mode) => settings.modes.includes(mode) || (replays && mode === "replay"));
    const inThisRun = ({ mode, target }: ResultKey): boolean =>
      modes.includes(mode) && (mode !== "live" || targets.includes(target) || options.model !== undefined);
    const missed = keys.find((key) => !inThisRun(key));
    if (missed) {
      const { chapter, scenario, mode, target } = missed;
      throw new UsageError(
        `${chapter} › ${scenario} has not passed under ${mode}, which this run would not try again. Add --mode ${mode}${target ? ` --model ${target}` : ""}, or name other modes with --mode.`,
      );
    }
    return {
      ...settings,
      modes,
      faults: settings.faults || keys.some(({ fault }) => fault),
      allFaults: settings.allFaults || this.#allFaults,
      repeat: options.repeat ?? (settings.update ? [] : keys).reduce((most, { trial }) => Math.max(most, trial), 1),
    };
  }

  /** Stored names are redacted, and a placeholder's number may differ from run to run. */
  #keyOf(chapter = "", scenario = ""): string {
    return `${chapter}/${this.#redactor.text(scenario).replace(PLACEHOLDER, "*")}`;
  }
}
