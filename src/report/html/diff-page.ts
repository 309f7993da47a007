import { join, relative, resolve } from "node:path";
import { writeOwned } from "../../base/files.ts";
import { plural } from "../../base/text.ts";
import type { Comparison } from "../../results/comparison.ts";
import type { StoredResult } from "../../results/run-reader.ts";
import { loadResult } from "../../results/run-reader.ts";
import type { Status } from "../../scenario/verdict.ts";
import type { Outline } from "../../view/outline.ts";
import { hasGraph, outlineOf } from "../../view/outline.ts";
import { RowBudget } from "../../view/row-types.ts";
import { oneLine } from "../../view/wording.ts";
import { rateText } from "../columns.ts";
import type { Change, Diff } from "../compare/runs.ts";
import { caseTitle, headline, leftOutLines, unjudgedLines, usageLines } from "../text/diff.ts";
import { subjectText } from "../text/figures.ts";
import { scenarioId } from "./contents.ts";
import { PageData } from "./page-data.ts";
import type { PanelColumn } from "./panel.ts";
import { panelOf } from "./panel.ts";
import { PAGE_MARKER, pagingOf, render, renderPage } from "./render.ts";

const PAGE_CASES = 100;
const STATUS: Record<Comparison["verdict"], Status> = {
  better: "passed",
  worse: "failed",
  "cannot tell": "skipped",
  unchanged: "skipped",
};

/** No chapter's id starts with an underscore, and the names of its further pages have a dot. */
const nameOf = (index: number): string => (index === 0 ? "_diff.html" : `_diff-${index + 1}.html`);

/** A result whose files are linked from `out`, wherever its own report folder is. */
function seenFrom(out: string, stored: StoredResult): Outline {
  const result = loadResult(stored);
  const moved = (path: string): string => relative(out, resolve(stored.place.file, "../../../..", path));
  result.summary.files = result.summary.files?.map(moved);
  for (const note of result.trace.spans.flatMap((span) => span.notes ?? [])) note.files = note.files?.map(moved);
  return outlineOf(result);
}

async function sectionOf(
  { kind, pair, shown, lines }: Change,
  out: string,
  tools: Parameters<typeof panelOf>[2],
): Promise<Buffer> {
  const columns = (["before", "after"] as const).flatMap((label, at): PanelColumn[] => {
    const [stored, gate] = [shown[at], pair[label]];
    if (!stored) return [];
    const subject = label === "before" ? "the old run" : "the new run";
    return [{ label, subject, outline: seenFrom(out, stored), status: gate.status, rate: rateText(gate), isOld: true }];
  });
  if (columns.some(({ outline }) => hasGraph(outline))) tools.drawGraph ??= (await import("./graph-view.ts")).graphView;
  const name = caseTitle(pair.after);
  const id = scenarioId(name);
  const claim = kind === "changed" ? "changed, with the same verdict" : `${kind}: ${lines[0]}`;
  const panel = panelOf(id, columns, tools, "top");
  return Buffer.from(
    render.scenario({ id, name, claim, bad: kind === "regressed", differs: panel.differences.length > 0, panel }),
  );
}

/** Writes each case that changed with before and after side by side, and returns the first page's file. */
export async function writeDiffPage(out: string, diff: Diff): Promise<string> {
  const { comparisons, changes, subjects, edits } = diff;
  const names = Array.from({ length: Math.ceil(changes.length / PAGE_CASES) || 1 }, (_, index) => nameOf(index));
  for (const [index, name] of names.entries()) {
    const tools = { data: new PageData(), budget: new RowBudget() };
    const sections: Buffer[] = [];
    for (const change of changes.slice(index * PAGE_CASES, (index + 1) * PAGE_CASES))
      sections.push(await sectionOf(change, out, tools));
    const body = render.diff({
      title: oneLine(subjects.join(" → ")),
      facts: comparisons.length > 0 ? `${plural(changes.length, "case")} changed` : "nothing to compare",
      paging: pagingOf(names, index),
      verdicts: comparisons.map((each) => ({
        status: STATUS[each.verdict],
        subject: subjectText(each),
        text: headline(each),
      })),
      usage: usageLines(diff),
      unjudged: unjudgedLines(diff),
      edits,
      leftOut: leftOutLines(diff),
      compares: true,
      shared: tools.data.shared(),
    });
    writeOwned(join(out, name), renderPage(name, "diff", body, sections), PAGE_MARKER);
  }
  return join(out, nameOf(0));
}
