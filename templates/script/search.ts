import { plural } from "../../src/view/index.ts";
import { all, announce } from "./dom.ts";
import { open, partsOf, reveal } from "./folds.ts";
import { wakeAll } from "./inert.ts";

/** An element whose text matches, or a model call whose `part` in one column will when it is built. */
interface Hit {
  element: HTMLElement;
  part?: { name: string; column: string };
}

const SEARCHED = "h2, h3, p, li, dd, tbody th, .cell, summary:not(.line), [data-calls]";
const MOST_HIGHLIGHTS = 1000;

let pattern: RegExp | undefined;
let hits: Hit[] = [];
let current = -1;
/** The folds that the last match opened. They close again when the search moves on. */
let opened: HTMLDetailsElement[] = [];

function holds(data: unknown, wanted: RegExp): boolean {
  if (typeof data !== "object" || data === null) return data != null && wanted.test(String(data));
  if (Array.isArray(data)) return data.some((item) => holds(item, wanted));
  return Object.entries(data).some(([key, value]) => wanted.test(key) || holds(value, wanted));
}

function hitsIn(unit: HTMLElement, wanted: RegExp): Hit[] {
  const hidden = all<HTMLInputElement>("[data-shows]:not(:checked)").map((box) => box.dataset.shows);
  return all(SEARCHED, unit).flatMap((element): Hit[] => {
    if (element.dataset.calls) {
      return partsOf(element).flatMap(({ label: column, parts }) =>
        parts
          .filter((part) => !hidden.includes(column) && holds(part.data?.(), wanted))
          .map(({ name }) => ({ element, part: { name, column } })),
      );
    }
    if (!wanted.test(element.textContent ?? "") || element.parentElement?.closest("li, dd, .built")) return [];
    return hidden.includes(element.closest<HTMLElement>("[data-column]")?.dataset.column) ? [] : [{ element }];
  });
}

function rangesIn(element: Element, wanted: RegExp): Range[] {
  const ranges: Range[] = [];
  const walker = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
  for (let node = walker.nextNode(); node; node = walker.nextNode()) {
    for (const match of (node.textContent ?? "").matchAll(new RegExp(wanted, "gi"))) {
      const range = new Range();
      range.setStart(node, match.index);
      range.setEnd(node, match.index + match[0].length);
      if (ranges.push(range) >= MOST_HIGHLIGHTS) return ranges;
    }
  }
  return ranges;
}

/** Builds the part that a hit is in, and returns the element that now shows it. */
function targetOf({ element, part }: Hit, wanted: RegExp): HTMLElement {
  reveal(element);
  const fold = part && document.getElementById(`${element.id}-${part.name.replaceAll(" ", "-")}`);
  if (!(fold instanceof HTMLDetailsElement)) return element;
  open(fold);
  const target = all(":scope > div > .cell", fold).find((cell) => cell.dataset.column === part?.column) ?? fold;
  for (const headers of all<HTMLDetailsElement>("details", target))
    if (wanted.test(headers.textContent ?? "")) open(headers);
  return target;
}

function leaveMatch(): void {
  for (const fold of opened) fold.open = false;
  opened = [];
  document.querySelector(".current")?.classList.remove("current");
}

export function moveMatch(by: number): void {
  current = (Math.max(current, by < 0 ? 0 : -1) + by + hits.length) % hits.length;
  const [hit, wanted] = [hits[current], pattern];
  if (!hit || !wanted) return;
  leaveMatch();
  const before = new Set(all("details[open]"));
  const target = targetOf(hit, wanted);
  opened = all<HTMLDetailsElement>("details[open]").filter((fold) => !before.has(fold));
  target.classList.add("current");
  const ranges = rangesIn(target, wanted);
  (ranges[0]?.startContainer.parentElement ?? target).scrollIntoView({ block: "nearest" });
  for (const { element, part } of hits)
    if (!part && ranges.length < MOST_HIGHLIGHTS) ranges.push(...rangesIn(element, wanted));
  CSS.highlights?.set("match", new Highlight(...ranges));
  announce(`match ${current + 1} of ${hits.length}`);
}

/** Hides each section that lacks the text, in what it shows and in what it would build, and goes to the first match. */
export function search(text: string): void {
  const wanted = text ? new RegExp(text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), "i") : undefined;
  // A search that is cleared leaves its last match open.
  if (!wanted) opened = [];
  else wakeAll();
  leaveMatch();
  CSS.highlights?.delete("match");
  const units = all(".unit");
  for (const unit of units) unit.hidden = false;
  const shown = units.filter((unit) => getComputedStyle(unit).display !== "none");
  [pattern, current] = [wanted, -1];
  hits = shown.flatMap((unit) => {
    const found = wanted ? hitsIn(unit, wanted) : [];
    unit.hidden = wanted !== undefined && found.length === 0;
    return found;
  });
  const sections = shown.filter((unit) => unit.matches("section")).length;
  const total = units.filter((unit) => unit.matches("section")).length;
  const noun = document.querySelector(".case") ? "scenario" : "chapter";
  announce(wanted ? "no match" : sections < total ? `${sections} of ${plural(total, noun)}` : "");
  if (hits.length > 0) moveMatch(1);
}
