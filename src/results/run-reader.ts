import { closeSync, openSync, readFileSync, readSync } from "node:fs";
import { basename, join } from "node:path";
import type { ZodType } from "zod";
import { codeOf, UsageError } from "../base/errors.ts";
import { namesIn } from "../base/files.ts";
import { isObject, type JsonObject, objectOf, parseJson } from "../base/json.ts";
import { verdictOf } from "../scenario/verdict.ts";
import { emptyTrace } from "../trace/events.ts";
import { summaryFromFormat1, traceFromFormat1 } from "./format-1.ts";
import { summaryFromFormat2 } from "./format-2.ts";
import { keyOf, type Result, type ResultKey, type Summary } from "./result.ts";
import {
  type ChapterInfo,
  checkFormat,
  damaged,
  decodeTrace,
  joinLoaded,
  type LoadedFiles,
  type PlannedKey,
  RUN_FORMAT,
  RUN_ID,
  type RunEnd,
  type RunError,
  type RunInfo,
  runFile,
  SUMMARY_END,
} from "./run-format.ts";
import { problemIn } from "./schema-parts.ts";
import {
  chapterHeader,
  isResult,
  isTrace,
  plannedLine,
  runHeader,
  runLine,
  scenarioLine,
  summaryLine,
} from "./schemas.ts";
import { unpackToolLists } from "./tool-lists.ts";

/** Where a line of the store is. `offset` and `length` are in bytes. */
export type Place = { file: string; line: number; offset: number; length: number };

/** A stored result's summary, and where `loadResult` finds the rest. */
export interface StoredResult {
  summary: Summary;
  runId: string;
  /** The digest of the chapter's source when it ran. */
  source: string;
  /** What has changed since the result ran, such as "tools.ts has changed since". Set only on the latest results. */
  stale?: string;
  /** This process wrote it, so it needs no validation. */
  own: boolean;
  format: number;
  place: Place;
  /** For a rerun under a fault: the place of its mock result. */
  base?: Place;
  /** Format 2 kept the old run of an update in the line of the skipped replay. */
  oldRun?: StoredResult;
}

export interface StoredChapter {
  info: ChapterInfo;
  file: string;
  results: StoredResult[];
  /** The results that were planned, and that never came or were interrupted. */
  missing: ResultKey[];
}

export interface StoredRun {
  info: RunInfo;
  folder: string;
  errors: RunError[];
  /** The ids of stored chapters whose files this run found to be missing from the project. */
  gone: string[];
  /** Absent for a run that is still going, or was killed. */
  end?: RunEnd;
  /** The files that it loaded, as far as it got. */
  inputs: LoadedFiles;
  chapters: StoredChapter[];
  /** Names each of its files that is damaged or of a newer format. */
  problems: string[];
}

interface Line {
  record: JsonObject;
  place: Place;
}

export const runIds = (folder: string): string[] => namesIn(folder).filter((name) => RUN_ID.test(name));

/** Reads the lines of a file, and of a result only its summary. A torn last line is dropped. */
function readLines(file: string, problems: string[]): Line[] {
  const lines: Line[] = [];
  try {
    const data = readFileSync(file);
    for (let offset = 0, line = 1; offset < data.length; line++) {
      const lineEnd = data.indexOf("\n", offset);
      const bytes = data.subarray(offset, lineEnd < 0 ? data.length : lineEnd + 1);
      const cut = line > 1 && lineEnd >= 0 ? bytes.indexOf(SUMMARY_END) : -1;
      const record = parseJson(cut < 0 ? new TextDecoder().decode(bytes) : `${bytes.toString("utf8", 0, cut)}}`);
      if (lineEnd < 0 && record === undefined) break;
      if (line === 1) checkFormat(file, record, RUN_FORMAT);
      if (isObject(record)) lines.push({ record, place: { file, line, offset, length: bytes.length } });
      else if (bytes.toString().trim()) problems.push(damaged(file, line).message);
      offset += bytes.length;
    }
  } catch (error) {
    // A file that has gone was pruned by another run.
    if (error instanceof UsageError) problems.push(error.message);
    else if (codeOf(error) !== "ENOENT") problems.push(`Could not read ${file} (${codeOf(error)}).`);
  }
  return lines;
}

/** The line's record, if it matches the schema. `Shape` is the type that the schema describes. */
function checked<Shape>(
  schema: ZodType<Shape>,
  { record, place }: Line,
  problems: string[],
  own = false,
): Shape | undefined {
  const problem = own ? undefined : problemIn(schema, record);
  if (problem) problems.push(damaged(place.file, place.line, problem).message);
  return problem ? undefined : (record as Shape);
}

/** Migrates format 2: moves the old run of each update to its live result, and leaves the replay without a trace. */
function linkOldRuns(results: StoredResult[]): void {
  for (const replay of results.filter(({ summary }) => summary.miss && summary.totals.calls > 0)) {
    const { summary, place } = replay;
    const live = results.find((each) => each.summary.mode === "live" && each.summary.scenario === summary.scenario);
    if (!live) continue;
    live.oldRun = { ...replay, summary: { ...summary, message: undefined } };
    Object.assign(replay, { summary: { ...summary, totals: { calls: 0 } }, place: { ...place, length: 0 } });
  }
}

