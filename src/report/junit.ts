import { create } from "xmlbuilder2";
import { writeOwned } from "../base/files.ts";
import { groupBy } from "../base/json.ts";
import { printable, shorten } from "../base/text.ts";
import { errorsOf, judgementOf, type Outcome } from "../results/reporter.ts";
import type { RunError } from "../results/run-format.ts";
import type { Judgement } from "../results/thresholds.ts";
import { CHECK_TEXT_LENGTH, type Status } from "../scenario/verdict.ts";
import { cut } from "../view/wording.ts";
import { rateText, variantText } from "./columns.ts";
import { modelLabel } from "./text/figures.ts";
import { gateDetails, gateReason } from "./text/verdicts.ts";

interface TestCase {
  suite: string;
  name: string;
  status: Status;
  durationMs: number;
  reason: string;
  details: string;
}

const MARKER = "Written by agentlab";
const DETAILS_LENGTH = 20_000;
const ELEMENTS = { failed: "failure", errored: "error", skipped: "skipped" };

/** Text that XML 1.0 can hold. The builder leaves what looks like an entity alone, so ampersands are escaped here. */
const xmlText = (text: string): string =>
  printable(text)
    .replace(/[\ufffe\uffff]/g, "\ufffd")
    .replaceAll("&", "&amp;");

const seconds = (ms: number): string => (ms / 1000).toFixed(3);

function countsOf(cases: TestCase[]): Record<string, string | number> {
  const count = (status: Status): number => cases.filter((each) => each.status === status).length;
  return {
    tests: cases.length,
    failures: count("failed"),
    errors: count("errored"),
    skipped: count("skipped"),
    time: seconds(cases.reduce((sum, each) => sum + each.durationMs, 0)),
  };
}

function untimed(suite: string, name: string, status: Status, message: string): TestCase {
  return { suite, name, status, durationMs: 0, reason: message, details: message };
}

function casesOf({ gates, thresholds, excused }: Judgement, errors: RunError[]): TestCase[] {
  const scenarios = gates.map(
    (gate): TestCase => ({
      suite: gate.first.chapter,
      name: `${gate.first.scenario} [${variantText(gate.first)}]`,
      // JUnit has no status for a failure that does not fail the run.
      status: excused.has(gate) ? "skipped" : gate.status,
      durationMs: gate.trials.reduce((sum, trial) => sum + trial.durationMs, 0),
      reason: `${excused.has(gate) ? "Failed, and left to the chapter's threshold: " : ""}${cut(gateReason(gate), CHECK_TEXT_LENGTH)}`,
      details: [rateText(gate), gateDetails(gate)].filter(Boolean).join("\n\n"),
    }),
  );
  return [
    ...scenarios,
    ...thresholds.map((each) =>
      untimed(each.chapter, `threshold [${modelLabel(each.totals)}]`, each.status, each.message),
    ),
    ...errors.map(({ chapter = "agentlab", message }, at) =>
      untimed(chapter, `run error ${at + 1}`, "errored", message),
    ),
  ];
}

/** One test case for each scenario, mode and model, whose trials are judged together, and one for each threshold and run error. */
export function writeJunit(file: string, outcome: Outcome): void {
  const cases = casesOf(judgementOf(outcome), errorsOf(outcome));
  const document = create({ version: "1.0", encoding: "UTF-8" }).com(MARKER);
  const root = document.ele("testsuites", { name: "agentlab", ...countsOf(cases) });
  for (const [suite, own] of groupBy(cases, (each) => each.suite)) {
    const parent = root.ele("testsuite", { name: xmlText(suite), ...countsOf(own) });
    for (const { name, status, durationMs, reason, details } of own) {
      const attributes = { classname: xmlText(suite), name: xmlText(name), time: seconds(durationMs) };
      const element = parent.ele("testcase", attributes);
      const text = xmlText(shorten(details, DETAILS_LENGTH));
      if (status !== "passed") element.ele(ELEMENTS[status], { message: xmlText(cut(reason, 500)) }).txt(text);
      else if (text) element.ele("system-out").txt(text);
    }
  }
  writeOwned(file, `${document.end({ prettyPrint: true })}\n`, MARKER);
}
