// This runs before the body is parsed, and listens on the document, so that a long page answers while it loads.

import { finishBlocks } from "./blocks.ts";
import { all } from "./dom.ts";
import { applyFilters } from "./filters.ts";
import { build, collapseAll, expandAll } from "./folds.ts";
import { onKey } from "./keys.ts";
import { arrive, followLink, offerLink, rememberPlace } from "./links.ts";
import { showMore } from "./more.ts";
import { announceShown, moveMatch, search } from "./search.ts";

const TYPING_PAUSE_MS = 120;

const ACTIONS: Record<string, () => void> = {
  expand: expandAll,
  collapse: collapseAll,
  next: () => moveMatch(1),
  previous: () => moveMatch(-1),
};

let typing: number | undefined;

function on(type: string, handle: (target: HTMLElement | SVGElement, event: Event) => void): void {
  document.addEventListener(
    type,
    (event) =>
      (event.target instanceof HTMLElement || event.target instanceof SVGElement) && handle(event.target, event),
    { capture: true },
  );
}

document.documentElement.classList.add("js");
document.addEventListener("keydown", onKey);
for (const type of ["load", "hashchange"]) window.addEventListener(type, arrive);

on("pointerover", offerLink);
on("pointerover", (target) => {
  // A line that is cut to fit has the rest as its tooltip.
  const words = target.closest<HTMLElement>(".span > p");
  if (words && words.scrollHeight > words.clientHeight) words.title = words.textContent ?? "";
});
on("focusin", offerLink);
on("focusin", (target) => {
  // The line with keyboard focus is shown in full. If a click cut it again, the page would move under the pointer.
  if (!target.matches(":focus-visible")) return;
  document.querySelector(".focused")?.classList.remove("focused");
  target.classList.add("focused");
});
on(
  "toggle",
  (target) => target instanceof HTMLDetailsElement && target.matches("[open]:not(.data-block *)") && build(target),
);
on("click", (target, event) => {
  if (target instanceof HTMLElement && target.matches("span.more")) {
    // The marker may stand in a summary, whose fold must not close.
    event.preventDefault();
    showMore(target);
  }
  ACTIONS[target.dataset.action ?? ""]?.();
  const link = target.closest("a");
  // A link to the address that is already shown fires no hashchange.
  if (link?.getAttribute("href") === location.hash) followLink(location.hash);
  else if (link) rememberPlace(link);
});
on("input", (target) => {
  if (document.readyState === "loading" || !target.closest(".bar")) return;
  window.clearTimeout(typing);
  if (target.id === "search") typing = window.setTimeout(search, TYPING_PAUSE_MS);
  else {
    applyFilters();
    announceShown();
  }
});

/** A row that is scrolled to must clear the bar, whose height depends on the columns and the width. */
function followBar(): void {
  const sticky = all(".bar, .controls").find((each) => getComputedStyle(each).position === "sticky");
  document.documentElement.style.setProperty("--bar", `${sticky?.offsetHeight ?? 0}px`);
}

document.addEventListener("DOMContentLoaded", () => {
  finishBlocks(null);
  for (const fold of all<HTMLDetailsElement>("details[open]:not(.data-block *)")) build(fold);
  const observer = new ResizeObserver(followBar);
  for (const each of all(".bar, .controls")) observer.observe(each);
  if (all<HTMLInputElement>(".bar [type=checkbox]").some((box) => box.checked !== box.defaultChecked)) applyFilters();
  search();
});
