import { all } from "./dom.ts";
import { control } from "./filters.ts";
import { collapseAll, expandAll, open } from "./folds.ts";
import { copyLink } from "./links.ts";
import { moveMatch, searchFor } from "./search.ts";

function moveFocus(selector: string, by: 1 | -1): void {
  const from = document.activeElement?.closest("main *") ?? undefined;
  const side = by > 0 ? Node.DOCUMENT_POSITION_FOLLOWING : Node.DOCUMENT_POSITION_PRECEDING;
  const stops = by > 0 ? all(selector) : all(selector).reverse();
  const next = stops.find((stop) => (!from || from.compareDocumentPosition(stop) & side) && stop.checkVisibility());
  next?.focus({ preventScroll: true });
  next?.scrollIntoView({ block: next.matches("summary") ? "nearest" : "start" });
}

function focusedFold(): HTMLDetailsElement | undefined {
  const fold = document.activeElement?.matches("summary") && document.activeElement.parentElement;
  return fold instanceof HTMLDetailsElement ? fold : undefined;
}

const ROWS = "main summary:not(.data-block *)";
const down = (): void => moveFocus(ROWS, 1);
const up = (): void => moveFocus(ROWS, -1);

const KEYS: Record<string, () => void> = {
  j: down,
  k: up,
  n: () => moveFocus("main h2 > a", 1),
  p: () => moveFocus("main h2 > a", -1),
  "/": () => control("search")?.focus(),
  f: () => control("only-bad")?.click(),
  d: () => control("only-differs")?.click(),
  e: expandAll,
  c: collapseAll,
  l: copyLink,
};

/** These scroll the page as usual unless a fold has the focus. */
const FOLD_KEYS: Record<string, (fold: HTMLDetailsElement) => void> = {
  ArrowDown: down,
  ArrowUp: up,
  ArrowRight: (fold) => (fold.open ? down() : open(fold)),
  ArrowLeft: (fold) => {
    if (fold.open) fold.open = false;
    else fold.parentElement?.closest("details")?.querySelector("summary")?.focus();
  },
};

export function onKey(event: KeyboardEvent): void {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing || document.querySelector("dialog")) return;
  if (event.target instanceof HTMLElement && event.target.matches("span.more") && ["Enter", " "].includes(event.key)) {
    event.preventDefault();
    event.target.click();
    return;
  }
  const box = control("search");
  const isOnMatch = event.target instanceof Element && event.target.matches(".current");
  if (event.target === box || isOnMatch) {
    if (event.key === "Enter") {
      event.preventDefault();
      moveMatch(event.shiftKey ? -1 : 1);
    } else if (event.key === "Escape") {
      box?.blur();
      searchFor("");
    }
    if (!isOnMatch) return;
  }
  const [fold, onFold, action] = [focusedFold(), FOLD_KEYS[event.key], KEYS[event.key]];
  if (fold && onFold) onFold(fold);
  else if (action) action();
  else return;
  event.preventDefault();
}
