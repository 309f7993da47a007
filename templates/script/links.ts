import { copy } from "./copy.ts";
import { all, element } from "./dom.ts";
import { control, unhide } from "./filters.ts";
import { find, open, reveal } from "./folds.ts";
import { wakeInert } from "./inert.ts";
import { searchFor } from "./search.ts";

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

/** The ids that a step's id starts with, the longest first. One of them is its scenario's. */
const ownersOf = (id: string): string[] =>
  [...id.matchAll(/(?=--)|$/g)].map(({ index }) => id.slice(0, index)).reverse();

/**
 * For a link from an earlier run: tells the reader that the step is gone, and returns its scenario if the page has it.
 */
function scenarioOfGone(id: string): HTMLElement | undefined {
  const owners = ownersOf(id);
  const scenario = owners.map((owner) => document.getElementById(owner)).find((each) => each?.matches(".case"));
  const text = scenario
    ? "The step that this link names is not in the latest results. This is its scenario."
    : "The scenario that this link names is not on this page.";
  const notice = element("p", "notice gone", [text]);
  notice.setAttribute("role", "status");
  if (scenario) scenario.firstElementChild?.after(notice);
  else document.querySelector("main")?.prepend(notice);
  if (scenario) return scenario;
  wakeInert();
  const moved = all<HTMLAnchorElement>(".listing a").find(({ hash }) => owners.includes(hash.slice(1)));
  const link =
    moved && Object.assign(element("a", "", ["It is on another page."]), { href: `${moved.pathname}#${id}` });
  if (link) notice.append(" ", link);
  return undefined;
}

/** Opens the step that a URL's hash names, even if the step is not built yet or a filter hides it. */
export function followLink(hash: string): void {
  const id = hash.slice(1);
  document.querySelector(".gone")?.remove();
  const target = find(id) ?? (id.startsWith("s-") ? scenarioOfGone(id) : undefined);
  if (!target) return;
  if (target.closest("[hidden]")) searchFor("");
  unhide(target);
  reveal(target);
  for (const earlier of all(".linked")) earlier.classList.remove("linked");
  target.classList.add("linked");
  keepAt(() => target.scrollIntoView());
  target.querySelector<HTMLElement>(":scope > summary, :scope > h2 > a")?.focus({ preventScroll: true });
}

/** Repeats a scroll for a few frames, because sections are laid out as they near the screen, which moves the target. */
function keepAt(scroll: () => void, frames = 3): void {
  scroll();
  if (frames > 0) requestAnimationFrame(() => keepAt(scroll, frames - 1));
}

/** Where the reader was when they followed a link. */
interface Place {
  search: string;
  open: string[];
  href: string;
  nth: number;
  top: number;
}

const linksTo = (href: string): (HTMLElement | SVGElement)[] =>
  all("a[href]").filter((link) => link.getAttribute("href") === href);

export function rememberPlace(link: HTMLElement | SVGElement): void {
  const href = link.getAttribute("href") ?? "";
  const place: Place = {
    search: control("search")?.value ?? "",
    open: all("details[open][id]").map(({ id }) => id),
    href,
    nth: linksTo(href).indexOf(link),
    top: link.getBoundingClientRect().top,
  };
  if (link !== anchor) history.replaceState(place, "");
}

/** After Back, scrolls to the link that was followed. Otherwise it goes to the URL's hash. */
export function arrive(): void {
  const place: Place | null = history.state;
  // The saved position is used only once, since by a later visit the reader has moved on.
  history.replaceState(null, "");
  if (place) searchFor(place.search);
  for (const fold of place?.open.map(find) ?? []) if (fold instanceof HTMLDetailsElement) open(fold);
  const link = place && linksTo(place.href)[place.nth];
  if (!link) {
    followLink(location.hash);
    return;
  }
  link.focus({ preventScroll: true });
  keepAt(() => scrollBy(0, link.getBoundingClientRect().top - place.top));
}
