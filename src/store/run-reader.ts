import { closeSync, existsSync, openSync, readdirSync, readFileSync, readSync, statSync } from "node:fs";
import { basename, join } from "node:path";
import { isObject, type JsonObject, objectOf, parseJson } from "../protocol/json.ts";
import type { Result, Summary } from "../trace/result.ts";
import {
  type ChapterInfo,
  checkFormat,
  damaged,
  decodeResult,
  RUN_FORMAT,
  RUN_ID,
  type RunEnd,
  type RunError,
  type RunInfo,
  runFile,
  SUMMARY_END,
} from "./run-format.ts";
import { codeOf, UsageError } from "./usage-error.ts";

/** A stored result's summary, and where `loadResult` finds the rest. */
export interface StoredResult {
  summary: Summary;
  runId: string;
  /** The digest of the chapter's source when it ran. */
  source: string;
  place: { file: string; line: number; offset: number; length: number };
}

export interface StoredChapter {
  info: ChapterInfo;
  file: string;
  results: StoredResult[];
}

export interface StoredRun {
  info: RunInfo;
  folder: string;
  errors: RunError[];
  /** Absent for a run that is still going, or was killed. */
  end?: RunEnd;
  chapters: StoredChapter[];
  /** Names each of its files that is damaged or of a newer format. */
  problems: string[];
}

interface Line {
  record: JsonObject;
  place: StoredResult["place"];
}

function namesIn(folder: string): string[] {
  return existsSync(folder) && statSync(folder).isDirectory() ? readdirSync(folder).sort() : [];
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

// From here on, a record that has its format's version and the fields that identify it is trusted to have the rest.
function readChapter(file: string, runId: string, problems: string[]): StoredChapter[] {
  const [header, ...lines] = readLines(file, problems);
  if (!header) return [];
  if (!Array.isArray(objectOf(header.record.chapter).scenarios)) {
    problems.push(damaged(file, 1).message);
    return [];
  }
  const info = header.record.chapter as ChapterInfo;
  const results = new Map<string, StoredResult>();
  for (const { record, place } of lines) {
    const { scenario, mode, model, trial, fault, checks } = objectOf(record.summary);
    const key = JSON.stringify([scenario, mode, model, trial, fault]);
    if (typeof scenario !== "string" || !Array.isArray(checks)) problems.push(damaged(file, place.line).message);
    else results.set(key, { summary: record.summary as Summary, runId, source: info.source, place });
  }
  return [{ info, file, results: [...results.values()] }];
}

export function readRun(folder: string, problems: string[] = []): StoredRun | undefined {
  const [header, ...records] = readLines(runFile(folder), problems).map((line) => line.record);
  if (!header) return undefined;
  if (!Array.isArray(objectOf(header.run).discovered)) {
    problems.push(damaged(runFile(folder), 1).message);
    return undefined;
  }
  const id = basename(folder);
  const files = namesIn(join(folder, "chapters")).filter((name) => name.endsWith(".jsonl"));
  return {
    info: { ...(header.run as RunInfo), id },
    folder,
    errors: records.flatMap((record) => (record.error as RunError | undefined) ?? []),
    end: records.find((record) => record.end)?.end as RunEnd | undefined,
    chapters: files.flatMap((name) => readChapter(join(folder, "chapters", name), id, problems)),
    problems,
  };
}

/** Reads a result's trace. A line that does not parse is a `UsageError` that names the file. */
export function loadResult({ place }: StoredResult): Result {
  const bytes = Buffer.allocUnsafe(place.length);
  const fd = openSync(place.file, "r");
  try {
    return decodeResult(bytes.toString("utf8", 0, readSync(fd, bytes, 0, place.length, place.offset)));
  } catch {
    throw damaged(place.file, place.line);
  } finally {
    closeSync(fd);
  }
}
