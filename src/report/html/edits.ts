// Edits on a page. Nothing is left out: what is far from any change is folded.

import { plural, printable } from "../../base/text.ts";
import type { Edit } from "../compare/edits.ts";
import { changedText, type DiffLine, LINE_MARKS, splitKept, stretchesOf } from "../compare/text-diff.ts";

function lineView(line: DiffLine): object {
  const pieces = line.pieces.map((piece, at) => {
    if (line.change !== "changed") return { text: printable(piece.text) };
    if (piece.change !== "kept") return { [piece.change]: printable(changedText(piece)) };
    const [text, rest, end] = splitKept(line, at).map(printable);
    return { text, rest, end };
  });
  return { change: line.change, mark: LINE_MARKS[line.change], pieces };
}

export const editView = ({ title, diff = [], count }: Edit): object => ({
  title: printable(title),
  count: count && plural(count, "scenario"),
  stretches: stretchesOf(diff).map(({ lines, isFar }) =>
    isFar
      ? {
          folded: `${lines.length} lines unchanged`,
          text: printable(lines.map(({ pieces }) => pieces[0]?.text).join("\n")),
        }
      : { lines: lines.map(lineView) },
  ),
});
