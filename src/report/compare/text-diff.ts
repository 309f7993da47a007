// The difference between two texts: by line, and then by word within a line that was changed.

import { diffArrays, diffWordsWithSpace } from "diff";
import { unicodeEscape } from "../../base/text.ts";
import { distanceOf } from "../../view/call-matching.ts";
import { indented, jsonLines } from "../../view/json-lines.ts";

export interface Piece {
  change: "kept" | "removed" | "added";
  text: string;
}

/** A `changed` line mixes kept, removed and added pieces. Any other line is one piece. */
export interface DiffLine {
  change: Piece["change"] | "changed";
  pieces: Piece[];
}

/** The search for a difference gives up after this many changes, and then shows all as removed and added. */
const MOST_CHANGES = 1000;
/** Two lines with a greater `distanceOf` are shown whole, since a word diff of them would be unreadable. */
const SAME_LINE = 0.6;
const SHORT_LINE = 60;

const changeOf = ({ added, removed }: { added: boolean; removed: boolean }): Piece["change"] =>
  added ? "added" : removed ? "removed" : "kept";

const whole = (change: Piece["change"], lines: string[]): DiffLine[] =>
  lines.map((text) => ({ change, pieces: [{ change, text }] }));

/** Changed words with only a space between them are one change. */
function wordDiff(before: string, after: string): DiffLine[] {
  const changes = diffWordsWithSpace(before, after, { maxEditLength: MOST_CHANGES });
  if (!changes) return [...whole("removed", [before]), ...whole("added", [after])];
  const pieces: Piece[] = [];
  let [removed, added] = ["", ""];
  const endChange = (): void => {
    pieces.push({ change: "removed", text: removed }, { change: "added", text: added });
    [removed, added] = ["", ""];
  };
  for (const [at, { value: text, ...kind }] of changes.entries()) {
    if (changeOf(kind) === "kept" && !(text === " " && at > 0 && at < changes.length - 1)) {
      endChange();
      pieces.push({ change: "kept", text });
    } else [removed, added] = [kind.added ? removed : removed + text, kind.removed ? added : added + text];
  }
  endChange();
  return [{ change: "changed", pieces: pieces.filter(({ text }) => text) }];
}

/** Diffs a block of lines that replaced another. A new line that resembles an old line is compared with it by word. */
function replacement(before: string[], after: string[]): DiffLine[] {
  const isOneLine = before.length === 1 && after.length === 1;
  const comparator = (a: string, b: string): boolean =>
    (isOneLine && Math.max(a.length, b.length) <= SHORT_LINE) || distanceOf(a, b) < SAME_LINE;
  const changes = before.length * after.length <= 2500 ? diffArrays(before, after, { comparator }) : undefined;
  if (!changes) {
    if (before.length !== after.length) return [...whole("removed", before), ...whole("added", after)];
    return before.flatMap((line, at) => replacement([line], after.slice(at, at + 1)));
  }
  const [old, now] = [[...before], [...after]];
  return changes.flatMap(({ added, removed, count }) => {
    if (added || removed) return whole(added ? "added" : "removed", (added ? now : old).splice(0, count));
    return old.splice(0, count).flatMap((line) => wordDiff(line, now.shift() ?? ""));
  });
}

/** Two texts in JSON are compared as they would be indented, unless only their white space differs. */
function linesOf(texts: string[]): string[][] {
  const [old, now] = texts.map((text) => jsonLines(text)?.map(indented));
  if (old && now && old.join("\n") !== now.join("\n")) return [old, now];
  return texts.map((text) => (text === "" ? [] : text.split("\n")));
}

export function textDiff(before: string, after: string): DiffLine[] {
  const [old = [], now = []] = linesOf([before, after]);
  const changes = diffArrays(old, now, { maxEditLength: MOST_CHANGES });
  if (!changes) return replacement(old, now);
  return changes.flatMap((each, at) => {
    const [previous, next] = [changes[at - 1], changes[at + 1]];
    if (each.removed && next?.added) return [];
    return each.added && previous?.removed
      ? replacement(previous.value, each.value)
      : whole(changeOf(each), each.value);
  });
}

/** Consecutive lines of a diff. A stretch that is far from every change is left out or folded. */
interface Stretch {
  lines: DiffLine[];
  isFar: boolean;
}

/** Keeps one line on either side of each change. */
export function stretchesOf(lines: DiffLine[]): Stretch[] {
  const isKept = (at: number): boolean => (lines[at]?.change ?? "kept") === "kept";
  const stretches: Stretch[] = [];
  for (const [at, line] of lines.entries()) {
    const [isFar, last] = [isKept(at - 1) && isKept(at) && isKept(at + 1), stretches.at(-1)];
    if (last?.isFar === isFar) last.lines.push(line);
    else stretches.push({ lines: [line], isFar });
  }
  return stretches.map(({ lines: own, isFar }) => ({ lines: own, isFar: isFar && own.length > 1 }));
}

export const LINE_MARKS: Record<DiffLine["change"], string> = { kept: " ", removed: "-", added: "+", changed: "~" };

/** How much of the unchanged text stays on either side of a change within a line. */
const CONTEXT_LENGTH = 30;

/** Splits unchanged text into the context after a change, a middle that can be hidden, and the context before the next. */
export function splitKept({ pieces }: DiffLine, at: number): [start: string, far: string, end: string] {
  const text = pieces[at]?.text ?? "";
  if (text.length <= CONTEXT_LENGTH * 3) return [text, "", ""];
  const start = at > 0 || pieces.length === 1 ? [...text.slice(0, CONTEXT_LENGTH + 1)].slice(0, -1).join("") : "";
  const end = at < pieces.length - 1 ? [...text.slice(-CONTEXT_LENGTH - 1)].slice(1).join("") : "";
  return [start, text.slice(start.length, text.length - end.length), end];
}

/** An invisible change is shown in quotes, with an escape for a character such as the no-break space. */
export const changedText = ({ text }: Piece): string =>
  /[^\s\p{Cf}]/u.test(text) ? text : JSON.stringify(text).replace(/[^ -~]/g, unicodeEscape);
