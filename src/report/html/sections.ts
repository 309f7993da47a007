import { countRefs } from "../../trace/pool.ts";
import type { Outline } from "../../view/outline.ts";
import { RowBudget } from "../../view/row-types.ts";
import { descendants, lastAttempt, outerTurns, ownModels } from "../../view/tree.ts";
import type { Contents, ListedScenario } from "./contents.ts";
import { PageData } from "./page-data.ts";
import { loadRenderers } from "./panel.ts";
import { render } from "./render.ts";
import { loadOutlines, type PageContext, scenarioView } from "./scenario-view.ts";

interface Size {
  turns: number;
  messages: number;
}

/** The parts of a page that need its scenarios' traces. */
export interface Sections {
  /** As bytes, because a page's worth of small strings is slow to keep and to join. */
  html: Buffer;
  /** The data that the sections share. */
  shared: string;
  /** In the order of the columns. */
  sizes: Size[];
  /** The ids of the scenarios whose paths differ. */
  differing: string[];
  /** Names each trace that is damaged. */
  problems: Set<string>;
}

/** What sections take from the rest of their chapter. */
export type SectionInputs = Pick<Contents, "latest" | "columns">;

/** On a page with more scenarios, trees start with only their top level open. */
const NESTED_SCENARIOS = 20;
/** On a page with more scenarios, a tree starts closed unless it has a failure or a difference. */
const OPEN_SCENARIOS = 50;

/** Counts a result's outermost turns, and the messages in its conversations when they ended. */
function sizeOf({ root, threads }: Outline): Size {
  const continued = new Set(threads.values());
  const lengths = ownModels(root)
    .filter((model) => !continued.has(model))
    .map((model) => {
      const { context = [], reply } = lastAttempt(model) ?? {};
      const siblings = model.parent?.span.kind === "turn" ? descendants(model.parent, () => false) : [];
      const results = siblings.filter(({ span }) => span.kind === "tool" && span.result !== undefined);
      return countRefs(context) + (reply ? 1 : 0) + results.length;
    });
  return { turns: outerTurns(root).length, messages: lengths.reduce((sum, length) => sum + length, 0) };
}

/** Renders scenarios one at a time, so that only one scenario's traces are in memory. */
export async function sectionsOf({ latest, columns }: SectionInputs, scenarios: ListedScenario[]): Promise<Sections> {
  const opening = scenarios.length <= NESTED_SCENARIOS ? "nested" : scenarios.length <= OPEN_SCENARIOS ? "top" : "none";
  const page: PageContext = { latest, columns, data: new PageData(), budget: new RowBudget(), opening };
  const sizes = columns.map(() => ({ turns: 0, messages: 0 }));
  const rendered: Buffer[] = [];
  const differing: string[] = [];
  const problems = new Set<string>();
  for (const listed of scenarios) {
    const outlines = loadOutlines(listed.scenario, problems);
    await loadRenderers(page, [...outlines.values()]);
    const view = scenarioView(listed, outlines, page);
    if (view.differs) differing.push(listed.id);
    rendered.push(Buffer.from(render("scenario", view)));
    for (const { column, shown } of listed.entries) {
      const [outline, size] = [outlines.get(shown), sizes[columns.indexOf(column)]];
      if (!outline || !size) continue;
      const { turns, messages } = sizeOf(outline);
      size.turns += turns;
      size.messages += messages;
    }
  }
  return { html: Buffer.concat(rendered), shared: page.data.shared(), sizes, differing, problems };
}
