import { objectOf, objectsOf, stringOf } from "../base/json.ts";
import { printable } from "../base/text.ts";
import { mayBeJson } from "./json-lines.ts";
import type { Block } from "./row-types.ts";

const CHUNK_LENGTH = 8000;

export const displayed = (text: string): string => printable(text.replaceAll("\r\n", "\n"));

/** Whether a text gets a box that scrolls. */
const isLong = (text: string): boolean => text.length > 1000 || text.split("\n", 21).length > 20;

/** Splits a text into chunks that are laid out only when they scroll into view, so that megabytes do not freeze the page. */
function chunksOf(text: string): string[] {
  const chunks: string[] = [];
  for (let start = 0; start < text.length; ) {
    let chunk = text.slice(start, start + CHUNK_LENGTH);
    if (start + CHUNK_LENGTH < text.length) {
      const gap = chunk.lastIndexOf("\n") + 1 || chunk.lastIndexOf(" ") + 1;
      chunk = gap > CHUNK_LENGTH / 8 ? chunk.slice(0, gap) : chunk.replace(/[\ud800-\udbff]$/, "");
    }
    chunks.push(chunk);
    start += chunk.length;
  }
  return chunks;
}

export function blockOf(text: string): Block {
  const shown = displayed(text);
  return { chunks: chunksOf(shown), long: isLong(shown), json: mayBeJson(shown) };
}

/** The kinds of image that every browser shows, and that can hold no script. */
const IMAGE_DATA = /^data:image\/(png|jpe?g|gif|webp)(;[\w.=-]+)*;base64,/i;

/** A part of a message. A part that is not text has a label as its `text`, such as `[image: image/png, 12 KB]`. */
export interface ShownPart {
  text: string;
  /** The data URL of an image that the page can show. */
  image?: string;
}

function otherPart(part: Record<string, unknown>): ShownPart {
  const type = stringOf(part.type);
  const fields = { ...part, ...objectOf(part[type]), ...objectOf(part.source) };
  const source = [fields.url, fields.image_url, fields.file_data, fields.data].map(stringOf).find(Boolean) ?? "";
  const isAddress = /^https?:/.test(source);
  const facts = [
    stringOf(fields.filename ?? fields.file_id),
    source.match(/^data:([^;,]{1,100})/)?.[1] ?? stringOf(fields.media_type ?? fields.format),
    isAddress ? source.slice(0, 200) : source && `${Math.round((source.length * 0.75) / 1000) || 1} KB`,
  ].filter(Boolean);
  const label = type.replace(/^input_|_url$/g, "") || "content";
  const text = `[${label}${facts.length > 0 ? `: ${facts.join(", ")}` : ""}]`;
  return IMAGE_DATA.test(source) ? { text, image: source } : { text };
}

/** The parts of a message's content, in their order. */
export function shownParts(content: unknown): ShownPart[] {
  if (typeof content === "string") return content ? [{ text: content }] : [];
  return objectsOf(content).map((part) => {
    const text = typeof part.text === "string" ? part.text : part.refusal;
    return typeof text === "string" ? { text } : otherPart(part);
  });
}
