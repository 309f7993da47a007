import type { RunSettings } from "../runner/settings.ts";
import { readStore } from "../store/latest.ts";
import { UsageError } from "../store/usage-error.ts";
import { gatesOf } from "../trace/gate.ts";
import { PLACEHOLDER, type Redactor } from "../trace/redactor.ts";
import type { Summary } from "../trace/result.ts";
import type { RunOptions } from "./options.ts";

/** What `--failed` goes by: the stored results that did not pass, each with all its trials. */
export class Failures {
  readonly #byScenario = new Map<string, Summary[][]>();
  /** Chapters that the latest run had an error about, such as one that did not load. */
  readonly #broken: Set<string | undefined>;
  readonly #redactor: Redactor;
  readonly #selected: Summary[][] = [];

  /** With `--mode`, only the failures under those modes count. */
  constructor({ out, mode: modes }: RunOptions, redactor: Redactor) {
    const { runs, chapters, problems } = readStore(out);
    if (problems[0]) throw new UsageError(problems[0]);
    if (runs.length === 0)
      throw new UsageError(`--failed needs an earlier run, and ${out} has none. Run without it first.`);
    this.#redactor = redactor;
    this.#broken = new Set(runs.at(-1)?.errors.map((error) => error.chapter));
    const stored = chapters.flatMap(({ scenarios }) => scenarios.flatMap(({ results }) => results));
    const summaries = stored.map(({ summary }) => summary).filter(({ mode }) => modes?.includes(mode) ?? true);
    for (const { status, trials } of gatesOf(summaries)) {
      if (status !== "failed" && status !== "errored") continue;
      const key = this.#keyOf(trials[0]?.chapter, trials[0]?.scenario);
      this.#byScenario.set(key, [...(this.#byScenario.get(key) ?? []), trials]);
    }
  }

  select(chapter: string, scenario: string): boolean {
    const failed = this.#byScenario.get(this.#keyOf(chapter, scenario)) ?? [];
    this.#selected.push(...failed);
    return failed.length > 0 || this.#broken.has(chapter);
  }

  /** The settings that try the selected failures again as they were. A rerun that could not would pass for nothing. */
  inherit(settings: RunSettings, options: RunOptions): RunSettings {
    const firsts = this.#selected.flatMap((trials) => trials.slice(0, 1));
    const models = settings.targets.length > 0 ? settings.targets.map(({ label }) => label || undefined) : [undefined];
    const inThisRun = ({ mode, model }: Summary): boolean =>
      settings.modes.includes(mode) && (mode !== "live" || models.includes(model) || options.model !== undefined);
    const missed = firsts.find((summary) => !inThisRun(summary));
    if (missed) {
      const { chapter, scenario, mode, model } = missed;
      const flags = `--mode ${mode}${mode === "live" && model ? ` --model ${model}` : ""}`;
      throw new UsageError(
        `${chapter} › ${scenario} failed under ${mode}, which this run would not try again. Add ${flags}, or name other modes with --mode.`,
      );
    }
    return {
      ...settings,
      faults: settings.faults || firsts.some(({ fault }) => fault),
      repeat: options.repeat ?? this.#selected.reduce((most, trials) => Math.max(most, trials.length), 1),
    };
  }

  /** Stored names are redacted, and a placeholder's number may differ from run to run. */
  #keyOf(chapter = "", scenario = ""): string {
    return `${chapter}/${this.#redactor.text(scenario).replace(PLACEHOLDER, "*")}`;
  }
}
