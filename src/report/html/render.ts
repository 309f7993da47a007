import runtime from "handlebars/lib/handlebars.runtime.js";
import templates from "../../../templates/?all";
import script, { sha256 as scriptHash } from "../../../templates/script/main.ts?bundle";
import style from "../../../templates/style/page.css?bundle";
import { oneLine } from "../../view/wording.ts";

/** Every page starts with this, and so it tells agentlab's pages from other files. */
export const PAGE_MARKER = "<!-- agentlab page";

/** A marker that includes the page's file name, so that a user's renamed copy is not taken for agentlab's own page. */
export const markerOf = (name: string): string => `${PAGE_MARKER} ${Buffer.from(name).toString("base64")} -->`;

const handlebars = runtime.create();
for (const [name, spec] of Object.entries(templates)) handlebars.registerPartial(name, handlebars.template(spec));

/** Renders the file of this name in templates/. Every file there is also a partial. */
export const render = (name: "layout" | "scenario" | "chapter" | "diff" | "index", view: object): string =>
  handlebars.partials[name](view);

export function pagingOf(pages: { name: string }[], index: number): object | undefined {
  const hrefOf = (at: number): string | undefined => pages[at] && encodeURIComponent(pages[at].name);
  if (pages.length === 1) return undefined;
  return { page: index + 1, count: pages.length, previous: hrefOf(index - 1), next: hrefOf(index + 1) };
}

/** Where a body's sections go. No escaped text can look like this. */
const SECTIONS = "<!-- sections -->";

export function renderPage(name: string, title: string, body: string, sections: Buffer[] = [], state = ""): Buffer {
  const marker = markerOf(name);
  const html = render("layout", { marker, state, title: oneLine(title), scriptHash, script, style, body });
  const [before = "", after = ""] = html.split(SECTIONS);
  return Buffer.concat([Buffer.from(before), ...sections, Buffer.from(after)]);
}
