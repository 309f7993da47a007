import { plural } from "../../src/view/index.ts";
import { all, announce } from "./dom.ts";
import { control, hiding, unhide } from "./filters.ts";
import { open, partId, reveal, showRest } from "./folds.ts";
import { type Hit, hitsOf, matchesIn, patternOf } from "./matches.ts";

const MOST_HIGHLIGHTS = 1000;

let searched = "";
let hits: Hit[] = [];
/** The hit that is shown, and the match within it. A negative `nth` counts from the hit's end. */
let [current, nth] = [0, 0];
/** Whether the reader has gone to the current match. While they type, it is only shown. */
let hasGone = false;
/** The folds that the last match opened. They close again when the search moves on. */
let opened: HTMLDetailsElement[] = [];

/** Builds the part that a hit is in, and returns the elements that now show it. */
function targetsOf({ element: row, part }: Hit): HTMLElement[] {
  unhide(row, part?.column);
  reveal(row);
  const fold = part && document.getElementById(partId(row, part.name));
  if (!fold) return [row];
  if (fold instanceof HTMLDetailsElement) open(fold);
  return all(".cell", fold).filter((cell) => cell.dataset.column === part.column);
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
  const rest = range.endContainer.parentElement?.closest(".rest");
  if (rest) showRest(rest);
  const exactSwitch = holder.closest(".prose")?.querySelector("input");
  if (exactSwitch) exactSwitch.checked = !holder.closest(".markdown");
  // A browser lays out a long text only near the screen, so the match has no position until its chunk is scrolled
  // there.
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
  const targets = targetsOf(hit);
  const { count, ranges } = matchesIn(targets, wanted);
  // The count was taken before the hit was built.
  hit.count = Math.max(1, count);
  nth = (nth + hit.count) % hit.count;
  const own = ranges(nth, nth + 1);
  const target = targets.find((each) => each.contains(own[0]?.startContainer ?? null)) ?? hit.element;
  target.classList.add("current");
  if (own[0]) scrollToRange(own[0]);
  else target.scrollIntoView({ block: "center" });
  opened = all<HTMLDetailsElement>("details[open]:not(.data-block *)").filter((fold) => !before.has(fold));
  const marked = ranges(nth - MOST_HIGHLIGHTS / 2, nth + MOST_HIGHLIGHTS / 2);
  for (const other of hits)
    if (other !== hit && !other.part && marked.length < MOST_HIGHLIGHTS)
      marked.push(...matchesIn([other.element], wanted).ranges(0, MOST_HIGHLIGHTS));
  CSS.highlights?.set("match", new Highlight(...marked));
  CSS.highlights?.set("current", new Highlight(...own));
  const countOf = (some: Hit[]): number => some.reduce((sum, each) => sum + each.count, 0);
  announce(`match ${countOf(hits.slice(0, current)) + nth + 1} of ${countOf(hits)}`);
  return target;
}

function step(by: 1 | -1): void {
  nth += by;
  if (nth >= 0 && nth < (hits[current]?.count ?? 0)) return;
  current = (current + by + hits.length) % hits.length;
  nth = by > 0 ? 0 : -1;
}

/** Goes to the match that typing has shown, and from then on to the next or the previous one. The focus goes there too. */
export function moveMatch(by: 1 | -1): void {
  search();
  if (hasGone || by < 0) step(by);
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

/**
 * Applies the search box: hides each section without a match, and shows the first match, preferring a match that no
 * filter hides.
 */
export function search(): void {
  const text = control("search")?.value.trim() ?? "";
  if (text === searched) return;
  searched = text;
  // A search that is cleared leaves its last match open.
  if (!text) opened = [];
  leaveMatch();
  CSS.highlights?.clear();
  hits = text ? hitsOf(patternOf(text)) : [];
  const found = new Set(hits.map((hit) => hit.element.closest(".unit")));
  for (const unit of all(".unit")) unit.hidden = text !== "" && !found.has(unit);
  current = Math.max(
    0,
    hits.findIndex((hit) => hiding(hit.element, hit.part?.column).length === 0),
  );
  [nth, hasGone] = [0, false];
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
