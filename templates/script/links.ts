import { all, copy, element } from "./dom.ts";
import { clearFilters } from "./filters.ts";
import { open, reveal } from "./folds.ts";
import { wakeWith } from "./inert.ts";

const LINKED = ".row[id], .extra";

/** One link follows the pointer from row to row: a link in every row would double the page's tab stops. */
const anchor = element("a", "anchor", ["#"]);
anchor.title = "Link to this step";
anchor.tabIndex = -1;

export function offerLink(target: Element): void {
  const row = target === anchor ? null : target.closest(".line, summary")?.closest(LINKED);
  if (!row || row.previousElementSibling === anchor) return;
  anchor.href = `#${row.id}`;
  row.before(anchor);
}

export function copyLink(): void {
  const row = document.activeElement?.closest(`${LINKED}, .case`);
  if (!row) return;
  history.replaceState(null, "", `#${row.id}`);
  void copy(location.href, "the link");
}

/** Opens the step that an address names, also one that is not built yet or that a filter hides. */
export function followLink(hash: string): void {
  const id = hash.slice(1);
  const rowId = id.match(/^\w+-\d+/)?.[0] ?? "";
  if (rowId && !document.getElementById(rowId)) wakeWith("id", rowId);
  const call = document.getElementById(rowId);
  if (call instanceof HTMLDetailsElement) open(call);
  const target = document.getElementById(id);
  if (!target) return;
  if (target.closest(".unit")?.getClientRects().length === 0) clearFilters();
  reveal(target);
  for (const earlier of all(".linked")) earlier.classList.remove("linked");
  target.classList.add("linked");
  target.scrollIntoView();
  target.querySelector<HTMLElement>(":scope > summary, :scope > h2 > a")?.focus({ preventScroll: true });
}
