import { appendFileSync } from "node:fs";
import { relative } from "node:path";
import { UsageError, writing } from "../base/errors.ts";
import type { Outcome } from "../report/reporter.ts";
import type { Terminal } from "../report/terminal.ts";
import type { RunError } from "../results/run-format.ts";

/** JUnit, and on GitHub Actions the job summary and annotations. They also cover a run that could not start. */
export async function writeExports(outcome: Outcome, junit: string | undefined, terminal: Terminal): Promise<void> {
  const { summaries, chapters, interrupted } = outcome;
  const stopped: RunError[] = interrupted ? [{ message: "The run was interrupted.", exitCode: 3 }] : [];
  const errors = [...outcome.errors, ...stopped];
  try {
    if (process.env.GITHUB_ACTIONS) {
      const { githubAnnotations, githubSummary } = await import("../report/github.ts");
      const folder = relative(process.env.GITHUB_WORKSPACE || ".", ".");
      for (const line of githubAnnotations(summaries, errors, chapters, folder)) process.stderr.write(`${line}\n`);
      const file = process.env.GITHUB_STEP_SUMMARY;
      if (file) writing(file, () => appendFileSync(file, githubSummary(summaries, errors)));
    }
    if (junit) (await import("../report/junit.ts")).writeJunit(junit, summaries, errors);
  } catch (error) {
    if (!(error instanceof UsageError)) throw error;
    terminal.warn(error.message);
    outcome.errors.push({ message: error.message, exitCode: 2 });
  }
}