function readChapter(file: string, run: RunInfo, problems: string[]): StoredChapter[] {
  const [header, ...lines] = readLines(file, problems);
  const info = header && checked(chapterHeader, header, problems)?.chapter;
  if (!info) return [];
  const own = run.pid === process.pid && Date.parse(run.startedAt) >= performance.timeOrigin - 1;
  const format = Number(header.record.format);
  const origin = { runId: run.id, source: info.source, own, format };
  const results = new Map<string, StoredResult>();
  const planned: PlannedKey[][] = [];
  unpackToolLists(lines.map(({ record }) => objectOf(record.summary)));
  for (const line of lines) {
    if ("planned" in line.record) planned.push(checked(plannedLine, line, problems, own)?.planned ?? []);
    else if ("scenario" in line.record) {
      const scenario = checked(scenarioLine, line, problems, own)?.scenario;
      if (scenario && !info.scenarios.some(({ name }) => name === scenario.name)) info.scenarios.push(scenario);
    } else {
      if (format === 1) line.record.summary = summaryFromFormat1(objectOf(line.record.summary));
      if (format <= 2) line.record.summary = summaryFromFormat2(objectOf(line.record.summary));
      const summary = checked(summaryLine, line, problems, own)?.summary;
      if (!summary) continue;
      const base = summary.fault && results.get(keyOf({ ...summary, fault: undefined }))?.place;
      results.set(keyOf(summary), { ...origin, summary, place: line.place, base });
    }
  }
  if (format === 2) linkOldRuns([...results.values()]);
  const missing = planned.flat().flatMap(([index, mode, target, trial, fault]): ResultKey[] => {
    const scenario = info.scenarios[index]?.name ?? "";
    const key = { chapter: info.id, scenario, mode, target: target ?? undefined, trial, fault: fault ?? undefined };
    const result = results.get(keyOf(key));
    return result && !result.summary.interrupted ? [] : [key];
  });
  return [{ info, file, results: [...results.values()], missing }];
}

export function readRun(folder: string, problems: string[] = []): StoredRun | undefined {
  const [header, ...lines] = readLines(runFile(folder), problems);
  const info = header && checked(runHeader, header, problems)?.run;
  if (!info) return undefined;
  const records = lines.flatMap(
    (line) =>
      checked<{ error?: RunError; end?: RunEnd; gone?: string[]; inputs?: LoadedFiles }>(runLine, line, problems) ?? [],
  );
  const end = records.findLast((record) => record.end)?.end;
  const run = { ...info, id: basename(folder) };
  const files = namesIn(join(folder, "chapters")).filter((name) => name.endsWith(".jsonl"));
  return {
    info: run,
    folder,
    errors: records.flatMap(({ error }) => error ?? []),
    gone: records.flatMap(({ gone }) => gone ?? []),
    end,
    inputs: end?.files ? end : joinLoaded(records.flatMap(({ inputs }) => inputs ?? [])),
    chapters: files.flatMap((name) => readChapter(join(folder, "chapters", name), run, problems)),
    problems,
  };
}

export const readRuns = (folder: string): StoredRun[] =>
  runIds(folder).flatMap((id) => readRun(join(folder, id)) ?? []);

/** A chapter's results, plus a skipped result for each trial or cell that an unfinished run never reached. */
export function withUnreached(
  { info, file, results, missing }: StoredChapter,
  { info: run, end }: StoredRun,
): StoredResult[] {
  if (missing.length === 0 || end?.interrupted === false) return results;
  const present = new Set(results.map(({ summary }) => keyOf(summary)));
  const unreached = missing.filter((key) => !present.has(keyOf(key)));
  const { startedAt } = run;
  const verdict = { ...verdictOf({ interrupted: true }), totals: { calls: 0 }, startedAt, durationMs: 0 };
  const stored = { runId: run.id, source: info.source, own: true, format: RUN_FORMAT };
  const place = { file, line: 0, offset: 0, length: 0 };
  return [...results, ...unreached.map((key) => ({ ...stored, place, summary: { ...key, ...verdict } }))];
}

export function lineAt({ file, offset, length }: Place): string {
  const bytes = Buffer.allocUnsafe(length);
  const fd = openSync(file, "r");
  try {
    const line = bytes.toString("utf8", 0, readSync(fd, bytes, 0, length, offset));
    // A trace that is still going may have replaced the line with a longer one.
    return line.endsWith("\n") ? line : readFileSync(fd).toString("utf8", offset).replace(/\n.*/s, "");
  } finally {
    closeSync(fd);
  }
}

/** Reads a result's trace. If that is damaged, it throws a `UsageError` that names the file. */
export function loadResult({ summary, own, format, place, base, oldRun }: StoredResult): Result {
  if (place.length === 0) return { summary: { ...summary }, trace: emptyTrace() };
  const { before, ...trace } = objectOf(decodeTrace(lineAt(place), () => (base ? lineAt(base) : "")));
  const isWhole = own || (isTrace(trace) && (before === undefined || isResult(before)));
  if (!isWhole) throw damaged(place.file, place.line);
  // This process wrote it, or its shape has just been confirmed.
  const result = { summary: { ...summary }, trace, before } as unknown as Result;
  if (format === 1) traceFromFormat1(result.trace);
  return oldRun ? { ...result, before: loadResult(oldRun) } : result;
}
