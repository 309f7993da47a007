// `agentlab/test`: scenarios inside any test runner. Importing it puts the tap into the process.

import type { Scenario } from "../../scenario/define.ts";
import { readLink } from "../../trace/link.ts";
import { tappedProcess } from "./test-process.ts";
import { currentTest, type TestOptions } from "./tests.ts";

export type { TestOptions };

// A chapter may import this through a helper that it shares with a test. Its process already has the tap.
if (!readLink()) tappedProcess();

/**
 * Runs a scenario as a test: under mock, and against its recording if it has one. `AGENTLAB_MODE` chooses other modes.
 * It rejects with an assertion error unless every one passes.
 */
export function runScenario(scenario: Scenario, options?: TestOptions): Promise<void> {
  const test = currentTest(options);
  const ended = tappedProcess().run(scenario, test);
  test.started?.(ended);
  // The caller gets a promise of its own, so that forgetting to await a failure gives an unhandled rejection.
  return ended.then();
}
