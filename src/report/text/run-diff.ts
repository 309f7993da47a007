import { groupBy } from "../../base/json.ts";
import { plural } from "../../base/text.ts";
import type { Summary } from "../../results/result.ts";
import { type Gate, gateOf, keyOf } from "../../results/result.ts";
import { loadResult, type StoredResult } from "../../results/run-reader.ts";
import { isBad } from "../../scenario/verdict.ts";
import { sumTotals } from "../../trace/totals.ts";
import { outlineOf } from "../../view/outline.ts";
import { capped, costText, dotted, duration, oneLine, tokensText } from "../../view/wording.ts";
import { shownTrial, variantText } from "../columns.ts";
import { firstDifference, sideOf } from "../compare/difference.ts";
import { editLines, editsBetween, wordEdit } from "../compare/edits.ts";
import { gateReason } from "./verdicts.ts";

/** The results of a run, or the latest in a report folder. */
export interface ResultSet {
  /** What a sentence calls it: "the earlier run". */
  subject: string;
  results: StoredResult[];
}

/** The trials of one scenario under one mode and model. */
interface Case {
  shown: StoredResult;
  gate: Gate;
}

const MOST_UNPAIRED = 20;

const titleOf = ({ shown: { summary } }: Case): string =>
  oneLine(`${summary.chapter} › ${summary.scenario} [${variantText(summary)}]`);

function casesOf({ results }: ResultSet): Case[] {
  return [...groupBy(results, ({ summary }) => keyOf({ ...summary, trial: undefined })).values()].flatMap((trials) => {
    trials.sort((a, b) => a.summary.trial - b.summary.trial);
    const shown = shownTrial(trials);
    return shown ? { shown, gate: gateOf(trials.map((trial) => trial.summary)) } : [];
  });
}

/** Pairs cases of the same model. Where each side has one model left over, the model is what changed. */
function pairUp(before: Case[], after: Case[]): Map<Case, Case> {
  const [earlier, later] = [before, after].map((cases) =>
    groupBy(cases, ({ shown }) => keyOf({ ...shown.summary, target: undefined, trial: undefined })),
  );
  const pairs = new Map<Case, Case>();
  for (const [slot, cases] of later ?? []) {
    const others = earlier?.get(slot) ?? [];
    const twin = (one: Case, among: Case[]): Case | undefined =>
      among.find((each) => each.shown.summary.target === one.shown.summary.target);
    const spare = others.filter((other) => !twin(other, cases));
    const single = spare.length === 1 && cases.filter((each) => !twin(each, others)).length === 1;
    for (const each of cases) {
      const partner = twin(each, others) ?? (single ? spare[0] : undefined);
      if (partner) pairs.set(each, partner);
    }
  }
  return pairs;
}

function measures(before: Case[], after: Case[]): string {
  const read = (cases: Case[]): Record<string, string | undefined> => {
    const trials = cases.flatMap((each) => each.gate.trials);
    const totals = sumTotals(trials.map((trial) => trial.totals));
    const time = duration(trials.reduce((sum, trial) => sum + trial.durationMs, 0));
    return { calls: String(totals.calls), tokens: tokensText(totals), cost: costText(totals), time };
  };
  const [old, now] = [read(before), read(after)];
  return dotted(
    Object.keys(now).map((name) => {
      if (old[name] === now[name]) return now[name] && `${name}: ${now[name]}`;
      return `${name}: ${old[name] ?? "unknown"} → ${now[name] ?? "unknown"}`;
    }),
  );
}

/** Live token counts and wording vary from run to run, so only a shift of this share is a change by itself. */
const TOKEN_SHIFT = 0.2;

function tokensShifted(before: Summary, after: Summary): boolean {
  const [old = 0, now = 0] = [before, after].map(
    ({ totals }) => (totals.inputTokens ?? 0) + (totals.outputTokens ?? 0),
  );
  return Math.abs(now - old) > (after.mode === "live" ? old * TOKEN_SHIFT : 0);
}

function changesOf(before: Case, after: Case, subjects: [string, string]): string[] {
  const verdict = ({ gate }: Case): string =>
    gate.trials.length > 1 ? `${gate.status} (${gate.passed} of ${gate.ran})` : gate.status;
  const lines = verdict(before) === verdict(after) ? [] : [`verdict: ${verdict(before)} → ${verdict(after)}`];
  if (lines.length > 0 && after.gate.status !== "passed") lines.push(`reason: ${gateReason(after.gate)}`);
  if (before.gate.status === "skipped" || after.gate.status === "skipped") return lines;
  const [old, now] = [outlineOf(loadResult(before.shown)), outlineOf(loadResult(after.shown))];
  const [was, is] = [old.summary, now.summary];
  const difference = firstDifference(sideOf(subjects[0], old), sideOf(subjects[1], now));
  if (difference) lines.push(`path: ${difference.sentence}`);
  lines.push(...editLines([editsBetween(old, now)]));
  if (was.answer !== is.answer && (lines.length > 0 || is.mode !== "live")) {
    lines.push(`answer: ${wordEdit(was.answer ?? "", is.answer ?? "")}`);
  }
  return lines.length > 0 || tokensShifted(was, is) ? [...lines, measures([before], [after])] : [];
}

function unpairedLines(cases: Case[], { subject }: ResultSet): string[] {
  const worstFirst = cases.toSorted((a, b) => Number(isBad(b.gate.status)) - Number(isBad(a.gate.status)));
  const lines = worstFirst.map((each) => `${titleOf(each)}: ${each.gate.status}`);
  return lines.length > 0 ? [`Only in ${subject}:`, ...capped(lines, MOST_UNPAIRED, "result").map(indent), ""] : [];
}

const indent = (line: string): string => `  ${line}`;

/** What changed between two sets of results: verdicts, paths, prompts, tools, tokens and time. */
export function diffLines(before: ResultSet, after: ResultSet): string[] {
  const [earlier, later] = [casesOf(before), casesOf(after)];
  const pairs = pairUp(earlier, later);
  const paired = new Set(pairs.values());
  const changed = [...pairs].flatMap(([now, old]) => {
    const changes = changesOf(old, now, [before.subject, after.subject]);
    return changes.length > 0 ? [[titleOf(now), ...changes.map(indent), ""]] : [];
  });
  const [gone, added] = [earlier.filter((each) => !paired.has(each)), later.filter((each) => !pairs.has(each))];
  return [
    ...changed.flat(),
    ...unpairedLines(gone, before),
    ...unpairedLines(added, after),
    pairs.size === 0
      ? "The two have no scenario and mode in common."
      : dotted([
          `${changed.length} of ${plural(pairs.size, "result")} changed`,
          measures([...paired], [...pairs.keys()]),
        ]),
  ];
}
