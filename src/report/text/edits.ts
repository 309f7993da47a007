// Edits in the terminal. Marks such as `[-old-]{+new+}` make them readable without colour.

import { type Line, plural, type Styled } from "../../base/text.ts";
import { abridged, capped, indentLine } from "../../view/wording.ts";
import type { Edit } from "../compare/edits.ts";
import { changedText, type DiffLine, LINE_MARKS, splitKept, stretchesOf } from "../compare/text-diff.ts";

const MOST_EDITS = 15;
const MOST_LINES = 80;
const LONGEST_CHANGE = 2000;
const COLOURS = { removed: "red", added: "green" } as const;

const start = (text: string): string =>
  text.length > LONGEST_CHANGE ? `${abridged(text, LONGEST_CHANGE)} (the rest is on the page)` : text;

function piecesOf(line: DiffLine): Styled[] {
  return line.pieces.map((piece, at): Styled => {
    if (piece.change === "kept") {
      const [before, far, after] = splitKept(line, at);
      return { text: far ? `${before}...${after}` : before };
    }
    const colour = COLOURS[piece.change];
    if (line.change !== "changed") return { text: start(piece.text), colour };
    const text = start(changedText(piece));
    return { text: piece.change === "added" ? `{+${text}+}` : `[-${text}-]`, colour };
  });
}

/** One changed line follows the title. Anything longer stands below it, with a mark before each line. */
export function editLines({ title, diff = [], count }: Edit, mostLines = MOST_LINES): Line[] {
  const counted = count === undefined ? "" : ` (${plural(count, "scenario")})`;
  const [only, ...others] = diff;
  if (!only) return [title + counted];
  if (only.change === "changed" && others.length === 0)
    return [[{ text: `${title}: ` }, ...piecesOf(only), { text: counted }]];
  const lines = stretchesOf(diff).flatMap(({ lines: own, isFar }): Line[] =>
    isFar
      ? [[{ text: `  ... ${own.length} lines unchanged`, colour: "dim" }]]
      : own.map((line) => [{ text: `${LINE_MARKS[line.change]} ` }, ...piecesOf(line)]),
  );
  return [`${title}${counted}:`, ...capped(lines, mostLines, "line", ", on the page").map(indentLine)];
}

export const editListLines = (edits: Edit[]): Line[] =>
  capped(edits, MOST_EDITS, "edit", ", on the page").flatMap((each) =>
    typeof each === "string" ? [each] : editLines(each),
  );
