// `agentlab/test`: scenarios inside any test runner. Importing it puts the tap into the process.

import type { Scenario } from "../../scenario/define.ts";
import { readLink } from "../../trace/link.ts";
import { tappedProcess } from "./test-process.ts";
import { currentTest, type TestOptions } from "./tests.ts";

export type { TestOptions };

// A chapter may share a helper with a test, and its process has the tap already.
if (!readLink()) tappedProcess();

/**
 * Runs a scenario as a test: under mock, and against its recording if it has one. `AGENTLAB_MODE` chooses other modes.
 * It rejects with an assertion error unless every one passes.
 */
export function runScenario(scenario: Scenario, options?: TestOptions): Promise<void> {
  const test = currentTest(options);
  const ended = tappedProcess().run(scenario, test);
  test.started?.(ended);
  // A promise of the caller's own, so that a rejection that it drops is an unhandled one.
  return ended.then();
}
