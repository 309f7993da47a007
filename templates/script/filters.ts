import { all, element } from "./dom.ts";

const hiddenColumns = element("style", "");
const FILTERS = { "only-bad": "[data-bad]", "only-differs": "[data-differs]" };

export const control = (id: string): HTMLInputElement | null => document.querySelector<HTMLInputElement>(`input#${id}`);

/** Makes the page follow the toggles and the filters. */
export function applyFilters(): void {
  const hidden = all<HTMLInputElement>("[data-shows]:not(:checked)")
    .map((box) => `[data-column="${CSS.escape(box.dataset.shows ?? "")}"]`)
    .join();
  // A row is hidden too if all its cells are empty or in hidden columns.
  const emptied = `.row:not(:has(> .cell:not(.empty, ${hidden}), > summary > .cell:not(.empty, ${hidden})))`;
  hiddenColumns.textContent = hidden && `${hidden}, ${emptied} { display: none !important }`;
  document.head.append(hiddenColumns);
  for (const id of Object.keys(FILTERS)) document.documentElement.classList.toggle(id, control(id)?.checked ?? false);
}

/** The controls that hide an element, or one column of it. */
export function hiding(
  target: Element,
  column = target.closest<HTMLElement>("[data-column]")?.dataset.column,
): HTMLInputElement[] {
  const unit = target.closest(".unit, .listing > li");
  const filters = Object.entries(FILTERS).flatMap(([id, kept]) => (unit && !unit.matches(kept) && control(id)) || []);
  const toggles = all<HTMLInputElement>("[data-shows]:not(:checked)").filter((box) => box.dataset.shows === column);
  return [...filters.filter((box) => box.checked), ...toggles];
}

export function unhide(target: Element, column?: string): void {
  const boxes = hiding(target, column);
  for (const box of boxes) box.checked = !box.checked;
  if (boxes.length > 0) applyFilters();
}
