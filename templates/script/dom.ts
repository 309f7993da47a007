import { chunksOf, displayed, isLong } from "../../src/view/index.ts";

export type Content = Node | string;

/** Strings become text nodes, so nothing that a model wrote is ever parsed as HTML. */
export function element<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  className: string,
  children: Content[] = [],
): HTMLElementTagNameMap[Tag] {
  const made = document.createElement(tag);
  if (className) made.className = className;
  for (const child of children) made.append(child);
  return made;
}

export const all = <Found extends Element = HTMLElement>(selector: string, within: ParentNode = document): Found[] => [
  ...within.querySelectorAll<Found>(selector),
];

export function textBlock(text: string): HTMLElement {
  const shown = displayed(text);
  const chunks = chunksOf(shown).map((chunk) => element("div", "", [chunk]));
  const block = element("div", isLong(shown) ? "text long" : "text", chunks);
  if (isLong(shown)) block.tabIndex = 0;
  return block;
}

export function table(heads: string[], rows: HTMLElement[]): HTMLElement {
  const head = element(
    "tr",
    "",
    heads.map((text) => element("th", "", [text])),
  );
  return element("table", "", [element("thead", "", [head]), element("tbody", "", rows)]);
}

export const tableRow = (className: string, cells: Content[][]): HTMLElement =>
  element(
    "tr",
    className,
    cells.map((content) => element("td", "", content)),
  );

/** Says what has just happened, to the eye and to a screen reader. */
export function announce(text: string): void {
  document.getElementById("status")?.replaceChildren(text);
}

export async function copy(text: string, what: string): Promise<void> {
  try {
    await navigator.clipboard.writeText(text);
    announce(`copied ${what}`);
  } catch {
    // A page served over plain HTTP, as many CI servers do, has no clipboard.
    window.prompt(`Copy ${what}:`, text);
  }
}

export function copyButton(label: string, make: () => [text: string, what: string]): HTMLElement {
  const button = element("button", "", [label]);
  button.type = "button";
  button.addEventListener("click", () => copy(...make()));
  return button;
}
