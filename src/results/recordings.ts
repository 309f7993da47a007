import { accessSync, constants, existsSync, readFileSync } from "node:fs";
import { basename, dirname, join, sep } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { fileNameFor } from "../base/digests.ts";
import { UsageError, writing } from "../base/errors.ts";
import { namesIn, notOwned, writeWhole } from "../base/files.ts";
import { isObject, type JsonObject, objectOf, parseJson } from "../base/json.ts";
import type { RecordedCall, Recording } from "../modes/replay/recording.ts";
import { recordingFromFormat1 } from "./format-1.ts";
import { recordingFromFormat2 } from "./format-2.ts";
import { dirPattern, LAB_DIR, PROJECT_DIR, projectPattern, withPath, withPathHidden } from "./recorded-paths.ts";
import { recordingFileSchema } from "./recording-schema.ts";
import { checkFormat } from "./run-format.ts";
import { problemIn } from "./schema-parts.ts";

const RECORDING_FORMAT = 3;
/** What becomes of a recording that is emptied, cut short, saved as UTF-16, left in conflict or not fetched from Git LFS. */
const LOOKS_DAMAGED = /^\s*($|\{|<{7}|version \S+git-lfs)|\0/;
const LOOK_BACK = 20;

export const recordingFile = (project: string, chapter: string, scenario: string): string =>
  join(project, "recordings", chapter, `${fileNameFor(scenario)}.json`);

/** Where the replies of a run that was killed or errored wait for the next `--update`. `out` is the report folder. */
export const unfinishedFile = (out: string, chapter: string, scenario: string): string =>
  join(out, "unfinished", chapter, `${fileNameFor(scenario)}.json`);

/** The recording of what a chapter requests at import and in `setup`. There is one for each set of responses. */
export const setupFile = (project: string, chapter: string, name: string): string =>
  join(project, "recordings", chapter, "setup", `${name}.json`);

/** The JSON files in a folder. */
export const recordingsIn = (folder: string): string[] =>
  namesIn(folder).flatMap((name) => (name.endsWith(".json") ? join(folder, name) : []));

export const setupFiles = (projects: string[], chapter: string): string[] =>
  projects.flatMap((project) => recordingsIn(dirname(setupFile(project, chapter, ""))));

/** The projects that have any recording of the chapter. Filtering first saves a file lookup for each scenario. */
export const projectsRecording = (projects: string[], chapter: string): string[] =>
  projects.filter((project) => existsSync(join(project, "recordings", chapter)));

/** The recording that replays for a scenario: the first that one of these projects has. */
export const findRecording = (projects: string[], chapter: string, scenario: string): string | undefined =>
  projects.map((project) => recordingFile(project, chapter, scenario)).find((file) => existsSync(file));

const mapFields = (request: JsonObject, change: (value: unknown, field: string) => unknown): JsonObject =>
  Object.fromEntries(Object.entries(request).map(([field, value]) => [field, change(value, field)]));

/** Each call resends its history. A list that starts like an earlier call's starts with `{ $call, $first }` instead. */
function compact(calls: RecordedCall[], at: number): JsonObject {
  return mapFields(calls[at]?.request ?? {}, (list, field) => {
    if (!Array.isArray(list) || !isObject(list[0])) return list;
    let best = { $call: 0, $first: 0 };
    for (let earlier = at - 1; earlier >= Math.max(0, at - LOOK_BACK); earlier--) {
      const other = calls[earlier]?.request[field];
      if (!Array.isArray(other) || other.length <= best.$first) continue;
      const differs = list.findIndex((item, index) => !isDeepStrictEqual(item, other[index]));
      const shared = differs < 0 ? list.length : differs;
      if (shared > best.$first) best = { $call: earlier + 1, $first: shared };
    }
    return best.$first > 0 ? [best, ...list.slice(best.$first)] : list;
  });
}

function expand(request: JsonObject, earlier: RecordedCall[]): JsonObject {
  return mapFields(request, (list, field) => {
    const { $call, $first } = objectOf(Array.isArray(list) ? list[0] : undefined);
    if (!Array.isArray(list) || typeof $call !== "number") return list;
    const source = earlier[$call - 1]?.request[field];
    return Array.isArray(source) ? [...source.slice(0, Number($first)), ...list.slice(1)] : list;
  });
}

/** Indented JSON, in which a short value, a stream's event or a vector stays on one line. */
function layOut(value: unknown, indent: string): string {
  const line = JSON.stringify(value);
  if (typeof value !== "object" || value === null || line.length <= 100 || "atMs" in value) return line;
  const inner = `${indent}  `;
  if (Array.isArray(value)) {
    if (typeof value[0] === "number") return line;
    return `[\n${value.map((item) => inner + layOut(item, inner)).join(",\n")}\n${indent}]`;
  }
  const fields = Object.entries(value).filter(([, item]) => item !== undefined);
  return `{\n${fields.map(([key, item]) => `${inner}${JSON.stringify(key)}: ${layOut(item, inner)}`).join(",\n")}\n${indent}}`;
}

/** The real paths of a result's folders. A file has placeholders for them. */
export interface Paths {
  project?: string;
  /** Gives the result's `lab.dir`, if it has one. */
  dir?(): string | undefined;
}

/** Throws unless a recording can be written here. A damaged one is replaced, but not a newer format or someone else's file. */
export function checkWritable(file: string): void {
  writing(file, () => {
    let folder = dirname(file);
    while (!existsSync(folder)) folder = dirname(folder);
    accessSync(`${folder}${sep}.`, constants.W_OK);
    const text = existsSync(file) ? textIn(file) : "";
    const content = parseJson(text);
    if (typeof objectOf(content).format === "number") checkFormat(file, objectOf(content), RECORDING_FORMAT);
    if (!text.includes('"recordedAt"') && (content !== undefined || !LOOKS_DAMAGED.test(text))) throw notOwned(file);
  });
}

export function writeRecording(file: string, recording: Recording, paths: Paths = {}): void {
  const calls = recording.calls.map((call, at) => ({ ...call, request: compact(recording.calls, at) }));
  const [dir, project] = [paths.dir?.(), paths.project && projectPattern(paths.project)];
  let hidden: Recording = { ...recording, calls };
  if (dir) hidden = withPathHidden(hidden, dirPattern(dir), LAB_DIR);
  if (project && JSON.stringify(hidden).includes(basename(paths.project ?? "")))
    hidden = withPathHidden(hidden, project, PROJECT_DIR);
  const { recordedAt, ...rest } = hidden;
  checkWritable(file);
  writeWhole(file, `${layOut({ agentlab: "recording", format: RECORDING_FORMAT, recordedAt, ...rest }, "")}\n`);
}

const textIn = (file: string): string => new TextDecoder().decode(readFileSync(file));

/** A recording that cannot be read, and that recording again may replace. */
export class DamagedRecording extends UsageError {}

/** A placeholder for which `paths` has no path is left as it is. */
export function readRecording(file: string, { project, dir }: Paths = {}): Recording {
  const text = textIn(file);
  const content = objectOf(parseJson(text));
  if (typeof content.format === "number") checkFormat(file, content, RECORDING_FORMAT);
  const problem =
    typeof content.format === "number"
      ? problemIn(recordingFileSchema, content)
      : "it is not the UTF-8 JSON of a recording";
  if (problem) {
    throw new DamagedRecording(
      `${file} is damaged: ${problem}. Look for merge conflict markers, restore the file, or record it again with --update.`,
    );
  }
  // The schema has just confirmed the shape.
  const stored = content as unknown as Recording;
  const current = content.format === 1 ? recordingFromFormat1(stored) : stored;
  let recording = current;
  if (dir && (current !== stored || text.includes(LAB_DIR)))
    recording = withPath(recording, LAB_DIR, () => dir() ?? LAB_DIR);
  if (project && text.includes(PROJECT_DIR)) recording = withPath(recording, PROJECT_DIR, () => project);
  const calls: RecordedCall[] = [];
  for (const call of recording.calls) calls.push({ ...call, request: expand(call.request, calls) });
  const whole = { ...recording, calls };
  return Number(content.format) <= 2 ? recordingFromFormat2(whole) : whole;
}

/** Whether the file records a pass. A file in a newer format is assumed to, and a missing or damaged file does not. */
export function holdsPass(file: string): boolean {
  if (!existsSync(file)) return false;
  const content = objectOf(parseJson(textIn(file)));
  return Number(content.format) > RECORDING_FORMAT || !(content.failed || problemIn(recordingFileSchema, content));
}

/** The recording files of a chapter that belong to none of its scenarios. */
export function strayRecordings(project: string, chapter: string, scenarios: string[]): string[] {
  const files = recordingsIn(join(project, "recordings", chapter));
  const wanted = new Set(files.length > 0 ? scenarios.map((name) => recordingFile(project, chapter, name)) : []);
  return files.filter((file) => !wanted.has(file));
}

/** The recording, or nothing if it cannot be read. The replay of its own scenario reports why. */
export function tryRecording(file: string, paths?: Paths): Recording | undefined {
  try {
    return existsSync(file) ? readRecording(file, paths) : undefined;
  } catch (error) {
    if (error instanceof UsageError) return undefined;
    throw error;
  }
}
