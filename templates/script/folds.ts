import { finishBlocks } from "./blocks.ts";
import { contextParts } from "./context.ts";
import { all, type Content, element, foldContents, lazyFold } from "./dom.ts";
import { wakeFold, wakeInert, wakeWith } from "./inert.ts";
import type { Part } from "./part.ts";
import { callsOf } from "./stored.ts";
import { buildTree } from "./unbuilt.ts";
import { wireParts } from "./wire.ts";

/** Past this many characters of contexts and bodies, "expand all" leaves the rest of them closed. */
const EXPAND_LENGTH = 2_000_000;

const built = new WeakSet<Element>();

/** Each column's parts of a row of model calls. */
export const partsOf = (row: HTMLElement): { label: string; parts: Part[] }[] =>
  callsOf(row).map(({ label, call }) => ({ label, parts: call ? [...contextParts(call), ...wireParts(call)] : [] }));

export const partId = (row: Element, name: string): string => `${row.id}--${name.replaceAll(" ", "-")}`;

function cell(label: string, content: Content[] | undefined): HTMLElement {
  const made = element("div", content ? "cell" : "cell empty", content);
  made.dataset.column = label;
  return made;
}

export function lineOf({ head, fields = [] }: Part): Content[] {
  return [
    element("b", "", [head]),
    ...fields.flatMap(([tone, text]) => (text ? [" ", element("span", tone, [text])] : [])),
  ];
}

function atDepth<Row extends HTMLElement>(row: Row, depth: number): Row {
  row.style.setProperty("--depth", String(depth));
  return row;
}

function partRow(columns: { label: string; part?: Part }[], depth: number): HTMLElement {
  const cells = columns.map(({ label, part }) => cell(label, part && lineOf(part)));
  if (!columns.some(({ part }) => part?.body)) return atDepth(element("div", "row line note built", cells), depth);
  const inside = (): Content[] => {
    const bodies = columns.map(({ label, part }) => cell(label, part?.body?.()));
    return [atDepth(element("div", "row line detail", bodies), depth + 1)];
  };
  return atDepth(lazyFold("row detail built", element("summary", "line", cells), inside), depth);
}

function buildCall(row: HTMLDetailsElement): void {
  const columns = partsOf(row);
  const names: string[] = [];
  for (const { parts } of columns) {
    let at = 0;
    for (const { name } of parts) {
      if (!names.includes(name)) names.splice(at, 0, name);
      at = names.indexOf(name) + 1;
    }
  }
  const depth = Number(row.style.getPropertyValue("--depth")) + 1;
  const rows = names.map((name) => {
    const made = partRow(
      columns.map(({ label, parts }) => ({ label, part: parts.find((part) => part.name === name) })),
      depth,
    );
    made.id = partId(row, name);
    return made;
  });
  row.firstElementChild?.after(...rows);
  const [context] = rows;
  if (row.dataset.opens !== undefined && context instanceof HTMLDetailsElement) open(context);
}

/** Builds an open fold's content, if it is not built yet. */
export function build(fold: HTMLDetailsElement): void {
  if (built.has(fold) || document.readyState === "loading") return;
  built.add(fold);
  buildTree(fold);
  wakeFold(fold);
  if (fold.dataset.calls) buildCall(fold);
  finishBlocks(fold);
  fold.append(...(foldContents.get(fold)?.() ?? []));
}

export function open(fold: HTMLDetailsElement): void {
  fold.open = true;
  build(fold);
}

/** Shows the part of a line that was cut off. */
export const showRest = (rest: Element): void => rest.parentElement?.classList.add("whole");

/** Opens an element, and every fold that it is in. A summary's own fold stays as it is. */
export function reveal(target: Element): void {
  const start = target.closest("summary")?.parentElement?.parentElement ?? target;
  for (let fold = start.closest("details"); fold; fold = fold.parentElement?.closest("details") ?? null) open(fold);
}

/** Puts every row into the document. */
export function wakeAll(): void {
  if (document.readyState === "loading") return;
  for (const top of all("[data-unbuilt]")) buildTree(top);
  wakeInert();
}

/** The element with this id, which may have to be parsed or built first. */
export function find(id: string): HTMLElement | null {
  if (!/^[\w-]+$/.test(id) || document.getElementById(id)) return document.getElementById(id);
  for (const top of all("[data-unbuilt]")) if (id.startsWith(top.id.replace(/tree$/, ""))) buildTree(top);
  const rowId = id.replace(/--(?!.*--).*/, "");
  for (const wanted of [rowId, id]) if (!document.getElementById(wanted)) wakeWith("id", wanted);
  const row = document.getElementById(rowId);
  if (row instanceof HTMLDetailsElement && row.dataset.calls) build(row);
  return document.getElementById(id);
}

export function expandAll(): void {
  wakeAll();
  for (const fold of all<HTMLDetailsElement>("main details:not(.built, .built *)")) open(fold);
  for (const rest of all(".rest")) showRest(rest);
  let length = 0;
  for (const fold of all<HTMLDetailsElement>("details.built")) {
    if (length > EXPAND_LENGTH) break;
    open(fold);
    for (const inner of all<HTMLDetailsElement>("details", fold)) open(inner);
    length += fold.textContent?.length ?? 0;
  }
}

export function collapseAll(): void {
  // The folds within JSON stay as they are, so that a row opens to its data again with one click.
  for (const fold of all<HTMLDetailsElement>("main details[open]:not(.data-block *)")) fold.open = false;
  for (const line of all(".whole")) line.classList.remove("whole");
}
