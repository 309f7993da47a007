import { plural } from "../../base/text.ts";
import type { Store } from "../../results/latest.ts";
import { gatesOf } from "../../results/result.ts";
import type { StoredRun } from "../../results/run-reader.ts";
import { displayed } from "../../view/display-text.ts";
import { countsText, cut, dateOf, dotted, duration, oneLine } from "../../view/wording.ts";
import { type Contents, failuresOf, pageName, talliesOf } from "./contents.ts";
import { failureList, render, renderPage } from "./render.ts";

export const INDEX_NAME = "index.html";

/** A chapter's own page lists the rest. */
const LISTED_SCENARIOS = 30;

function runText({ info, end, chapters }: StoredRun): string {
  const gates = gatesOf(chapters.flatMap(({ results }) => results.map((result) => result.summary)));
  return dotted([
    `latest run ${dateOf(info.startedAt)}`,
    info.shard && `shard ${info.shard.index} of ${info.shard.count}`,
    plural(chapters.length, "chapter"),
    countsText(gates.map((gate) => gate.status)) || "no results",
    end && duration(end.durationMs),
  ]);
}

function runNotices({ end, errors }: StoredRun): string[] {
  const named = errors.map(({ chapter, message }) =>
    chapter && !message.includes(chapter) ? `${chapter}: ${message}` : message,
  );
  if (!end)
    return ["The latest run did not finish: it was killed, or is still going. What it had finished is here.", ...named];
  return end.interrupted ? ["The latest run was interrupted. What it had finished is here.", ...named] : named;
}

function chapterView({ chapter, columns, scenarios }: Contents, latest: StoredRun | undefined): object {
  const { info, run, removed } = chapter;
  const more = scenarios.length - LISTED_SCENARIOS;
  const stale = scenarios.some(({ verdicts }) => verdicts.some((verdict) => verdict.stale));
  const broken = latest?.errors.some((error) => error.chapter === info.id) ?? false;
  return {
    id: oneLine(info.id),
    href: encodeURIComponent(pageName(info.id)),
    title: oneLine(info.title),
    about: info.about && cut(info.about.split(/\n\s*\n/)[0] ?? "", 400),
    bad: broken || scenarios.some((scenario) => scenario.bad),
    tallies: talliesOf(scenarios, columns),
    warning: dotted([
      broken && "had an error in the latest run",
      removed && "its file is gone",
      stale && "some results are from before the chapter changed",
    ]),
    count: dotted([plural(scenarios.length, "scenario"), run !== latest && `last run ${dateOf(run.info.startedAt)}`]),
    scenarios: scenarios
      .slice(0, LISTED_SCENARIOS)
      .map((each) => ({ ...each, claim: cut(each.scenario.claim ?? "", 300) })),
    more: more > 0 && `and ${more} more`,
  };
}

/** The book's contents, and the state of the latest run. */
export function indexPage(store: Store, chapters: Contents[], problems: string[]): Buffer {
  const latest = store.runs.at(-1);
  const failures = chapters.flatMap(({ chapter, scenarios }) =>
    failuresOf(scenarios).map((failure) => ({ ...failure, name: `${oneLine(chapter.info.id)} › ${failure.name}` })),
  );
  const labels = [...new Set(chapters.flatMap(({ columns }) => columns.map((column) => column.label)))];
  const scenarios = chapters.flatMap((contents) => contents.scenarios);
  const live = chapters.some(({ columns }) => columns.some(({ mode }) => mode === "live"));
  const body = render.index({
    facts: dotted([plural(chapters.length, "chapter"), plural(scenarios.length, "scenario")]),
    run: latest ? runText(latest) : 'Nothing has run yet. Start with "agentlab run".',
    tallies: talliesOf(
      scenarios,
      labels.map((label) => ({ label })),
    ),
    liveHint: !live && latest?.info.liveHint && oneLine(latest.info.liveHint),
    notices: [...(latest ? runNotices(latest) : []), ...new Set([...store.problems, ...problems])].map(displayed),
    failures: failureList(failures),
    chapters: chapters.map((contents) => chapterView(contents, latest)),
  });
  return renderPage(INDEX_NAME, "index", body);
}
