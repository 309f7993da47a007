// What can be learned of the running test from each runner.

import { AsyncLocalStorage } from "node:async_hooks";
import { basename } from "node:path";
import { fileURLToPath } from "node:url";
import { saveError } from "../../base/errors.ts";
import { chapterId } from "../../runner/loading/discover.ts";

/** Options for `runScenario`. The context that vitest or `node:test` passes to a test can be used as it is. */
export interface TestOptions {
  /** Defaults to the test file's name before `.test`. It names the page, and the folder in `recordings/`. */
  chapter?: string;
  /** Says that no other test runs at the same time. Calls from a shared server or queue then count for this scenario. */
  serial?: boolean;
  signal?: AbortSignal;
  /** Called when every mode skips the scenario. */
  skip?(reason: string): unknown;
}

export interface Test extends TestOptions {
  chapter: string;
  file: string;
  /** Identifies the test, and stays the same when the runner retries it. */
  id: unknown;
  /** The stack's frames where the scenario was started. */
  callers?: string;
  /** Whether the test is still running, and is not running a scenario. */
  isPlain?(): boolean;
  started?(scenario: Promise<void>): void;
}

/** Holds the running test under the vitest plugin. */
export const vitestTests: AsyncLocalStorage<Omit<Test, "chapter">> = new AsyncLocalStorage();

export const TEST_FILE: RegExp = /\.(test|spec)(\.[^./\\]+)+$/;

/** Where vitest and jest keep the state of `expect`. */
function expectState(): { testPath?: string; currentTestName?: string } {
  const vitest = Reflect.get(globalThis, Symbol.for("expect-global"))?.getState();
  return vitest ?? Reflect.get(globalThis, Symbol.for("$$jest-matchers-object"))?.state ?? {};
}

function callingTestFile(): string | undefined {
  const frames = new Error().stack?.matchAll(/(?:\(|at (?:async )?)((?:file:|\/|[A-Z]:\\).*):\d+:\d+\)?$/gm) ?? [];
  const file = [...frames].map(([, path = ""]) => path).find((path) => TEST_FILE.test(path));
  return file?.startsWith("file:") ? fileURLToPath(file) : file;
}

export const currentFile = (): string => expectState().testPath ?? callingTestFile() ?? process.argv[1] ?? "";

export function currentTest(options: TestOptions = {}): Test {
  const known: Omit<Test, "chapter"> = vitestTests.getStore() ?? {
    file: currentFile(),
    id: expectState().currentTestName ?? Symbol(),
  };
  const { chapter = basename(known.file).replace(TEST_FILE, ""), serial, signal = known.signal } = options;
  const skip = options.skip?.bind(options) ?? known.skip;
  return {
    ...known,
    chapter: chapterId(chapter) || "tests",
    serial,
    signal,
    skip,
    callers: saveError(new Error()).stack,
  };
}
