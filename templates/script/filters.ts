import { all, element } from "./dom.ts";
import { search } from "./search.ts";

const hiddenColumns = element("style", "");

export const control = (id: string): HTMLInputElement | null => document.querySelector<HTMLInputElement>(`input#${id}`);

/** Makes the page follow the toggles, the filters and the search box. */
export function applyFilters(): void {
  const hidden = all<HTMLInputElement>("[data-shows]:not(:checked)")
    .map((box) => `[data-column="${CSS.escape(box.dataset.shows ?? "")}"]`)
    .join();
  // A row that only hidden columns have goes too.
  const emptied = `.row:not(:has(> .cell:not(.empty, ${hidden}), > summary > .cell:not(.empty, ${hidden})))`;
  hiddenColumns.textContent = hidden && `${hidden}, ${emptied} { display: none !important }`;
  document.head.append(hiddenColumns);
  for (const id of ["only-bad", "only-differs"])
    document.documentElement.classList.toggle(id, control(id)?.checked ?? false);
  search(control("search")?.value ?? "");
}

export function clearFilters(): void {
  for (const box of all<HTMLInputElement>(".controls input")) {
    if (box.type === "checkbox") box.checked = false;
    else box.value = "";
  }
  applyFilters();
}
