import { create } from "xmlbuilder2";
import { writeOwned } from "../base/files.ts";
import { printable, shorten } from "../base/text.ts";
import type { Summary } from "../results/result.ts";
import { gatesOf } from "../results/result.ts";
import type { RunError } from "../results/run-format.ts";
import type { Status } from "../scenario/verdict.ts";
import { cut } from "../view/wording.ts";
import { rateText, variantText } from "./columns.ts";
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

function casesOf(results: Summary[], errors: RunError[]): TestCase[] {
  const gates = gatesOf(results).flatMap((gate): TestCase[] =>
    gate.trials.slice(0, 1).map((first) => ({
      suite: first.chapter,
      name: `${first.scenario} [${variantText(first)}]`,
      status: gate.status,
      durationMs: gate.trials.reduce((sum, trial) => sum + trial.durationMs, 0),
      reason: gateReason(gate),
      details: [rateText(gate), gateDetails(gate)].filter(Boolean).join("\n\n"),
    })),
  );
  const outside = errors.map(
    ({ chapter = "agentlab", message }, index): TestCase => ({
      suite: chapter,
      name: `run error ${index + 1}`,
      status: "errored",
      durationMs: 0,
      reason: message,
      details: message,
    }),
  );
  return [...gates, ...outside];
}

/** One test case for each scenario, mode and model, whose trials are judged together, and one for each run error. */
export function writeJunit(file: string, results: Summary[], errors: RunError[]): void {
  const cases = casesOf(results, errors);
  const document = create({ version: "1.0", encoding: "UTF-8" }).com(MARKER);
  const root = document.ele("testsuites", { name: "agentlab", ...countsOf(cases) });
  for (const suite of new Set(cases.map((each) => each.suite))) {
    const own = cases.filter((each) => each.suite === suite);
    const parent = root.ele("testsuite", { name: xmlText(suite), ...countsOf(own) });
    for (const { name, status, durationMs, reason, details } of own) {
      const element = parent.ele("testcase", {
        classname: xmlText(suite),
        name: xmlText(name),
        time: seconds(durationMs),
      });
      const text = xmlText(shorten(details, DETAILS_LENGTH));
      if (status !== "passed") element.ele(ELEMENTS[status], { message: xmlText(cut(reason, 500)) }).txt(text);
      else if (text) element.ele("system-out").txt(text);
    }
  }
  writeOwned(file, `${document.end({ prettyPrint: true })}\n`, MARKER);
}
