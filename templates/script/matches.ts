// Finds text in all that the page can show, built or not.

import { escapeRegExp } from "../../src/view/index.ts";
import { all, element } from "./dom.ts";
import { lineOf, partsOf, wakeAll } from "./folds.ts";

/** An element whose text matches, or a model call whose `part` in one column will when it is built. */
export interface Hit {
  element: HTMLElement;
  part?: { name: string; column: string };
}

const BLOCKS = "h1, h2, h3, p, li, dt, dd, th, td, figcaption, .toggles label, .cell, summary:not(.line)";
const MOST_RANGES = 1000;

/** What each part of a row of model calls would show, as text. */
const texts = new WeakMap<Element, { name: string; column: string; text: string }[]>();

/** Cells and terms have no white space between them, though they look as if they had. */
export const patternOf = (text: string): RegExp =>
  new RegExp(text.trim().split(/\s+/).map(escapeRegExp).join("\\s*"), "i");

function partHits(row: HTMLElement, wanted: RegExp): Hit[] {
  const parts =
    texts.get(row) ??
    partsOf(row).flatMap(({ label: column, parts: own }) =>
      own.map((part) => {
        const { textContent } = element("div", "", [...lineOf(part), "\n", ...(part.body?.(true) ?? [])]);
        return { name: part.name, column, text: textContent ?? "" };
      }),
    );
  texts.set(row, parts);
  return parts.filter(({ text }) => wanted.test(text)).map((part) => ({ element: row, part }));
}

/** In the page's order. Of blocks inside each other, the outermost is the hit. */
export function hitsOf(wanted: RegExp): Hit[] {
  wakeAll();
  return all(`${BLOCKS}, [data-calls]`).flatMap((each): Hit[] => {
    if (each.dataset.calls) return partHits(each, wanted);
    const isHit = wanted.test(each.textContent ?? "") && !each.parentElement?.closest(`${BLOCKS}, .built`);
    return isHit ? [{ element: each }] : [];
  });
}

/** A match may run over several nodes. */
export function rangesIn(within: Element, wanted: RegExp): Range[] {
  const walker = document.createTreeWalker(within, NodeFilter.SHOW_TEXT);
  let [node, passed] = [walker.nextNode(), 0];
  const pointAt = (offset: number): [Node, number] => {
    for (; node && passed + (node.textContent?.length ?? 0) <= offset; node = walker.nextNode())
      passed += node.textContent?.length ?? 0;
    return [node ?? within, node ? offset - passed : 0];
  };
  const ranges: Range[] = [];
  for (const { index, 0: match } of (within.textContent ?? "").matchAll(new RegExp(wanted, "gi"))) {
    const range = new Range();
    range.setStart(...pointAt(index));
    const [last, offset] = pointAt(index + match.length - 1);
    range.setEnd(last, offset + 1);
    if (ranges.push(range) === MOST_RANGES) break;
  }
  return ranges;
}
