// The labelled texts above a tree: the prompt, the answer, the dialogue, and what a check expected.

import type { Result } from "../../results/result.ts";
import { displayed, type ShownPart } from "../../view/display-text.ts";
import { jsonLines, mayBeJson } from "../../view/json-lines.ts";
import type { Block } from "../../view/row-types.ts";
import type { PageData } from "./page-data.ts";

/** A short text is plain `text`. A longer text is a `block`, which scrolls if it must. */
interface Piece {
  text?: string;
  block?: Block;
  /** The HTML of the block's text as Markdown. */
  markdown?: string;
  /** For an image, whose label is `text`: the reference to its data. */
  image?: string;
}

export interface Fact {
  label: string;
  pieces: Piece[];
}

export interface FactTools {
  data: PageData;
  /** Loaded only for a page that may have Markdown. */
  markdownHtml?: (text: string) => string | undefined;
}

const SHORT_LENGTH = 300;
/** A longer text is never rendered as Markdown. */
const LONGEST_MARKDOWN = 200_000;
const MARKDOWN_SIGN = /[*_`#|>[~]|^\s*([-+=]|\d+[.)]\s)|^( {4}|\t)/m;

const mayBeMarkdown = (text = ""): boolean => text.length <= LONGEST_MARKDOWN && MARKDOWN_SIGN.test(text);

export const hasMarkdown = ({ summary, trace }: Result): boolean =>
  mayBeMarkdown(summary.answer) ||
  trace.spans.some((span) => span.kind === "message" && [span.said, span.answered].some(mayBeMarkdown));

const exactPiece = (text: string, { data }: FactTools): Piece =>
  text.length <= SHORT_LENGTH && !mayBeJson(text) ? { text: displayed(text) } : { block: data.block(text) };

/** An answer or a line of a dialogue, as Markdown unless it is JSON. */
export function prosePiece(text: string, tools: FactTools): Piece {
  const markdown = mayBeMarkdown(text) && !jsonLines(text) && tools.markdownHtml?.(displayed(text));
  return markdown ? { markdown, block: tools.data.block(text) } : exactPiece(text, tools);
}

export const factOf = (label: string, text: string | undefined, tools: FactTools, pieceOf = exactPiece): Fact[] =>
  text ? [{ label, pieces: [pieceOf(text, tools)] }] : [];

export function promptFact(parts: ShownPart[], tools: FactTools): Fact[] {
  const pieces = parts.map(({ text, image }) =>
    image ? { text: displayed(text), image: tools.data.reference(image) } : exactPiece(text, tools),
  );
  return pieces.length > 0 ? [{ label: "prompt", pieces }] : [];
}
