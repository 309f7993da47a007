import { randomBytes } from "node:crypto";
import { appendFileSync, closeSync, existsSync, mkdirSync, openSync } from "node:fs";
import { dirname, join } from "node:path";
import { writing } from "../base/errors.ts";
import type { Result } from "./result.ts";
import type { PlannedKey } from "./run-format.ts";
import {
  type ChapterInfo,
  chapterFile,
  encodeResult,
  RUN_FORMAT,
  type RunEnd,
  type RunError,
  type RunInfo,
  runFile,
  runsFolder,
} from "./run-format.ts";
import { readRunFile, runIds, type StoredResult } from "./run-reader.ts";

/** Ids sort by time, and a new one sorts last even if the clock has gone back. */
function nextId(out: string, now: Date): string {
  const latest = (runIds(runsFolder(out)).at(-1) ?? "").replace(
    /^(....)(..)(..)T(..)(..)(..)(...)Z.*/,
    "$1-$2-$3T$4:$5:$6.$7Z",
  );
  const time = new Date(Math.max(now.getTime(), (Date.parse(latest) || 0) + 1));
  return `${time.toISOString().replace(/[-:.]/g, "")}-${randomBytes(3).toString("hex")}`;
}

/** The chapters that stored runs were given by a path, and whose files are still there. */
export function outsideChapters(out: string): Record<string, string> {
  const runs = runIds(runsFolder(out)).flatMap((id) => readRunFile(join(runsFolder(out), id)) ?? []);
  return Object.fromEntries(
    runs.flatMap(({ info }) => Object.entries(info.outside ?? {}).filter(([, file]) => existsSync(file))),
  );
}

/** Appends one run to the store. Each run has its own folder, so runs at the same time cannot collide. */
export class RunWriter {
  readonly out: string;
  readonly info: RunInfo;
  readonly #folder: string;
  readonly #written = new Map<string, { bytes: number; lines: number }>();
  /** The file last appended to stays open, since results come in runs of one chapter. */
  #open: { file: string; fd: number } | undefined;
  readonly #sources = new Map<string, string>();

  constructor(out: string, now: Date, info: Omit<RunInfo, "id" | "startedAt" | "pid">) {
    this.out = out;
    const outside = { ...outsideChapters(out), ...info.outside };
    const discovered = [...info.discovered, ...Object.keys(outside)];
    this.info = { ...info, outside, discovered, id: nextId(out, now), startedAt: now.toISOString(), pid: process.pid };
    this.#folder = join(runsFolder(out), this.info.id);
    this.#addRecord(runFile(this.#folder), { format: RUN_FORMAT, run: this.info });
  }

  addChapter(chapter: ChapterInfo): void {
    this.#sources.set(chapter.id, chapter.source);
    this.#addRecord(chapterFile(this.#folder, chapter.id), { format: RUN_FORMAT, chapter });
  }

  addPlanned(chapter: string, planned: PlannedKey[]): void {
    this.#addRecord(chapterFile(this.#folder, chapter), { planned });
  }

  /** A result with the key of an earlier one in this run replaces it. */
  addResult(result: Result): StoredResult {
    const { summary } = result;
    const place = this.#append(chapterFile(this.#folder, summary.chapter), encodeResult(result));
    return { summary, runId: this.info.id, source: this.#sources.get(summary.chapter) ?? "", own: true, place };
  }

  addError(error: RunError): void {
    this.#addRecord(runFile(this.#folder), { error });
  }

  end(end: RunEnd): void {
    this.#addRecord(runFile(this.#folder), { end });
    this.#close();
  }

  #close(): void {
    if (this.#open) closeSync(this.#open.fd);
    this.#open = undefined;
  }

  #addRecord(file: string, record: object): void {
    this.#append(file, `${JSON.stringify(record)}\n`);
  }

  #append(file: string, line: string): StoredResult["place"] {
    const { bytes, lines } = this.#written.get(file) ?? { bytes: 0, lines: 0 };
    const data = Buffer.from(line);
    writing(file, () => {
      if (lines === 0) mkdirSync(dirname(file), { recursive: true });
      if (this.#open?.file !== file) this.#close();
      this.#open ??= { file, fd: openSync(file, "a") };
      appendFileSync(this.#open.fd, data);
    });
    this.#written.set(file, { bytes: bytes + data.length, lines: lines + 1 });
    return { file, line: lines + 1, offset: bytes, length: data.length };
  }
}
