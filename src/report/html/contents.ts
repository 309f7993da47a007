import type { LatestChapter, LatestScenario } from "../../results/latest.ts";
import type { Summary } from "../../results/result.ts";
import type { Status } from "../../scenario/verdict.ts";
import { isBad } from "../../scenario/verdict.ts";
import { sumTotals } from "../../trace/totals.ts";
import { cut, dotted, duration, MARKS, oneLine, statusCounts, totalsFields } from "../../view/wording.ts";
import { type Column, columnsOf, type Entry, entriesOf } from "../columns.ts";
import type { CellKind } from "../text/fault-grid.ts";
import { CELL_MARKS, cellCounts, hasTrace } from "../text/fault-grid.ts";
import { gateReason } from "../text/verdicts.ts";
import { weaknessesOf, weaknessTitle } from "../weaknesses.ts";

/** A scenario's verdict in one column, or over its fault sweep. */
export interface ListedVerdict {
  label: string;
  status: Status;
  mark: string;
  trials: Summary[];
  /** For one that went wrong. */
  reason?: string;
  stale: boolean;
}

export interface ListedScenario {
  scenario: LatestScenario;
  name: string;
  /** Its section's id, and the link to that from any page. */
  id: string;
  href: string;
  entries: Entry[];
  verdicts: ListedVerdict[];
  bad: boolean;
}

/** Where each of a chapter's scenarios is, and how it did. It takes no trace to know this. */
export interface Contents {
  chapter: LatestChapter;
  columns: Column[];
  pages: { name: string; scenarios: ListedScenario[] }[];
  scenarios: ListedScenario[];
}

/** How one column did over some scenarios. */
export interface Tally {
  label: string;
  /** `status` is a CSS class. */
  counts: { status: Status | CellKind; text: string }[];
  totals: string;
}

export interface Failure {
  status: Status;
  mark: string;
  href: string;
  name: string;
  label: string;
  reason?: string;
}

const PAGE_SCENARIOS = 100;
/** A page takes no further scenario once its stored results are this large. */
const PAGE_BYTES = 8_000_000;
const WORST_FIRST: Status[] = ["errored", "failed", "passed"];

/** No chapter's id starts with an underscore, so a further page cannot take a chapter's name. */
export const pageName = (chapterId: string, page = 1): string =>
  page === 1 ? `${chapterId}.html` : `_${chapterId}.${page}.html`;

const worstOf = (statuses: Status[]): Status => WORST_FIRST.find((status) => statuses.includes(status)) ?? "skipped";

function verdictsOf({ results }: LatestScenario, entries: Entry[], source: string): ListedVerdict[] {
  const verdicts = entries.map(({ column, gate, shown }): ListedVerdict => {
    const { status, trials } = gate;
    const reason = isBad(status) ? gateReason(gate) : undefined;
    return { label: column.label, status, mark: MARKS[status], trials, reason, stale: shown.source !== source };
  });
  const swept = results.filter(({ summary }) => summary.fault);
  if (swept.length === 0) return verdicts;
  const trials = swept.map(({ summary }) => summary);
  const status = worstOf(trials.map((trial) => trial.status));
  const [worst, ...others] = weaknessesOf(trials);
  const reason = worst && dotted([weaknessTitle(worst), others.length > 0 && `and ${others.length} more`]);
  return [
    ...verdicts,
    { label: "faults", status, mark: MARKS[status], trials, reason, stale: swept[0]?.source !== source },
  ];
}

export function contentsOf(chapter: LatestChapter): Contents {
  const { id: chapterId, source } = chapter.info;
  const columns = columnsOf(chapter);
  let page: Contents["pages"][number] = { name: pageName(chapterId), scenarios: [] };
  const pages = [page];
  let bytes = 0;
  const scenarios = chapter.scenarios.map((scenario, index) => {
    if (page.scenarios.length >= PAGE_SCENARIOS || bytes >= PAGE_BYTES) {
      page = { name: pageName(chapterId, pages.length + 1), scenarios: [] };
      pages.push(page);
      bytes = 0;
    }
    for (const { summary, place } of scenario.results) if (!summary.fault || hasTrace(summary)) bytes += place.length;
    const id = `s${index + 1}`;
    const entries = entriesOf(scenario.results, columns);
    const verdicts = verdictsOf(scenario, entries, source);
    const href = `${encodeURIComponent(page.name)}#${id}`;
    const listed = {
      scenario,
      name: oneLine(scenario.name),
      id,
      href,
      entries,
      verdicts,
      bad: verdicts.some((v) => isBad(v.status)),
    };
    page.scenarios.push(listed);
    return listed;
  });
  return { chapter, columns, pages, scenarios };
}

/** A tally for each column that has results among the scenarios, and one for their faults. */
export function talliesOf(scenarios: ListedScenario[], columns: Pick<Column, "label">[]): Tally[] {
  const all = scenarios.flatMap((scenario) => scenario.verdicts);
  return [...columns.map((column) => column.label), "faults"].flatMap((label) => {
    const verdicts = all.filter((verdict) => verdict.label === label);
    const trials = verdicts.flatMap((verdict) => verdict.trials);
    if (trials.length === 0) return [];
    const time = duration(trials.reduce((sum, trial) => sum + trial.durationMs, 0));
    const totals = dotted([...totalsFields(sumTotals(trials.map((trial) => trial.totals))), time]);
    const counts =
      label === "faults"
        ? cellCounts(trials).map(({ kind, count }) => ({ status: kind, text: `${CELL_MARKS[kind]} ${count} ${kind}` }))
        : statusCounts(verdicts.map(({ status }) => status)).map(({ status, count }) => ({
            status,
            text: `${MARKS[status]} ${count} ${status}`,
          }));
    return { label, counts, totals };
  });
}

export const failuresOf = (scenarios: ListedScenario[]): Failure[] =>
  scenarios
    .filter((scenario) => scenario.bad)
    .flatMap(({ href, name, verdicts }) =>
      verdicts
        .filter(({ status }) => isBad(status))
        .map(({ status, mark, label, reason = "" }) => ({ status, mark, href, name, label, reason: cut(reason, 300) })),
    );
