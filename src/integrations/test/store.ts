import { existsSync } from "node:fs";
import { basename, relative, resolve } from "node:path";
import { digestOf } from "../../base/digests.ts";
import { UsageError } from "../../base/errors.ts";
import { findRecording, tryRecording } from "../../results/recordings.ts";
import { redactRecord } from "../../results/redact-result.ts";
import type { ChapterInfo } from "../../results/run-format.ts";
import { RunWriter } from "../../results/run-writer.ts";
import { realDate } from "../../runner/this-process.ts";
import type { Scenario } from "../../scenario/define.ts";
import type { Redactor } from "../../secrets/redactor.ts";
import { newTestRun, type SharedRun } from "./settings.ts";
import { TEST_FILE, type Test } from "./tests.ts";

interface TestChapter {
  info: ChapterInfo;
  /** The test that ran each scenario. */
  tests: Map<string, unknown>;
}

const clash = (id: string, files: string[]): UsageError =>
  new UsageError(
    `${files.join(" and ")} would share the page and the recordings of "${id}". Rename one, or pass { chapter: "…" } after its scenarios.`,
  );

/** Stores test files as chapters, whose scenarios are known only as they run. */
export class TestStore {
  readonly #shared: SharedRun;
  readonly #redactor: Redactor;
  readonly #chapters = new Map<string, TestChapter>();
  #writer: RunWriter | undefined;

  constructor(shared: SharedRun, redactor: Redactor) {
    this.#shared = shared;
    this.#redactor = redactor;
  }

  /** Registers a scenario. Throws if its results or recording would replace those of another scenario. */
  add({ name, claim }: Scenario, test: Test): { writer: RunWriter; chapter: ChapterInfo } {
    const { out, project, info: run } = this.#shared;
    const [id, file] = [test.chapter, relative(project, test.file).replaceAll("\\", "/")];
    if (id.toLowerCase() === "index")
      throw new UsageError(`The id "index" is kept for the index page. Rename ${file}, or pass { chapter: "…" }.`);
    const recording = findRecording([project], id, name);
    const recordedBy = (recording && tryRecording(recording)?.file) ?? file;
    if (recordedBy !== file && TEST_FILE.test(recordedBy) && existsSync(resolve(project, recordedBy)))
      throw clash(id, [file, recordedBy]);
    this.#writer ??= new RunWriter(out, run ?? newTestRun(this.#shared, realDate()));
    const known = this.#chapters.get(id);
    const source = known?.info.source ?? digestOf([test.file].filter(existsSync));
    const info: ChapterInfo = known?.info ?? { id, file, title: basename(file), source, scenarios: [], test: true };
    const tests = known?.tests ?? new Map();
    const holder = known ? info.file : this.#writer.addChapter(info).file;
    if (holder !== file) throw clash(id, [file, holder]);
    this.#chapters.set(id, { info, tests });
    if (!tests.has(name)) {
      tests.set(name, test.id);
      info.scenarios.push({ name, claim });
      this.#writer.addToChapter(id, { scenario: redactRecord(this.#redactor, { name, claim }) });
    } else if (tests.get(name) !== test.id)
      throw new UsageError(`Two scenarios in ${file} are named "${name}". Give each a name of its own.`);
    return { writer: this.#writer, chapter: info };
  }

  /** Without the vitest plugin there is no way to know which test is the last, so the run is ended after each test. */
  settle(): void {
    if (this.#shared.info || !this.#writer) return;
    const durationMs = realDate().getTime() - Date.parse(this.#writer.info.startedAt);
    this.#writer.addToRun({ end: { durationMs, interrupted: false } });
  }
}
