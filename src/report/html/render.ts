import runtime from "handlebars/lib/handlebars.runtime.js";
import age from "../../../templates/age.hbs";
import block from "../../../templates/block.hbs";
import chapter from "../../../templates/chapter.hbs";
import controls from "../../../templates/controls.hbs";
import counts from "../../../templates/counts.hbs";
import diff from "../../../templates/diff.hbs";
import difference from "../../../templates/difference.hbs";
import directory from "../../../templates/directory.hbs";
import edit from "../../../templates/edit.hbs";
import extra from "../../../templates/extra.hbs";
import facts from "../../../templates/facts.hbs";
import failure from "../../../templates/failure.hbs";
import faultSources from "../../../templates/fault-sources.hbs";
import footer from "../../../templates/footer.hbs";
import graph from "../../../templates/graph.hbs";
import grid from "../../../templates/grid.hbs";
import index from "../../../templates/index.hbs";
import layout from "../../../templates/layout.hbs";
import more from "../../../templates/more.hbs";
import overview from "../../../templates/overview.hbs";
import paging from "../../../templates/paging.hbs";
import panel from "../../../templates/panel.hbs";
import pictures from "../../../templates/pictures.hbs";
import piece from "../../../templates/piece.hbs";
import rows from "../../../templates/rows.hbs";
import scenario from "../../../templates/scenario.hbs";
import scenarios from "../../../templates/scenarios.hbs";
import script, { sha256 as scriptHash } from "../../../templates/script/main.ts?bundle";
import style from "../../../templates/style/page.css?bundle";
import tallies from "../../../templates/tallies.hbs";
import thresholds from "../../../templates/thresholds.hbs";
import { oneLine } from "../../view/wording.ts";

/** Every page starts with this, and so it tells agentlab's pages from other files. */
export const PAGE_MARKER = "<!-- agentlab page";

/** Only the file that was written under this name has this, and not a copy that someone keeps beside it. */
export const markerOf = (name: string): string => `${PAGE_MARKER} ${Buffer.from(name).toString("base64")} -->`;

const handlebars = runtime.create();
for (const [name, spec] of Object.entries({
  age,
  block,
  controls,
  counts,
  directory,
  extra,
  difference,
  failure,
  edit,
  piece,
  more,
  facts,
  footer,
  graph,
  grid,
  overview,
  paging,
  panel,
  pictures,
  rows,
  scenarios,
  faultSources,
  tallies,
  thresholds,
})) {
  handlebars.registerPartial(name, handlebars.template(spec));
}

export const render = {
  layout: handlebars.template(layout),
  scenario: handlebars.template(scenario),
  chapter: handlebars.template(chapter),
  diff: handlebars.template(diff),
  index: handlebars.template(index),
};

export function pagingOf(names: string[], index: number): object | undefined {
  const hrefOf = (at: number): string | undefined => names[at] && encodeURIComponent(names[at]);
  if (names.length === 1) return undefined;
  return { page: index + 1, count: names.length, previous: hrefOf(index - 1), next: hrefOf(index + 1) };
}

/** Where a body's sections go. No escaped text can look like this. */
const SECTIONS = "<!-- sections -->";

export function renderPage(name: string, title: string, body: string, sections: Buffer[] = [], state = ""): Buffer {
  const html = render.layout({ marker: markerOf(name), state, title: oneLine(title), scriptHash, script, style, body });
  const [before = "", after = ""] = html.split(SECTIONS);
  return Buffer.concat([Buffer.from(before), ...sections, Buffer.from(after)]);
}
