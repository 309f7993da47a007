import { rmSync } from "node:fs";
import { join, relative, resolve } from "node:path";
import { isOwned, writeOwned } from "../../base/files.ts";
import { plural } from "../../base/text.ts";
import type { Comparison } from "../../results/comparison.ts";
import { loadResult, type StoredResult } from "../../results/run-reader.ts";
import type { Status } from "../../scenario/verdict.ts";
import { type Outline, outlineOf } from "../../view/outline.ts";
import { RowBudget } from "../../view/row-types.ts";
import { oneLine } from "../../view/wording.ts";
import { rateText } from "../columns.ts";
import type { Change, Diff } from "../compare/runs.ts";
import { caseTitle, headline, leftOutLines, newErrorLines, unjudgedLines, usageLines } from "../text/diff.ts";
import { subjectText } from "../text/figures.ts";
import { diffPageName, INDEX_NAME, scenarioId } from "./contents.ts";
import { editView } from "./edits.ts";
import { PageData } from "./page-data.ts";
import { loadRenderers, type PanelColumn, type PanelTools, panelOf } from "./panel.ts";
import { markerOf, PAGE_MARKER, pagingOf, render, renderPage } from "./render.ts";

const PAGE_CASES = 100;
const STATUS: Record<Comparison["verdict"], Status> = {
  better: "passed",
  worse: "failed",
  "cannot tell": "skipped",
  unchanged: "skipped",
};

/** Loads a result with its file links made relative to `out`, since it may come from another report folder. */
function loadRelativeTo(out: string, stored: StoredResult): Outline {
  const result = loadResult(stored);
  const moved = (path: string): string => relative(out, resolve(stored.place.file, "../../../..", path));
  result.summary.files = result.summary.files?.map(moved);
  for (const note of result.trace.spans.flatMap((span) => span.notes ?? [])) note.files = note.files?.map(moved);
  return outlineOf(result);
}

async function sectionOf(
  { kind, pair, shown, lines, answer }: Change,
  out: string,
  tools: PanelTools,
): Promise<Buffer> {
  const columns = (["before", "after"] as const).flatMap((label, at): PanelColumn[] => {
    const [stored, gate] = [shown[at], pair[label]];
    if (!stored) return [];
    const subject = label === "before" ? "the old run" : "the new run";
    return [
      { label, subject, outline: loadRelativeTo(out, stored), status: gate.status, rate: rateText(gate), isOld: true },
    ];
  });
  const outlines = columns.map(({ outline }) => outline);
  await loadRenderers(tools, outlines);
  const name = caseTitle(pair.after);
  const id = scenarioId(name);
  const claim =
    kind === "changed" ? "changed, with the same verdict" : `${kind === "errored" ? "now errors" : kind}: ${lines[0]}`;
  const panel = panelOf(id, columns, tools, "top");
  const [bad, edits] = [kind === "regressed" || kind === "errored", answer ? [editView(answer)] : []];
  return Buffer.from(render("scenario", { id, name, claim, bad, differs: panel.contrasts.length > 0, edits, panel }));
}

/** Writes each case that changed with before and after side by side, and returns the first page's file. */
export async function writeDiffPage(out: string, diff: Diff, hasIndex: boolean): Promise<string> {
  const { comparisons, changes, subjects, edits } = diff;
  const pages = Array.from({ length: Math.ceil(changes.length / PAGE_CASES) || 1 }, (_, index) => ({
    name: diffPageName(index + 1),
  }));
  const errors = newErrorLines(diff);
  for (const [index, { name }] of pages.entries()) {
    const tools = { data: new PageData(), budget: new RowBudget() };
    const sections: Buffer[] = [];
    for (const change of changes.slice(index * PAGE_CASES, (index + 1) * PAGE_CASES))
      sections.push(await sectionOf(change, out, tools));
    const body = render("diff", {
      title: oneLine(subjects.join(" → ")),
      facts:
        comparisons.length + changes.length > 0 ? `${plural(changes.length, "case")} changed` : "nothing to compare",
      index: hasIndex && INDEX_NAME,
      errors,
      paging: pagingOf(pages, index),
      verdicts: comparisons.map((each) => ({
        // "better" is not shown in green if there are new errors.
        status: errors.length > 0 && each.verdict === "better" ? "skipped" : STATUS[each.verdict],
        subject: subjectText(each),
        text: headline(each),
      })),
      usage: usageLines(diff),
      unjudged: unjudgedLines(diff),
      edits: edits.map(editView),
      leftOut: leftOutLines(diff),
      compares: true,
      shared: tools.data.shared(),
    });
    writeOwned(join(out, name), renderPage(name, "diff", body, sections), PAGE_MARKER);
  }
  for (let page = pages.length + 1; isOwned(join(out, diffPageName(page)), markerOf(diffPageName(page))); page++)
    rmSync(join(out, diffPageName(page)));
  return join(out, diffPageName(1));
}
