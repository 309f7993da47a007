import { AssertionError } from "node:assert";
import { inert } from "../../base/text.ts";
import { columnText } from "../../report/columns.ts";
import type { Summary } from "../../results/result.ts";
import { isBad } from "../../scenario/verdict.ts";
import type { Test } from "./tests.ts";

/** Gives the test the verdict of a scenario's results, which have been redacted. */
export function assertPassed(summaries: Summary[], test: Test): void {
  const bad = summaries.filter(({ status }) => isBad(status));
  const [first] = bad;
  if (first) {
    const failed = bad.flatMap(({ checks }) => checks.filter(({ status }) => status === "failed"));
    const lines = bad.map(
      (each) => `${each.chapter} › ${each.scenario} ${each.status} under ${columnText(each)}:\n${each.message}`,
    );
    const error = new AssertionError({
      message: inert(lines.join("\n\n")),
      expected: failed.map(({ expected }) => expected).join("\n") || "a verdict",
      actual: failed.map(({ actual }) => actual).join("\n") || first.message,
      operator: "runScenario",
    });
    // The message has both already, and a diff of two sentences says nothing.
    Object.assign(error, {
      showDiff: false,
      diff: undefined,
      stack: `AssertionError: ${error.message}\n${first.error?.stack ?? test.callers}`,
    });
    throw error;
  }
  if (summaries.some(({ status }) => status === "passed")) return;
  const reason = inert(summaries[0]?.message ?? "The test was stopped before it ran.");
  if (test.skip) test.skip(reason);
  else process.emitWarning(`A scenario in ${test.file} was skipped. ${reason}`);
}
