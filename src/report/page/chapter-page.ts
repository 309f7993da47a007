import type { Store } from "../../store/latest.ts";
import { countRefs } from "../../trace/pool.ts";
import { entriesOf } from "../columns.ts";
import type { Outline } from "../outline.ts";
import { descendants, lastAttempt, outerTurns, ownModels } from "../tree.ts";
import { dotted, oneLine, plural } from "../wording.ts";
import { type Contents, failuresOf, type ListedScenario, talliesOf } from "./contents.ts";
import { displayed } from "./display-text.ts";
import { PageData } from "./page-data.ts";
import { failureList, render, renderPage } from "./render.ts";
import { loadOutlines, type PageContext, scenarioView } from "./scenario-view.ts";

/** What the pages of one chapter share while they are written. */
export interface ChapterJob {
  store: Store;
  contents: Contents;
  problems: Set<string>;
  /** The scenarios whose paths differ, as far as they have been compared. */
  differing: Set<ListedScenario>;
}

interface Size {
  turns: number;
  messages: number;
}

/** On a page with more scenarios, trees come with only their top level open. */
const ROOMY_SCENARIOS = 20;
/** A chapter with fewer scenarios needs no list of them. */
const LISTED_SCENARIOS = 4;

/** The outermost turns, and the messages that their conversations ended with. */
function sizeOf({ root, trace, threads }: Outline): Size {
  const turns = outerTurns(root).length;
  const loops = trace.loops.filter((loop) => loop.outermost);
  const sum = (counts: number[]): number => counts.reduce((total, count) => total + count, 0);
  if (turns > 0 && sum(loops.map((loop) => loop.turns)) === turns) {
    return { turns, messages: sum(loops.map((loop) => loop.messages)) };
  }
  const continued = new Set(threads.values());
  const lengths = ownModels(root)
    .filter((model) => !continued.has(model))
    .map((model) => {
      const { context = [], reply } = lastAttempt(model) ?? {};
      const siblings = model.parent?.span.kind === "turn" ? descendants(model.parent, () => false) : [];
      const results = siblings.filter(({ span }) => span.kind === "tool" && span.result !== undefined);
      return countRefs(context) + (reply ? 1 : 0) + results.length;
    });
  return { turns, messages: sum(lengths) };
}

function noticesOf({ store, contents: { chapter } }: ChapterJob): string[] {
  const since = store.runs.slice(store.runs.indexOf(chapter.run));
  const errors = since.map((run) => run.errors.filter((error) => error.chapter === chapter.info.id));
  const latest = errors.findLast((each) => each.length > 0) ?? [];
  const outdated = latest.length > 0 && latest !== errors[0];
  return [
    ...latest.map((error) => displayed(error.message)),
    ...(outdated ? ["The results below are from before that error."] : []),
    ...(chapter.removed ? [`${oneLine(chapter.info.file)} is gone. This page stays for its live results.`] : []),
    ...(chapter.run.end?.interrupted
      ? ["The run was interrupted. Scenarios that it did not reach keep their earlier results."]
      : []),
  ];
}

function directoryOf({ contents: { pages, columns }, differing }: ChapterJob): object[] {
  return pages.map(({ scenarios }, index) => ({
    title: pages.length === 1 ? "contents" : `page ${index + 1} · ${scenarios[0]?.name} to ${scenarios.at(-1)?.name}`,
    tallies: pages.length === 1 ? [] : talliesOf(scenarios, columns),
    bad: scenarios.some((scenario) => scenario.bad),
    differs: scenarios.some((scenario) => differing.has(scenario)),
    scenarios: scenarios.map((scenario) => ({
      ...scenario,
      href: hrefFromFirst(scenario, index === 0),
      differs: differing.has(scenario),
    })),
  }));
}

/** A link within the page leaves out the file's name, so that it holds when the file is renamed. */
const hrefFromFirst = ({ id, href }: ListedScenario, onFirst: boolean): string => (onFirst ? `#${id}` : href);

/** The first page lists every scenario, so it is made last, when it is known which of them differ. */
export async function chapterPage(job: ChapterJob, index: number): Promise<string> {
  const { contents, problems, differing } = job;
  const { chapter, columns, pages } = contents;
  const { name = "", scenarios = [] } = pages[index] ?? {};
  const roomy = scenarios.length <= ROOMY_SCENARIOS;
  const page: PageContext = { chapter, columns, problems, roomy, data: new PageData() };
  const sizes = new Map(columns.map(({ label }): [string, Size] => [label, { turns: 0, messages: 0 }]));
  const sections: string[] = [];
  for (const listed of scenarios) {
    const outlines = loadOutlines(listed.scenario, problems);
    if ([...outlines.values()].some(({ trace }) => trace.spans.some((span) => span.kind === "graph"))) {
      page.drawGraph ??= (await import("./graph-view.ts")).graphView;
    }
    const view = scenarioView(listed.id, listed.scenario, outlines, page);
    if (view.differs) differing.add(listed);
    for (const { column, shown } of entriesOf(listed.scenario.results, columns)) {
      const [outline, size] = [outlines.get(shown), sizes.get(column.label)];
      const own = outline && sizeOf(outline);
      if (own && size)
        sizes.set(column.label, { turns: size.turns + own.turns, messages: size.messages + own.messages });
    }
    sections.push(render.scenario(view));
  }
  const { id, title, about, file } = chapter.info;
  const hrefOf = (at: number): string | undefined => pages[at] && encodeURIComponent(pages[at].name);
  const own = new Set(scenarios);
  const listed = index > 0 ? scenarios : contents.scenarios;
  const failures = failuresOf(listed.map((each) => ({ ...each, href: hrefFromFirst(each, own.has(each)) })));
  const tallies = talliesOf(scenarios, columns);
  const directory =
    (index === 0 && listed.length >= LISTED_SCENARIOS) || (index === 0 && pages.length > 1) ? directoryOf(job) : [];
  const liveHint = job.store.runs.findLast((run) => run === chapter.run)?.info.liveHint;
  const body = render.chapter({
    id: oneLine(id),
    title: oneLine(title),
    about: about && displayed(about),
    facts: dotted([oneLine(file), plural(contents.scenarios.length, "scenario")]),
    paging: pages.length > 1 && {
      page: index + 1,
      count: pages.length,
      first: hrefOf(0),
      previous: hrefOf(index - 1),
      next: hrefOf(index + 1),
    },
    overall: pages.length > 1 ? talliesOf(listed, columns).filter(() => index === 0) : [],
    columns: tallies.flatMap((tally) => (sizes.has(tally.label) ? { ...tally, ...sizes.get(tally.label) } : [])),
    liveHint:
      !columns.some(({ mode }) => mode === "live") &&
      oneLine(liveHint ?? "live did not run. Run it with: agentlab run --mode live"),
    compares: columns.length > 1,
    notices: noticesOf(job),
    failures: contents.scenarios.length > 1 && failureList(failures),
    contents: pages.length === 1 ? directory : [],
    directory: pages.length > 1 ? directory : [],
    sections: sections.join(""),
    shared: page.data.shared(),
  });
  return renderPage(name, index === 0 ? id : `${id}, page ${index + 1}`, body);
}
