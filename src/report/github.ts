import { appendFileSync } from "node:fs";
import { join, relative, sep } from "node:path";
import { writing } from "../base/errors.ts";
import { groupBy } from "../base/json.ts";
import { plainLine, plural, printable, shorten } from "../base/text.ts";
import { type Comparison, compareModels } from "../results/comparison.ts";
import { totalsByModel } from "../results/model-totals.ts";
import { errorsOf, judgementOf, type Outcome } from "../results/reporter.ts";
import type { Gate } from "../results/result.ts";
import { isBad } from "../scenario/verdict.ts";
import { cut, MARKS, STATUSES } from "../view/wording.ts";
import { variantText } from "./columns.ts";
import { type Diff, hasNewError } from "./compare/runs.ts";
import { caseTitle, headline, leftOutLines, newErrorLines, unjudgedLines } from "./text/diff.ts";
import { editLines } from "./text/edits.ts";
import { modelLabel, subjectText, thresholdText, totalsText } from "./text/figures.ts";
import { countsOfRun, gateDetails, gateReason } from "./text/verdicts.ts";
import { weaknessesOf, weaknessFacts, weaknessTitle } from "./weaknesses.ts";

/** GitHub drops a step's summary above 1 MiB. Four tables of this size leave room for what else the step writes. */
const TABLE_BYTES = 200_000;
/** GitHub shows only this many errors for a step. */
const MOST_ANNOTATIONS = 10;

