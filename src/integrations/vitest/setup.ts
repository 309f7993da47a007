// The plugin's setup file, which vitest runs before each test file.
import * as vitest from "vitest";
import type { SharedRun } from "../test/settings.ts";
import { tappedProcess } from "../test/test-process.ts";
import { currentFile, vitestTests } from "../test/tests.ts";

declare module "vitest" {
  interface ProvidedContext {
    agentlab?: SharedRun;
  }
}

tappedProcess(vitest.inject("agentlab")).prepareFor(currentFile());

// vitest 4.0 has no such hook.
vitest.aroundEach?.(async (runTest, { task, signal, skip }) => {
  const running = new Set<Promise<unknown>>();
  const started = (scenario: Promise<void>): void => {
    const ended: Promise<unknown> = scenario.catch(() => undefined).then(() => running.delete(ended));
    running.add(ended);
  };
  let hasEnded = false;
  const isPlain = (): boolean => !hasEnded && running.size === 0;
  await vitestTests.run({ file: task.file.filepath, id: task.id, signal, skip, started, isPlain }, runTest);
  hasEnded = true;
  const abandoned = running.size > 0 && !signal.aborted;
  await Promise.all(running);
  if (abandoned) throw new Error("The test ended before its scenario did. Return or await what runScenario returns.");
});
