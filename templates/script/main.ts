// This runs before the body is parsed, and listens on the document, so that a long page answers while it loads.
import { all } from "./dom.ts";
import { applyFilters } from "./filters.ts";
import { build, collapseAll, expandAll } from "./folds.ts";
import { onKey } from "./keys.ts";
import { followLink, offerLink } from "./links.ts";
import { moveMatch } from "./search.ts";

const TYPING_PAUSE_MS = 120;

const ACTIONS: Record<string, () => void> = {
  expand: expandAll,
  collapse: collapseAll,
  next: () => moveMatch(1),
  previous: () => moveMatch(-1),
};

let typing: number | undefined;

function on(type: string, handle: (target: HTMLElement) => void): void {
  document.addEventListener(type, ({ target }) => target instanceof HTMLElement && handle(target), { capture: true });
}

document.documentElement.classList.add("js");
document.addEventListener("keydown", onKey);
for (const type of ["load", "hashchange"]) window.addEventListener(type, () => followLink(location.hash));

on("pointerover", offerLink);
on("focusin", offerLink);
on("toggle", (target) => target instanceof HTMLDetailsElement && target.open && build(target));
on("click", (target) => {
  ACTIONS[target.dataset.action ?? ""]?.();
  // A link to the address that is already shown fires no hashchange.
  if (target.getAttribute("href") === location.hash) followLink(location.hash);
});
on("input", (target) => {
  if (document.readyState === "loading") return;
  window.clearTimeout(typing);
  if (target.id === "search") typing = window.setTimeout(applyFilters, TYPING_PAUSE_MS);
  else applyFilters();
});

document.addEventListener("DOMContentLoaded", () => {
  for (const fold of all<HTMLDetailsElement>("details[open]")) build(fold);
  const boxes = all<HTMLInputElement>(".bar input");
  if (boxes.some((box) => (box.type === "checkbox" ? box.checked !== box.defaultChecked : box.value))) applyFilters();
});
