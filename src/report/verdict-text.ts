import type { Gate } from "../trace/gate.ts";
import type { CheckOutcome, Summary } from "../trace/result.ts";
import { isBad, rateText } from "./columns.ts";
import { dotted, errorText, MARKS, oneLine } from "./wording.ts";

export function checkLines({ label, status, expected, actual }: CheckOutcome): string[] {
  const head = `${MARKS[status]} ${oneLine(label)}`;
  if (status === "passed") return [head];
  if (status === "skipped") return [`${head} (skipped${actual ? `: ${oneLine(actual)}` : ""})`];
  return [
    head,
    ...(expected === undefined ? [] : [`    expected: ${oneLine(expected)}`]),
    ...(actual === undefined ? [] : [`    actual:   ${oneLine(actual)}`]),
  ];
}

export const stackLines = ({ error }: Summary): string[] =>
  error?.stack ? [errorText(error), ...error.stack.split("\n")] : [];

/** Why a gate has its status, on one line. */
export function gateReason(gate: Gate): string {
  const cause = gate.trials.find((trial) => trial.status === gate.status);
  return dotted([rateText(gate), cause?.message && oneLine(cause.message)]) || gate.status;
}

/** The message, failed checks and stack of each trial that went wrong. */
export function gateDetails({ trials }: Gate): string {
  return trials
    .filter((trial) => isBad(trial.status))
    .map((trial) => [
      `${trials.length > 1 ? `trial ${trial.trial} ` : ""}${trial.status}: ${trial.message ?? ""}`,
      ...trial.checks.filter((check) => check.status === "failed").flatMap(checkLines),
      ...stackLines(trial),
    ])
    .map((lines) => lines.join("\n"))
    .join("\n\n");
}
