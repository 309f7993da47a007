// On a crowded page, a tree with nothing wrong is only data until it is opened, searched or linked to.

import runtime from "handlebars/lib/handlebars.runtime.js";
import {
  callsIn,
  chunksOf,
  displayed,
  isLong,
  NO_EMPHASIS,
  outlineOf,
  RowBudget,
  RowBuilder,
} from "../../src/view/index.ts";
import block from "../block.hbs";
import rows from "../rows.hbs";
import { columnsOf } from "./stored.ts";

const handlebars = runtime.create();
const renderRows = handlebars.template(rows);
handlebars.registerPartial({ rows: renderRows, block: handlebars.template(block) });

/** Builds the rows below a tree's top line, with the code and the template that make the other trees. */
export function buildTree(top: HTMLElement): void {
  const panel = top.closest(".panel");
  if (!panel || !top.hasAttribute("data-unbuilt")) return;
  top.removeAttribute("data-unbuilt");
  const shown = columnsOf(panel).flatMap((column) => {
    const { label, result, pool } = column;
    if (!result) return [];
    const outline = outlineOf({ ...result, trace: { ...result.trace, pool } });
    column.calls = callsIn(outline);
    return { label, outline };
  });
  const data = { block: (text: string) => ({ chunks: chunksOf(displayed(text)), long: isLong(text) }) };
  const builder = new RowBuilder(top.id.replace(/--tree$/, ""), shown, NO_EMPHASIS, { data, budget: new RowBudget() });
  // The template escapes all that a model or a user wrote.
  top.insertAdjacentHTML("beforeend", renderRows(builder.root().children));
}
