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

export function button(className: string, content: Content, onClick: () => void): HTMLElement {
  const made = element("button", className, [content]);
  made.type = "button";
  made.addEventListener("click", onClick);
  return made;
}

/** For each fold that the script made, a function that builds its content when it is opened. */
export const foldContents: WeakMap<Element, () => Content[]> = new WeakMap();

export function lazyFold(className: string, summary: HTMLElement, contents: () => Content[]): HTMLDetailsElement {
  const fold = element("details", className, [summary]);
  foldContents.set(fold, contents);
  return fold;
}

/** Shows something over the page, until Escape, its button or a click beside it closes it. */
export function showDialog(title: string, content: HTMLElement): void {
  const close = (): void => dialog.close();
  const dialog = element("dialog", "", [element("p", "actions", [title, button("", "close", close)]), content]);
  dialog.setAttribute("aria-label", title);
  dialog.addEventListener("click", ({ target }) => target === dialog && close());
  dialog.addEventListener("close", () => dialog.remove());
  document.body.append(dialog);
  dialog.showModal();
}

/** Shows a status message, which screen readers also announce. */
export function announce(text: string): void {
  document.getElementById("status")?.replaceChildren(text);
}
