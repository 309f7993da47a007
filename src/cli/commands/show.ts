import { UsageError } from "../../base/errors.ts";
import { columnsOf, entriesOf } from "../../report/columns.ts";
import type { Terminal } from "../../report/terminal.ts";
import { faultGridOf, gridCounts, gridLines } from "../../report/text/fault-grid.ts";
import { resultLines } from "../../report/text/tree.ts";
import { weaknessesOf, weaknessLines } from "../../report/weaknesses.ts";
import { type LatestChapter, readStore } from "../../results/latest.ts";
import type { Result } from "../../results/result.ts";
import { loadResult, type StoredResult } from "../../results/run-reader.ts";
import type { Mode } from "../../trace/span.ts";
import { outlineOf } from "../../view/outline.ts";
import { dateOf, dotted } from "../../view/wording.ts";
import { matchChapters, matchScenarios } from "../settings/selection.ts";

interface ShowOptions {
  out: string;
  mode?: Mode[];
  scenario?: string;
}

function treeText(result: StoredResult, repeated: boolean): string {
  const textOf = (each: Result, remark?: string): string => {
    const { trial, startedAt, recording, model } = each.summary;
    const date = recording
      ? `of ${model ?? "a live run"}, recorded ${dateOf(recording.recordedAt)}`
      : dateOf(startedAt);
    return resultLines(outlineOf(each), [repeated && `trial ${trial}`, date, remark ?? false]).join("\n");
  };
  const loaded = loadResult(result);
  const text = textOf(loaded, result.stale);
  return loaded.before ? `${textOf(loaded.before, "the old run, from before --update")}\n\n${text}` : text;
}

/** One chapter's blocks of text. Each is rendered on demand, so an unreadable result loses only its own block. */
function blocksOf(chapter: LatestChapter, matches: (name: string) => boolean, mode?: Mode[]): (() => string)[] {
  const columns = columnsOf(chapter);
  return chapter.scenarios.flatMap(({ name, results }) => {
    const chosen = matches(name) ? results.filter(({ summary }) => !mode || mode.includes(summary.mode)) : [];
    const trees = entriesOf(chosen, columns).flatMap(({ trials }) =>
      trials.map((trial) => () => treeText(trial, trials.length > 1)),
    );
    const grid = faultGridOf(chosen);
    if (!grid) return trees;
    const cells = grid.trials.map(({ summary }) => summary);
    const worst = weaknessesOf(cells).map((weakness) => weakness.cells[0]);
    return [
      ...trees,
      () =>
        [
          ...weaknessLines(cells),
          dotted([`faults: ${gridCounts(grid)}`, grid.trials.find(({ stale }) => stale)?.stale]),
          ...gridLines(grid).map((line) => `  ${line}`),
        ].join("\n"),
      ...grid.trials.filter(({ summary }) => worst.includes(summary)).map((trial) => () => treeText(trial, false)),
    ];
  });
}

/** Prints a chapter's latest span trees as text. */
export function show(chapter: string, options: ShowOptions, terminal: Terminal): number {
  const store = readStore(options.out);
  let exitCode = store.problems.length > 0 ? 2 : 0;
  for (const problem of store.problems) terminal.warn(problem);
  const ids = store.chapters.map(({ info }) => info.id);
  if (ids.length === 0) throw new UsageError(`${options.out} holds no results. Run "agentlab run" first.`);
  const chosen = matchChapters(chapter, ids);
  const chapters = store.chapters.filter(({ info }) => chosen.includes(info.id));
  const names = chapters.flatMap(({ scenarios }) => scenarios.map(({ name }) => name));
  const matches = matchScenarios(options.scenario, names);
  const blocks = chapters.flatMap((each) => blocksOf(each, matches, options.mode));
  if (blocks.length === 0) {
    const modes = options.mode ? ` under ${options.mode.join(" or ")}` : "";
    const command = `agentlab run ${chapter}${options.mode ? ` --mode ${options.mode.join(",")}` : ""}`;
    throw new UsageError(
      `${options.out} holds no such result of ${chosen.join(", ")}${modes}. Run "${command}" first.`,
    );
  }
  for (const [index, block] of blocks.entries()) {
    try {
      terminal.print(index === 0 ? block() : `\n${block()}`);
    } catch (error) {
      if (!(error instanceof UsageError)) throw error;
      terminal.warn(error.message);
      exitCode = 2;
    }
  }
  return exitCode;
}
