import { plural } from "../../base/text.ts";
import { exitCodeOf, judgementOf, type Outcome } from "../../results/reporter.ts";
import type { Gate, Summary } from "../../results/result.ts";
import { CHECK_TEXT_LENGTH, isBad, type Status } from "../../scenario/verdict.ts";
import type { CheckOutcome } from "../../trace/span.ts";
import { cut, dotted, MARKS, oneLine, STATUSES } from "../../view/wording.ts";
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
    ...(expected === undefined ? [] : [`    expected: ${cut(expected, CHECK_TEXT_LENGTH)}`]),
    ...(actual === undefined ? [] : [`    actual:   ${cut(actual, CHECK_TEXT_LENGTH)}`]),
  ];
}

export const stackLines = ({ error }: Summary): string[] =>
  error?.stack ? error.stack.split("\n").map((frame) => `  ${frame.trim()}`) : [];

const failedChecks = ({ checks }: Summary): CheckOutcome[] => checks.filter((check) => check.status === "failed");

/** A result's message, unless that only repeats its failed checks, for a view that lists those itself. */
export function ownMessage(summary: Summary): string {
  const { error, fault, status, message = "" } = summary;
  return error || fault || status === "skipped" || failedChecks(summary).length === 0 ? message.trim() : "";
}

/** Why a result did not pass, on one line: its message, or else its failed checks and the first check's actual value. */
export function reasonOf(summary: Summary): string {
  const [failed, message] = [failedChecks(summary), ownMessage(summary)];
  if (message || !failed[0]) return oneLine(message);
  const { actual } = failed[0];
  return oneLine(dotted([failed.map(({ label }) => label).join("; "), actual && `actual: ${actual}`]));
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

/** The count of each status. With several models, whose counts are not pooled, it says only whether the run passed. */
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
  const trials = gates.reduce((sum, { ran }) => sum + ran, 0);
  const isRepeated = models < 2 && gates.some(({ ran }) => ran > 1);
  if (isRepeated) counts.push(`of ${plural(gates.length, "case")} with ${trials} trials`);
  return [...counts, ...(missed > 0 ? [`${plural(missed, "threshold")} not met`] : [])].join(", ");
}
