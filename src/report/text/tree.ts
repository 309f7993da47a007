import { dialogueOf } from "../../view/dialogue.ts";
import type { Outline } from "../../view/outline.ts";
import { lineText, noteText, summaryLine } from "../../view/summary-line.ts";
import { isNode, type SpanNode } from "../../view/tree.ts";
import { dotted, indent, MARKS, oneLine } from "../../view/wording.ts";
import { variantText } from "../columns.ts";
import { checkLines, ownMessage, stackLines } from "./verdicts.ts";

function spanLines(node: SpanNode, outline: Outline, margin: string): string[] {
  return [
    margin + lineText(summaryLine(node, outline)),
    ...node.items.flatMap((item) =>
      isNode(item) ? spanLines(item, outline, `${margin}  `) : `${margin}  ${noteText(item)}`,
    ),
  ];
}

/** A result as `show` prints it: the verdict, the page's summary lines with every note whole, then the checks. */
export function resultLines(outline: Outline, remarks: (string | false)[]): string[] {
  const { summary, trace, root } = outline;
  const verdict = dotted([`${MARKS[summary.status]} ${summary.status}`, oneLine(variantText(summary)), ...remarks]);
  const message = ownMessage(summary);
  return [
    verdict,
    ...dialogueOf(root).map(({ who, text, turns }) =>
      dotted([`${`${who}:`.padEnd(7)}${text.replaceAll("\n", "\n       ")}`, turns]),
    ),
    ...spanLines(root, outline, ""),
    ...(message ? [`${summary.status}: ${message}`] : []),
    ...(summary.warnings ?? []).map((text) => `warning: ${text}`),
    ...stackLines(summary),
    ...summary.checks.flatMap(checkLines),
    ...(trace.output ? ["output:", ...trace.output.trimEnd().split(/\r?\n/).map(indent)] : []),
  ];
}
