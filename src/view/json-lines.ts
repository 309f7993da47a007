// Lays JSON out in lines. It works on the text, so every number, escape and repeated key stays as it was written.

import { parseJson } from "../base/json.ts";

export interface JsonLine {
  text: string;
  depth: number;
  /** The line opens an object or a list, whose items are the deeper lines that follow. */
  opens: boolean;
}

const TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"|[{}[\],:]|[^\s{}[\],:"]+/g;
/** An object or a list with nothing nested in it stays on one line, up to this length. */
const FLAT_LENGTH = 60;
/** What is nested deeper stays on one line, since its indentation would outgrow the text. */
const DEEPEST = 32;

const isOpener = (token: string | undefined): boolean => token === "{" || token === "[";
const isCloser = (token: string | undefined): boolean => token === "}" || token === "]";

function fitsOneLine(tokens: string[], opener: number): boolean {
  for (let at = opener + 1, length = 0; length <= FLAT_LENGTH && !isOpener(tokens[at]); at++) {
    if (isCloser(tokens[at])) return true;
    length += (tokens[at]?.length ?? 0) + 0.5;
  }
  return false;
}

export const mayBeJson = (text: string): boolean => /^\s*[[{]/.test(text);

/** The lines of an object or a list, or nothing for any other text. */
export function jsonLines(json: string): JsonLine[] | undefined {
  if (!mayBeJson(json) || parseJson(json) === undefined) return undefined;
  const tokens = json.match(TOKEN) ?? [];
  const lines: JsonLine[] = [];
  // `inline` counts the open objects and lists that stay on the current line.
  let [text, depth, inline] = ["", 0, 0];
  const endLine = (opens = false): void => {
    lines.push({ text: text.trimEnd(), depth, opens });
    text = "";
  };
  for (const [at, token] of tokens.entries()) {
    if (isCloser(token) && inline > 0) inline--;
    else if (isCloser(token)) {
      endLine();
      depth--;
    }
    text += token === "," || token === ":" ? `${token} ` : token;
    if (token === "," && inline === 0) endLine();
    else if (isOpener(token) && (inline > 0 || depth >= DEEPEST || fitsOneLine(tokens, at))) inline++;
    else if (isOpener(token)) {
      endLine(true);
      depth++;
    }
  }
  endLine();
  return lines;
}

export const indented = ({ text, depth }: JsonLine): string => "  ".repeat(depth) + text;
