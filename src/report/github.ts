import { appendFileSync } from "node:fs";
import { join, relative, sep } from "node:path";
import { writing } from "../base/errors.ts";
import { groupBy } from "../base/json.ts";
import { plural, printable, shorten } from "../base/text.ts";
import type { Outcome } from "../results/reporter.ts";
import { errorsOf } from "../results/reporter.ts";
import type { Summary } from "../results/result.ts";
import { type Gate, gatesOf } from "../results/result.ts";
import type { ChapterInfo, RunError } from "../results/run-format.ts";
import { isBad } from "../scenario/verdict.ts";
import { countsText, cut, MARKS, STATUSES } from "../view/wording.ts";
import { variantText } from "./columns.ts";
import { gateDetails, gateReason } from "./text/verdicts.ts";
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

const failuresOf = (gates: Gate[]): { gate: Gate; first: Summary }[] =>
  gates.flatMap((gate) =>
    isBad(gate.status) && !gate.trials[0]?.fault ? gate.trials.slice(0, 1).map((first) => ({ gate, first })) : [],
  );

/** The Markdown for a job's summary: errors, failures, and each chapter's counts. */
export function githubSummary(results: Summary[], errors: RunError[]): string {
  const gates = gatesOf(results);
  const counts = [countsText(gates.map((gate) => gate.status)) || "no results"];
  if (errors.length > 0) counts.push(plural(errors.length, "run error"));
  const failures = failuresOf(gates).map(({ gate, first }) => [
    `${MARKS[gate.status]} ${gate.status}`,
    ...[first.chapter, first.scenario, variantText(first)].map((text) => literal(text)),
    literal(gateReason(gate), 500),
  ]);
  const chapters = [...new Set(results.map((result) => result.chapter))].sort().map((chapter) => {
    const own = gates.filter((gate) => gate.trials[0]?.chapter === chapter);
    return [literal(chapter), ...STATUSES.map((status) => String(own.filter((gate) => gate.status === status).length))];
  });
  const problems = errors.map(({ chapter, message }) => [chapter ? literal(chapter) : "", literal(message, 1000)]);
  return [
    `## agentlab: ${counts.join(", ")}`,
    ...table(["chapter", "run error"], problems),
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

/** The line of a chapter's file that a throw came through. */
function lineIn(file: string | undefined, { trials }: Gate): string | undefined {
  const stack = trials.find((trial) => trial.error?.stack)?.error?.stack;
  return file ? stack?.split(`${file}:`)[1]?.match(/^\d+/)?.[0] : undefined;
}

/**
 * A workflow command for the scenarios that went wrong, each at its chapter's file, and then for the run's errors.
 * `folder` is the project's, from the repository's root.
 */
export function githubAnnotations(
  results: Summary[],
  errors: RunError[],
  chapters: ChapterInfo[],
  folder: string,
): string[] {
  const files = new Map<string | undefined, string>(chapters.map(({ id, file }) => [id, file]));
  const fromRoot = (file: string | undefined): string | undefined => file && join(folder, file).replaceAll(sep, "/");
  // The many models of one scenario must not crowd out the other scenarios.
  const byScenario = groupBy(failuresOf(gatesOf(results)), ({ first }) =>
    JSON.stringify([first.chapter, first.scenario]),
  );
  const lists = [...byScenario.values()];
  const failures = [...lists.flatMap((own) => own.slice(0, 1)), ...lists.flatMap((own) => own.slice(1))];
  return [
    ...failures.slice(0, MOST_ANNOTATIONS).map(({ gate, first }) => {
      const file = files.get(first.chapter);
      const title = `${first.chapter} › ${first.scenario} [${variantText(first)}]`;
      return command(fromRoot(file), lineIn(file, gate), title, gateDetails(gate));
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

/** The annotations and the job's summary. They also cover a run that could not start. */
export function reportToGithub(outcome: Outcome): void {
  const { GITHUB_WORKSPACE: root, GITHUB_STEP_SUMMARY: file } = process.env;
  const { summaries, chapters } = outcome;
  const errors = errorsOf(outcome);
  for (const line of githubAnnotations(summaries, errors, chapters, relative(root || ".", ".")))
    process.stderr.write(`${line}\n`);
  if (file) writing(file, () => appendFileSync(file, githubSummary(summaries, errors)));
}
