import runtime from "handlebars/lib/handlebars.runtime.js";
import block from "../../../templates/block.hbs";
import chapter from "../../../templates/chapter.hbs";
import controls from "../../../templates/controls.hbs";
import counts from "../../../templates/counts.hbs";
import directory from "../../../templates/directory.hbs";
import facts from "../../../templates/facts.hbs";
import graph from "../../../templates/graph.hbs";
import grid from "../../../templates/grid.hbs";
import index from "../../../templates/index.hbs";
import layout from "../../../templates/layout.hbs";
import overview from "../../../templates/overview.hbs";
import panel from "../../../templates/panel.hbs";
import rows from "../../../templates/rows.hbs";
import scenario from "../../../templates/scenario.hbs";
import scenarios from "../../../templates/scenarios.hbs";
import script, { sha256 as scriptHash } from "../../../templates/script/main.ts?bundle";
import style from "../../../templates/style/page.css?bundle";
import tallies from "../../../templates/tallies.hbs";
import { oneLine } from "../../view/wording.ts";
import type { Failure } from "./contents.ts";

/** Every page starts with this, and so it tells agentlab's pages from other files. */
export const PAGE_MARKER = "<!-- agentlab page";

/** Only the file that was written under this name has this, and not a copy that someone keeps beside it. */
export const markerOf = (name: string): string => `${PAGE_MARKER} ${Buffer.from(name).toString("base64")} -->`;

const handlebars = runtime.create();
for (const [name, spec] of Object.entries({
  block,
  controls,
  counts,
  directory,
  facts,
  graph,
  grid,
  overview,
  panel,
  rows,
  scenarios,
  tallies,
})) {
  handlebars.registerPartial(name, handlebars.template(spec));
}

export const render = {
  layout: handlebars.template(layout),
  scenario: handlebars.template(scenario),
  chapter: handlebars.template(chapter),
  index: handlebars.template(index),
};

const FIRST_FAILURES = 10;
const MOST_FAILURES = 500;

/** The first failures, and a fold of further ones. */
export function failureList(failures: Failure[]): object | undefined {
  if (failures.length === 0) return undefined;
  return {
    first: failures.slice(0, FIRST_FAILURES),
    further: failures.slice(FIRST_FAILURES, MOST_FAILURES),
    furtherCount: Math.max(0, failures.length - FIRST_FAILURES),
    unlisted: Math.max(0, failures.length - MOST_FAILURES),
  };
}

/** Where a body's sections go. No escaped text can look like this. */
const SECTIONS = "<!-- sections -->";

/** The sections come as bytes, because a page's worth of small strings is slow to keep and to join. */
export function renderPage(name: string, title: string, body: string, sections: Buffer[] = []): Buffer {
  const html = render.layout({ marker: markerOf(name), title: oneLine(title), scriptHash, script, style, body });
  const [before = "", after = ""] = html.split(SECTIONS);
  return Buffer.concat([Buffer.from(before), ...sections, Buffer.from(after)]);
}
