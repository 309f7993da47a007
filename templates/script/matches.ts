// Finds text in all that the page can show, built or not.

import { escapeRegExp } from "../../src/view/index.ts";
import { all, element } from "./dom.ts";
import { lineOf, partsOf, wakeAll } from "./folds.ts";
import { sharedText } from "./stored.ts";

/** An element whose text matches, or a model call with a `part` that will match once it is built. */
export interface Hit {
  element: HTMLElement;
  part?: { name: string; column: string };
  /** How many matches it has. */
  count: number;
}

/** The matches in some elements, in the page's order. */
export interface Matches {
  count: number;
  ranges(from: number, to: number): Range[];
}

const BLOCKS = "h1, h2, h3, p, li, dt, dd, th, td, figcaption, .edit, .toggles label, .cell, summary:not(.line)";

const UNSEARCHED = ".unsearched, [data-repeats]";

/** What each part of a row of model calls would show, as text. */
const texts = new WeakMap<Element, { name: string; column: string; text: string }[]>();

/**
 * A pattern for the search text. White space is optional between words, since adjacent cells have none, and around
 * JSON's punctuation.
 */
export function patternOf(text: string): RegExp {
  const tokens = text.match(/[{}[\]:,]|[^\s{}[\]:,]+/g) ?? [];
  return new RegExp(tokens.map(escapeRegExp).join("\\s*"), "gi");
}

/** An element's text nodes, except those of buttons, of duplicated content, and of the preview of a repeated text. */
function searchedNodes(within: Element): Node[] {
  const walker = document.createTreeWalker(within, NodeFilter.SHOW_TEXT | NodeFilter.SHOW_ELEMENT, (node) => {
    if (!(node instanceof Element)) return NodeFilter.FILTER_ACCEPT;
    return node.matches(UNSEARCHED) ? NodeFilter.FILTER_REJECT : NodeFilter.FILTER_SKIP;
  });
  const nodes: Node[] = [];
  while (walker.nextNode()) nodes.push(walker.currentNode);
  return nodes;
}

const joined = (nodes: Node[]): string => nodes.map((node) => node.textContent).join("");

const repeatedText = (block: HTMLElement): string => sharedText(Number(block.dataset.repeats));

const searchedText = (within: Element): string =>
  within.querySelector(UNSEARCHED)
    ? [joined(searchedNodes(within)), ...all("[data-repeats]", within).map(repeatedText)].join("\n")
    : (within.textContent ?? "");

const countIn = (text: string, wanted: RegExp): number => text.match(wanted)?.length ?? 0;

function partHits(row: HTMLElement, wanted: RegExp): Hit[] {
  const parts =
    texts.get(row) ??
    partsOf(row).flatMap(({ label: column, parts: own }) =>
      own.map((part) => {
        const text = searchedText(element("div", "", [...lineOf(part), "\n", ...(part.body?.(true) ?? [])]));
        return { name: part.name, column, text };
      }),
    );
  texts.set(row, parts);
  return parts.map((part) => ({ element: row, part, count: countIn(part.text, wanted) }));
}

/** An answer is searched as it is rendered. Its exact text is searched only if that finds nothing. */
function chooseViews(wanted: RegExp): void {
  for (const rendered of all(".markdown")) {
    const isFound = countIn(rendered.textContent ?? "", wanted) > 0;
    rendered.classList.toggle("unsearched", !isFound);
    rendered.nextElementSibling?.classList.toggle("unsearched", isFound);
  }
}

/** In the page's order. Of blocks inside each other, the outermost is the hit. */
export function hitsOf(wanted: RegExp): Hit[] {
  wakeAll();
  chooseViews(wanted);
  const hits = all(`${BLOCKS}, [data-calls]`).flatMap((each): Hit[] => {
    if (each.dataset.calls) return partHits(each, wanted);
    const isInner = each.parentElement?.closest(`${BLOCKS}, .built`);
    return isInner ? [] : [{ element: each, count: countIn(searchedText(each), wanted) }];
  });
  return hits.filter(({ count }) => count > 0);
}

/** A match may run over several nodes. */
export function matchesIn(elements: Element[], wanted: RegExp): Matches {
  const nodes = elements.flatMap(searchedNodes);
  const found = [...joined(nodes).matchAll(wanted)];

  function ranges(from: number, to: number): Range[] {
    let [at, passed] = [0, 0];
    const pointAt = (offset: number): [Node, number] => {
      for (; passed + (nodes[at]?.textContent?.length ?? Infinity) <= offset; at++)
        passed += nodes[at]?.textContent?.length ?? 0;
      return [nodes[at] ?? document, offset - passed];
    };
    return found.slice(Math.max(0, from), to).map(({ index, 0: match }) => {
      const range = new Range();
      range.setStart(...pointAt(index));
      const [last, offset] = pointAt(index + match.length - 1);
      range.setEnd(last, offset + 1);
      return range;
    });
  }

  return { count: found.length, ranges };
}
