// On a crowded page, a tree with nothing wrong is only data until it is opened, searched or linked to.

import runtime from "handlebars/lib/handlebars.runtime.js";
import { blockOf, callsIn, NO_EMPHASIS, outlineOf, RowBudget, RowBuilder } from "../../src/view/index.ts";
import block from "../block.hbs";
import more from "../more.hbs";
import rows from "../rows.hbs";
import { columnsOf } from "./stored.ts";

const handlebars = runtime.create();
const renderRows = handlebars.template(rows);
handlebars.registerPartial({ rows: renderRows, block: handlebars.template(block), more: handlebars.template(more) });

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
  const tools = { data: { block: blockOf }, budget: new RowBudget() };
  const builder = new RowBuilder(top.id.replace(/--tree$/, ""), shown, NO_EMPHASIS, tools);
  // The template escapes all that a model or a user wrote.
  top.insertAdjacentHTML("beforeend", renderRows(builder.root().children));
}
