import { copyFileSync, existsSync, mkdirSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { UsageError, writing } from "../../base/errors.ts";
import { mapStrings } from "../../base/json.ts";
import { type OutputOptions, reportersFor } from "../../report/reporters.ts";
import { readStore } from "../../results/latest.ts";
import { combine, exitCodeOf, nothingRan, type Outcome } from "../../results/reporter.ts";
import type { Result } from "../../results/result.ts";
import { joinLoaded } from "../../results/run-format.ts";
import { loadResult, type StoredResult, type StoredRun } from "../../results/run-reader.ts";
import { newRun, RunWriter } from "../../results/run-writer.ts";
import { isBad } from "../../scenario/verdict.ts";

interface Shard {
  dir: string;
  run: StoredRun;
  index: number;
  count: number;
  plan: string;
}

function readShard(dir: string): Shard {
  const { runs, problems } = readStore(dir);
  if (problems[0]) throw new UsageError(problems[0]);
  const run = runs.at(-1);
  if (!run) throw new UsageError(`${dir} holds no run. Name the folders that \`agentlab run --shard I/N\` wrote.`);
  if (!run.info.shard) throw new UsageError(`The latest run in ${dir} is not a shard. Make it with --shard I/N.`);
  if (!run.end || run.end.interrupted) throw new UsageError(`The shard in ${dir} did not finish. Run it again.`);
  const lost = run.info.selected?.find(
    (id) => !run.chapters.some(({ info, results }) => info.id === id && results.length > 0),
  );
  const [missing] = run.chapters.flatMap((chapter) => chapter.missing);
  if (lost || missing) {
    throw new UsageError(
      `The shard in ${dir} lacks results, such as those of ${lost ?? `${missing?.chapter} › ${missing?.scenario}`}. Copy its whole folder, or run it again.`,
    );
  }
  return { dir, run, ...run.info.shard };
}

/** Throws unless the shards come from the same sources and options, and each of 1 to N is given exactly once. */
function checkComplete(first: Shard, shards: Shard[]): void {
  const seen = new Map<string, Shard>();
  for (const shard of shards) {
    for (const [file, digest] of Object.entries(shard.run.end?.files ?? {})) {
      const other = seen.get(file) ?? shard;
      seen.set(file, other);
      if (other.run.end?.files?.[file] === digest) continue;
      throw new UsageError(
        `${shard.dir} and ${other.dir} are shards of different runs: ${file} differs between them. Run all shards from one commit.`,
      );
    }
  }
  const odd = shards.find(({ count, plan }) => count !== first.count || plan !== first.plan);
  if (odd) {
    throw new UsageError(
      `${odd.dir} and ${first.dir} are shards of different runs: their chapters, selection, modes, models or count differ. Run all shards from one commit with the same options.`,
    );
  }
  for (let index = 1; index <= first.count; index++) {
    const dirs = shards.filter((shard) => shard.index === index).map(({ dir }) => dir);
    if (dirs.length === 0)
      throw new UsageError(`Shard ${index}/${first.count} is missing. Add its folder, or run it again.`);
    if (dirs.length > 1)
      throw new UsageError(`Shard ${index}/${first.count} is given twice: ${dirs.join(" and ")}. Name each once.`);
  }
}

function copyResult(stored: StoredResult, { dir, run, index }: Shard, writer: RunWriter): Result {
  const result = loadResult(stored);
  const from = `runs/${run.info.id}/files/`;
  const moved = (path: string): string => path.replace(from, `runs/${writer.info.id}/files/${index}-`);
  const files = result.summary.files?.filter(
    (path) => resolve(dir, path).startsWith(resolve(dir, from)) && existsSync(join(dir, path)),
  );
  for (const path of files ?? []) {
    const target = join(writer.out, moved(path));
    writing(target, () => {
      mkdirSync(dirname(target), { recursive: true });
      copyFileSync(join(dir, path), target);
    });
  }
  result.summary.files = files?.map(moved);
  for (const note of result.trace.spans.flatMap((span) => span.notes ?? [])) note.files = mapStrings(note.files, moved);
  writer.addResult(result);
  return result;
}

export async function merge(dirs: string[], options: OutputOptions & { out: string }): Promise<number> {
  const shards = dirs.map(readShard).sort((a, b) => a.index - b.index);
  const [first] = shards;
  if (!first) throw new UsageError("Name the report folders of the shards.");
  checkComplete(first, shards);
  const { project, liveHint, models, faults, allFaults, update, narrowed } = first.run.info;
  const shared = { project, liveHint, models, faults, allFaults, update, narrowed };
  const writer = new RunWriter(options.out, { ...newRun(options.out, process.cwd()), ...shared });
  const infos = shards.flatMap(({ run }) => run.chapters.map(({ info }) => info));
  const chapters = [...new Map(infos.map((info) => [info.id, info])).values()];
  const durationMs = Math.max(...shards.map(({ run }) => run.end?.durationMs ?? 0));
  const inputs = joinLoaded(shards.map(({ run }) => run.inputs));
  const outcome: Outcome = { summaries: [], errors: [], chapters, interrupted: false, durationMs, writer, inputs };
  // Shards were redacted when they were stored.
  const reporter = combine(reportersFor(options), outcome, (text) => text);
  for (const chapter of chapters) writer.addChapter(chapter);
  for (const shard of shards) {
    for (const stored of shard.run.chapters.flatMap(({ results }) => results)) {
      const result = copyResult(stored, shard, writer);
      outcome.summaries.push(result.summary);
      if (isBad(result.summary.status)) reporter.result(result, false);
    }
    for (const error of shard.run.errors) reporter.problem(error);
  }
  const empty = outcome.errors.length === 0 && nothingRan(outcome.summaries, faults);
  if (empty) reporter.problem(empty);
  await reporter.end(outcome, reporter);
  return exitCodeOf(outcome);
}
