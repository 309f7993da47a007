// Text, JSON and images, as the page shows them.

import { blockOf, indented, type JsonLine, jsonLines, printable } from "../../src/view/index.ts";
import { copyButton } from "./copy.ts";
import { all, button, element, showDialog } from "./dom.ts";
import { resolved, sharedText } from "./stored.ts";

/** JSON with more lines is indented, and folds only as a whole. */
const MOST_FOLDING_LINES = 10_000;
const SHORT_JSON_LINES = 20;

export const chunksOf = (text: string, className = ""): HTMLElement[] =>
  blockOf(text).chunks.map((chunk) => element("div", className, [chunk]));

export function textBox(children: HTMLElement[], isLong: boolean): HTMLElement {
  const box = element("div", isLong ? "text long" : "text", children);
  if (isLong) box.tabIndex = 0;
  return box;
}

export function textBlock(text: string): HTMLElement {
  const { chunks, long } = blockOf(text);
  return textBox(
    chunks.map((chunk) => element("div", "", [chunk])),
    long,
  );
}

/** Each object or list of several lines is a fold, whose summary is its first line. */
function jsonFolds(lines: JsonLine[]): HTMLElement {
  const around: HTMLElement[] = [element("div", "")];
  for (const line of lines) {
    const made = element(line.opens ? "summary" : "div", "", [printable(indented(line))]);
    made.style.setProperty("--level", String(line.depth));
    const fold = line.opens && element("details", line.text.endsWith("[") ? "list" : "object", [made]);
    around.at(-1)?.append(fold || made);
    if (fold) around.push(Object.assign(fold, { open: true }));
    else if (around.length > line.depth + 1) around.pop();
  }
  return around[0] ?? element("div", "");
}

/** A block that indents the text and can copy it, if the text is an object or a list in JSON. */
export function dataBlock(text: string): HTMLElement {
  const lines = jsonLines(text);
  if (!lines) return textBlock(text);
  const isHuge = lines.length > MOST_FOLDING_LINES;
  const folds = jsonFolds(isHuge ? lines.slice(0, 1) : lines);
  if (isHuge) folds.firstElementChild?.append(textBox(chunksOf(lines.slice(1).map(indented).join("\n")), false));
  return element("div", lines.length > 1 ? "data-block" : "data-block flat", [
    textBox([folds], lines.length > SHORT_JSON_LINES || text.length > 1000),
    copyButton("copy", () => [text, "the JSON"]),
  ]);
}

/** A thumbnail beside its label, which opens to the whole image. */
export function imageBlock(dataUrl: string, label: string): HTMLElement {
  const [start, data = ""] = dataUrl.split(",");
  // Google's clients write base64 with the alphabet for URLs, which a browser does not read here.
  const src = `${start},${data.replaceAll("-", "+").replaceAll("_", "/")}`;
  const image = (alt: string): HTMLElement => Object.assign(element("img", ""), { src, alt });
  const open = (): void => showDialog(printable(label), image("The image that the model was sent"));
  return element("div", "image", [button("thumbnail", image("Open the image"), open), printable(label)]);
}

function finished(block: HTMLElement): HTMLElement {
  const { image, repeats, text } = block.dataset;
  if (image) return imageBlock(resolved(JSON.parse(image)), block.textContent ?? "");
  const index = repeats ?? text;
  // The page's data may refer to this element's text, and `sharedText` keeps that text before the element goes.
  const whole = index ? sharedText(Number(index)) : (block.textContent ?? "");
  const isJson = block.matches(".json:not(.prose > *)");
  return isJson ? dataBlock(whole) : textBlock(whole);
}

/**
 * Completes the blocks in a fold, or with `null` those outside any fold. The HTML has only their plain text, or its
 * start.
 */
export function finishBlocks(fold: HTMLDetailsElement | null): void {
  for (const block of all(".json, [data-repeats], [data-image]", fold ?? document))
    if (block.closest("details") === fold) block.replaceWith(finished(block));
}
