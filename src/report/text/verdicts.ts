import { plural } from "../../base/text.ts";
import type { Outcome } from "../../results/reporter.ts";
import { exitCodeOf, judgementOf } from "../../results/reporter.ts";
import type { Gate, Summary } from "../../results/result.ts";
import type { Status } from "../../scenario/verdict.ts";
import { failureText, isBad } from "../../scenario/verdict.ts";
import type { CheckOutcome } from "../../trace/span.ts";
import { dotted, MARKS, oneLine, STATUSES } from "../../view/wording.ts";
import { rateText } from "../columns.ts";
import { scoreText } from "./figures.ts";

export const checkTitle = ({ label, score }: CheckOutcome): string =>
  `${oneLine(label)}${score === undefined ? "" : `: ${scoreText(score)}`}`;

export function checkLines(outcome: CheckOutcome): string[] {
  const { status, expected, actual } = outcome;
  const head = `${MARKS[status]} ${checkTitle(outcome)}`;
  if (status === "passed") return [head];
  if (status === "skipped") return [`${head} (skipped${actual ? `: ${oneLine(actual)}` : ""})`];
  return [
    head,
    ...(expected === undefined ? [] : [`    expected: ${oneLine(expected)}`]),
    ...(actual === undefined ? [] : [`    actual:   ${oneLine(actual)}`]),
  ];
}

export const stackLines = ({ error }: Summary): string[] =>
  error?.stack ? error.stack.split("\n").map((frame) => `  ${frame.trim()}`) : [];

const failedChecks = ({ checks }: Summary): CheckOutcome[] => checks.filter((check) => check.status === "failed");

/** A result's message without the part that repeats its failed checks, for a view that lists those itself. */
export function ownMessage(summary: Summary): string {
  return failedChecks(summary)
    .map(failureText)
    .reduce((message, repeated) => message.replace(repeated, ""), summary.message ?? "")
    .trim();
}

export function reasonOf(summary: Summary): string {
  const [check, ...others] = failedChecks(summary);
  const message = ownMessage(summary);
  if (message || !check) return oneLine(message);
  const more = others.length > 0 && `and ${plural(others.length, "more check")}`;
  return oneLine(dotted([check.label, check.actual && `actual: ${check.actual}`, more]));
}

/** Why a gate has its status, on one line. */
export function gateReason(gate: Gate): string {
  const cause = gate.trials.find((trial) => trial.status === gate.status);
  return dotted([rateText(gate), cause && reasonOf(cause)]) || gate.status;
}

/** The message, failed checks and stack of each trial that went wrong. */
export function gateDetails({ trials }: Gate): string {
  return trials
    .filter((trial) => isBad(trial.status))
    .map((trial) => [
      `${trials.length > 1 ? `trial ${trial.trial} ` : ""}${trial.status}: ${ownMessage(trial)}`.trimEnd(),
      ...failedChecks(trial).flatMap(checkLines),
      ...stackLines(trial),
    ])
    .map((lines) => lines.join("\n"))
    .join("\n\n");
}

/** The count of each verdict. Those of several models are not pooled, so then it says only how the run went. */
export function countsOfRun(outcome: Outcome): string {
  const { gates, thresholds, excused } = judgementOf(outcome);
  const missed = thresholds.filter(({ status }) => isBad(status)).length;
  const models = new Set(gates.flatMap(({ first, ran }) => (ran > 0 && first.target) || [])).size;
  const count = (status: Status): number => gates.filter((gate) => gate.status === status).length;
  const shown = STATUSES.filter((status) => count(status) > 0 || status === "passed" || status === "failed");
  const within =
    excused.size > 0 ? ` (${excused.size < count("failed") ? `${excused.size} ` : ""}left to a threshold)` : "";
  const counts =
    models > 1
      ? [`${models} models: the run ${exitCodeOf(outcome) === 0 ? "passed" : "did not pass"}`]
      : shown.map((status) => `${count(status)} ${status}${status === "failed" ? within : ""}`);
  return [...counts, ...(missed > 0 ? [`${plural(missed, "threshold")} not met`] : [])].join(", ");
}