/** Inside `<code>`, GitHub links no address or mention; as entities, punctuation starts no Markdown. */
function literal(text: string, limit = 200): string {
  const escaped = cut(text, limit).replace(/[&<>|\\`*_~[\]$!@#:]/g, (character) => `&#${character.charCodeAt(0)};`);
  return `<code>${escaped}</code>`;
}

function table(heads: string[], rows: string[][]): string[] {
  if (rows.length === 0) return [];
  const lineOf = (cells: string[]): string => `| ${cells.join(" | ")} |`;
  let bytes = 0;
  const kept = rows.map(lineOf).filter((line) => {
    bytes += Buffer.byteLength(line) + 1;
    return bytes <= TABLE_BYTES;
  });
  const more = kept.length < rows.length ? ["", `... and ${plural(rows.length - kept.length, "more row")}.`] : [];
  return ["", lineOf(heads), lineOf(heads.map(() => "---")), ...kept, ...more];
}

const comparisonTable = (comparisons: Comparison[]): string[] =>
  table(
    ["compared", "verdict"],
    comparisons.map((each) => [literal(subjectText(each)), literal(headline(each), 700)]),
  );

const failuresOf = (gates: Gate[]): Gate[] => gates.filter(({ status, first }) => isBad(status) && !first.fault);

/** The Markdown for a job's summary: errors, thresholds, each model's totals, failures, and each chapter's counts. */
export function githubSummary(outcome: Outcome): string {
  const [{ summaries: results }, errors] = [outcome, errorsOf(outcome)];
  const { gates, thresholds, excused } = judgementOf(outcome);
  const failures = failuresOf(gates)
    .sort((a, b) => Number(excused.has(a)) - Number(excused.has(b)))
    .map((gate) => [
      excused.has(gate) ? "failed, left to the threshold" : `${MARKS[gate.status]} ${gate.status}`,
      ...[gate.first.chapter, gate.first.scenario, variantText(gate.first)].map((text) => literal(text)),
      literal(gateReason(gate), 500),
    ]);
  const chapters = [...new Set(results.map((result) => result.chapter))].sort().map((chapter) => {
    const own = gates.filter((gate) => gate.first.chapter === chapter);
    return [literal(chapter), ...STATUSES.map((status) => String(own.filter((gate) => gate.status === status).length))];
  });
  const problems = errors.map(({ chapter, message }) => [chapter ? literal(chapter) : "", literal(message, 1000)]);
  return [
    `## agentlab: ${countsOfRun(outcome)}${errors.length > 0 ? `, ${plural(errors.length, "run error")}` : ""}`,
    ...table(["chapter", "run error"], problems),
    ...table(
      ["verdict", "chapter", "threshold"],
      thresholds.map((each) => [MARKS[each.status], literal(each.chapter), literal(thresholdText(each), 700)]),
    ),
    ...table(
      ["model", "totals"],
      totalsByModel(results).map((each) => [literal(modelLabel(each)), literal(totalsText(each), 700)]),
    ),
    ...comparisonTable(compareModels(results, outcome.writer?.info)),
    ...table(["verdict", "chapter", "scenario", "mode", "reason"], failures),
    ...table(
      ["weakness", "what happened"],
      weaknessesOf(results).map((each) => [
        literal(weaknessTitle(each)),
        weaknessFacts(each)
          .map((line) => literal(line, 700))
          .join("<br>"),
      ]),
    ),
    ...table(["chapter", ...STATUSES], chapters),
    "",
  ].join("\n");
}

const escapeData = (text: string): string => printable(text).replace(/[%\n]/g, encodeURIComponent);
const escapeProperty = (text: string): string => escapeData(text).replace(/[:,]/g, encodeURIComponent);

function command(file: string | undefined, line: string | undefined, title: string, message: string): string {
  const properties = Object.entries({ file, line, title: cut(title, 200) })
    .flatMap(([name, value]) => (value ? `${name}=${escapeProperty(value)}` : []))
    .join(",");
  return `::error ${properties}::${escapeData(shorten(message, 4000))}`;
}

/** The line number in the chapter's file that an error's stack passes through. */
function lineIn(file: string | undefined, { trials }: Gate): string | undefined {
  const stack = trials.find((trial) => trial.error?.stack)?.error?.stack;
  return file ? stack?.split(`${file}:`)[1]?.match(/^\d+/)?.[0] : undefined;
}

/** GitHub's `::error` commands for all that went wrong. `folder` is the project's path from the repository's root. */
export function githubAnnotations(outcome: Outcome, folder: string): string[] {
  const [{ summaries: results, chapters }, errors] = [outcome, errorsOf(outcome)];
  const { gates, thresholds, excused } = judgementOf(outcome);
  const files = new Map<string | undefined, string>(chapters.map(({ id, file }) => [id, file]));
  const fromRoot = (file: string | undefined): string | undefined => file && join(folder, file).replaceAll(sep, "/");
  // The many models of one scenario must not crowd out the other scenarios.
  const byScenario = groupBy(failuresOf(gates.filter((gate) => !excused.has(gate))), ({ first }) =>
    JSON.stringify([first.chapter, first.scenario]),
  );
  const lists = [...byScenario.values()];
  const failures = [...lists.flatMap((own) => own.slice(0, 1)), ...lists.flatMap((own) => own.slice(1))];
  return [
    ...thresholds
      .filter(({ status }) => isBad(status))
      .map((each) => command(fromRoot(files.get(each.chapter)), undefined, each.chapter, thresholdText(each))),
    ...failures.slice(0, MOST_ANNOTATIONS).map((gate) => {
      const file = files.get(gate.first.chapter);
      return command(fromRoot(file), lineIn(file, gate), caseTitle(gate), gateDetails(gate));
    }),
    ...weaknessesOf(results).map((each) => {
      const [, file = files.get(each.cells[0]?.chapter), line] = /^(.*):(\d+)$/.exec(each.place ?? "") ?? [];
      return command(fromRoot(file), line, each.title, weaknessFacts(each).join("\n"));
    }),
    ...errors.map(({ chapter, message }) =>
      command(fromRoot(files.get(chapter)), undefined, chapter ?? "agentlab", message),
    ),
  ].slice(0, MOST_ANNOTATIONS);
}

function addToSummary(markdown: () => string): void {
  const file = process.env.GITHUB_STEP_SUMMARY;
  if (file) writing(file, () => appendFileSync(file, markdown()));
}

/** The annotations and the job's summary. They also cover a run that could not start. */
export function reportToGithub(outcome: Outcome): void {
  const folder = relative(process.env.GITHUB_WORKSPACE || ".", ".");
  for (const line of githubAnnotations(outcome, folder)) process.stderr.write(`${line}\n`);
  addToSummary(() => githubSummary(outcome));
}

/** The job's summary of `agentlab diff`. */
export function reportDiffToGithub(diff: Diff): void {
  const { comparisons, changes, edits } = diff;
  const unjudged = unjudgedLines(diff);
  const cases = changes.map(({ pair, kind, lines, answer }) => [
    kind,
    literal(caseTitle(pair.after)),
    literal([...lines, ...(answer ? editLines(answer).map(plainLine) : [])].join(" · "), 700),
  ]);
  addToSummary(() =>
    [
      `## agentlab diff: ${hasNewError(diff) ? "new errors" : unjudged.length > 0 ? "no verdict" : comparisons[0]?.verdict}`,
      ...newErrorLines(diff).map((line) => `${literal(line, 500)}\n`),
      ...unjudged,
      ...comparisonTable(comparisons),
      ...table(
        ["edit"],
        edits.map((edit) => [literal(editLines(edit).map(plainLine).join(" "), 2000)]),
      ),
      ...table(["change", "case", "how"], cases),
      ...table(
        ["left out of the test"],
        leftOutLines(diff).map((line) => [literal(line, 500)]),
      ),
      "",
    ].join("\n"),
  );
}
