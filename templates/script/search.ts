import { plural } from "../../src/view/index.ts";
import { all, announce } from "./dom.ts";
import { control, hiding, unhide } from "./filters.ts";
import { open, partId, reveal } from "./folds.ts";
import type { Hit } from "./matches.ts";
import { hitsOf, patternOf, rangesIn } from "./matches.ts";

const MOST_HIGHLIGHTS = 1000;

let searched = "";
let hits: Hit[] = [];
let current = -1;
/** Whether the reader has gone to the current match. While they type, it is only shown. */
let hasGone = false;
/** The folds that the last match opened. They close again when the search moves on. */
let opened: HTMLDetailsElement[] = [];

/** Builds the part that a hit is in, and returns the element that now shows it. */
function targetOf({ element: row, part }: Hit, wanted: RegExp): HTMLElement {
  unhide(row, part?.column);
  reveal(row);
  const fold = part && document.getElementById(partId(row, part.name));
  if (!fold) return row;
  if (fold instanceof HTMLDetailsElement) open(fold);
  const cells = all(".cell", fold).filter((cell) => cell.dataset.column === part.column);
  return cells.find((cell) => wanted.test(cell.textContent ?? "")) ?? fold;
}

function leaveMatch(): void {
  for (const fold of opened) fold.open = false;
  opened = [];
  document.querySelector(".current")?.classList.remove("current");
}

/** Brings the words themselves into view, also inside a box that scrolls. */
function scrollToRange(range: Range): void {
  const holder = range.startContainer.parentElement;
  if (!holder) return;
  reveal(holder);
  // A browser lays out a long text only near the screen, so the words have no place until their piece is there.
  holder.scrollIntoView({ block: "nearest" });
  const settle = (): void => {
    for (
      let box = holder.closest(".long, .scroller");
      box;
      box = box.parentElement?.closest(".long, .scroller") ?? null
    ) {
      const [words, frame] = [range.getBoundingClientRect(), box.getBoundingClientRect()];
      box.scrollBy(words.left - frame.left - frame.width / 2, words.top - frame.top - frame.height / 2);
    }
    scrollBy(0, range.getBoundingClientRect().top - innerHeight / 2);
  };
  settle();
  requestAnimationFrame(() => requestAnimationFrame(settle));
}

function showMatch(): HTMLElement | undefined {
  const [hit, wanted] = [hits[current], patternOf(searched)];
  if (!hit) return undefined;
  leaveMatch();
  const before = new Set(all("details[open]"));
  const target = targetOf(hit, wanted);
  target.classList.add("current");
  const ranges = rangesIn(target, wanted);
  if (ranges[0]) scrollToRange(ranges[0]);
  else target.scrollIntoView({ block: "center" });
  opened = all<HTMLDetailsElement>("details[open]").filter((fold) => !before.has(fold));
  for (const { element: each, part } of hits)
    if (!part && ranges.length < MOST_HIGHLIGHTS) ranges.push(...rangesIn(each, wanted));
  CSS.highlights?.set("match", new Highlight(...ranges));
  announce(`match ${current + 1} of ${hits.length}`);
  return target;
}

/** Goes to the match that typing has shown, and from then on to the next or the previous one. The focus goes there too. */
export function moveMatch(by: 1 | -1): void {
  search();
  if (hasGone || by < 0) current = (current + by + hits.length) % hits.length;
  hasGone = true;
  const target = showMatch();
  if (target && target.tabIndex < 0) target.tabIndex = -1;
  target?.focus({ preventScroll: true });
}

/** Says how many sections the filters leave. */
export function announceShown(): void {
  const sections = all("section.unit");
  const shown = sections.filter((unit) => getComputedStyle(unit).display !== "none").length;
  const noun = document.querySelector(".case") ? "scenario" : "chapter";
  announce(shown < sections.length ? `${shown} of ${plural(sections.length, noun)}` : "");
}

/** Follows the search box: hides each section that lacks its text, and shows the first match, by choice one that no filter hides. */
export function search(): void {
  const text = control("search")?.value.trim() ?? "";
  if (text === searched) return;
  searched = text;
  // A search that is cleared leaves its last match open.
  if (!text) opened = [];
  leaveMatch();
  CSS.highlights?.delete("match");
  hits = text ? hitsOf(patternOf(text)) : [];
  const found = new Set(hits.map((hit) => hit.element.closest(".unit")));
  for (const unit of all(".unit")) unit.hidden = text !== "" && !found.has(unit);
  current = Math.max(
    0,
    hits.findIndex((hit) => hiding(hit.element, hit.part?.column).length === 0),
  );
  hasGone = false;
  if (!text) announceShown();
  else if (!showMatch())
    announce(
      document.querySelector(".paging") ? "no match on this page; each of the others has its own search" : "no match",
    );
}

export function searchFor(text: string): void {
  const box = control("search");
  if (box) box.value = text;
  search();
}
