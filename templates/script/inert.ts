// On a large page, the content of a closed fold is inside a `noscript`. Without JavaScript that is ordinary markup.
// With JavaScript, a browser keeps it as text, which loads many times faster, and these functions parse it on demand.

import { all } from "./dom.ts";

const INERT = "main noscript";

/** The text is the templates' own output, in which all that a model or a user wrote is escaped. */
function wake(inert: Element): void {
  inert.outerHTML = inert.textContent ?? "";
}

export function wakeFold(fold: HTMLDetailsElement): void {
  for (const inert of all(":scope > noscript", fold)) wake(inert);
}

export function wakeInert(within: ParentNode = document): void {
  for (const inert of all(INERT, within)) wake(inert);
}

/**
 * Parses the `noscript` that has an element with this attribute, if any. Plain text cannot match: its quotes are
 * escaped.
 */
export function wakeWith(attribute: string, value: string): void {
  const inert = all(INERT).find((each) => each.textContent?.includes(` ${attribute}="${value}"`));
  if (inert) wake(inert);
}
