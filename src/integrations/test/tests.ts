// What can be learned of the running test from each runner.

import { AsyncLocalStorage } from "node:async_hooks";
import { basename } from "node:path";
import { fileURLToPath } from "node:url";
import { saveError } from "../../base/errors.ts";
import { chapterId } from "../../runner/loading/discover.ts";

/** The context that vitest or `node:test` passes to a test will do. */
export interface TestOptions {
  /** Defaults to the test file's name before `.test`. It names the page, and the folder in `recordings/`. */
  chapter?: string;
  /** No other test runs beside it, so a call with no scenario in its context, such as a shared server's, is its. */
  serial?: boolean;
  signal?: AbortSignal;
  /** Called when every mode skips the scenario. */
  skip?(reason: string): unknown;
}

export interface Test extends TestOptions {
  chapter: string;
  file: string;
  /** The same when the runner tries a test again. */
  id: unknown;
  /** The stack's frames where the scenario was started. */
  callers?: string;
  started?(scenario: Promise<void>): void;
}

/** The vitest plugin runs each test in here. */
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
