import { join } from "node:path";
import { UsageError } from "../base/errors.ts";
import { groupBy, isObject, objectOf, parseJson } from "../base/json.ts";
import { hasLittleToShare, referenceTo, resolveReference } from "../base/shared-strings.ts";
import type { FaultAt } from "../sweep/faults.ts";
import type { Mode } from "../trace/span.ts";
import type { Result } from "./result.ts";

export const RUN_FORMAT = 3;
export const RUN_ID = /^\d{8}T\d{9}Z-[0-9a-f]{6}$/;

export interface RunInfo {
  id: string;
  startedAt: string;
  pid: number;
  /** A digest of the project's folder. */
  project: string;
  /** The chapters that it set out to run. */
  selected?: string[];
  /** In format 1, all the chapters that the project had. */
  discovered?: string[];
  /** The live models, in the order in which they were chosen. */
  models?: string[];
  faults?: boolean;
  allFaults?: boolean;
  update?: boolean;
  /** The option that chose only some of its chapters' scenarios. */
  narrowed?: "scenario" | "failed";
  /** `plan` is a digest of the whole selection, and so the same in every shard of one run. */
  shard?: { index: number; count: number; plan: string };
  /** Why live did not run, and how to run it. */
  liveHint?: string;
}

/** Something that went wrong outside any one result. */
export interface RunError {
  chapter?: string;
  /** The file of a chapter that did not load. */
  file?: string;
  message: string;
  /** 2 if the run could not go as asked, 3 if something broke while it ran. */
  exitCode: 2 | 3;
}

export interface RunEnd extends LoadedFiles {
  durationMs: number;
  interrupted: boolean;
}

export interface LoadedFiles {
  /** A digest of each project file that a run loaded. */
  files?: Record<string, string>;
  /** Which of them each chapter loaded. */
  loaded?: Record<string, string[]>;
}

export function joinLoaded(parts: LoadedFiles[]): LoadedFiles {
  const lists = groupBy(
    parts.flatMap(({ loaded = {} }) => Object.entries(loaded)),
    ([chapter]) => chapter,
  );
  return {
    files: Object.fromEntries(parts.flatMap(({ files = {} }) => Object.entries(files))),
    loaded: Object.fromEntries(
      [...lists].map(([chapter, own]) => [chapter, [...new Set(own.flatMap(([, files]) => files))]]),
    ),
  };
}

/** The key of a planned result. `scenario` is an index into the chapter's scenarios. */
export type PlannedKey = [scenario: number, mode: Mode, target: string | null, trial: number, fault: FaultAt | null];

export interface ScenarioInfo {
  name: string;
  claim?: string;
}

export interface ChapterInfo {
  id: string;
  /** From the project's folder. */
  file: string;
  title: string;
  about?: string;
  /** The least share of `passed` results, and the least mean of each score. */
  threshold?: Record<string, number>;
  /** A digest of the chapter's source. */
  source: string;
  scenarios: ScenarioInfo[];
  /** The chapter is a test file, so a test runner may have run only some of its scenarios. */
  test?: boolean;
}

export const runsFolder = (out: string): string => join(out, "runs");
export const archiveFolder = (out: string): string => join(out, "archive");
export const runFile = (runFolder: string): string => join(runFolder, "run.jsonl");
export const chapterFile = (runFolder: string, chapter: string): string =>
  join(runFolder, "chapters", `${chapter}.jsonl`);

export function damaged(file: string, line: number, problem?: string): UsageError {
  return new UsageError(
    `${file} is damaged at line ${line}${problem ? ` (${problem})` : ""}. Restore the file, or delete it and run again.`,
  );
}

/** Refuses a first line that is not a header of a format that this release reads. */
export function checkFormat(file: string, header: unknown, known: number): void {
  if (!isObject(header) || typeof header.format !== "number") throw damaged(file, 1);
  if (header.format > known) {
    throw new UsageError(
      `${file} has format ${header.format}, and this agentlab reads up to format ${known}. Upgrade agentlab to open it.`,
    );
  }
}

// A result's line is {"summary":…,"strings":[…],"trace":…}, in that order, so that a summary can be read without
// its trace. A long string stands once, in "strings"; the trace has a reference in its place.
/** A trace this small has few repeated strings, so it is faster to write and read without references. */
const [FEW_SPANS, SMALL_TRACE] = [16, 8000];
export const SUMMARY_END = ',"strings":[';

/**
 * A result as a line of the store. For a rerun under a fault, `base` has the strings of its mock result, and a string
 * that both have is stored as its index in `base`.
 */
export function encodeResult(
  { summary, trace: own, before }: Result,
  base?: Map<string, number>,
): { line: string; strings: Map<string, number> } {
  // The old run of an update goes inside the trace, so that the two share their strings.
  const trace = before ? { ...own, before } : own;
  const indexes = new Map<string, number>();
  const share = (_key: string, value: unknown): unknown =>
    typeof value === "string" ? referenceTo(value, indexes) : value;
  const plain = !base && trace.spans.length <= FEW_SPANS ? JSON.stringify(trace) : "";
  const packed = plain && hasLittleToShare(plain, SMALL_TRACE) ? plain : JSON.stringify(trace, share);
  const strings = [...indexes.keys()].map((text) => base?.get(text) ?? text);
  return {
    line: `{"summary":${JSON.stringify(summary)},"strings":${JSON.stringify(strings)},"trace":${packed}}\n`,
    strings: indexes,
  };
}

function unpack(value: unknown, strings: string[]): unknown {
  if (typeof value === "string") return resolveReference(value, (index) => strings[index]);
  if (typeof value === "object" && value !== null) {
    // Arrays and objects alike are changed in place; they were parsed a moment ago.
    const holder = value as Record<string, unknown>;
    for (const key of Object.keys(holder)) holder[key] = unpack(holder[key], strings);
  }
  return value;
}

/** The trace in a result's line, or nothing if the line does not parse. The reader checks its shape. */
export function decodeTrace(line: string, baseLine: () => string): unknown {
  const { strings, trace } = objectOf(parseJson(line));
  if (!Array.isArray(strings)) return undefined;
  const base = strings.some((each) => typeof each === "number") ? objectOf(parseJson(baseLine())).strings : [];
  if (!Array.isArray(base)) return undefined;
  const whole = strings.map((each) => String(typeof each === "number" ? base[each] : each));
  return whole.length > 0 ? unpack(trace, whole) : trace;
}
